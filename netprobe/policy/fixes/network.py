"""The network policies that allow denied flows: one for each set of pods and direction, with a rule for each port."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from netprobe.model.flow import Flow, FlowEnd, Ruling
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Action, Block, Direction, NetworkPolicy, Peer, Pods, Ports, Selector, Tier
from netprobe.model.policy_fix import ApiKind, FixWriter, Manifest, as_written, manifest, name_for, name_of
from netprobe.model.policy_scope import network
from netprobe.policy.fixes.wording import some
from netprobe.policy.flows import is_lookup
from netprobe.policy.judge import Judge
from netprobe.policy.reading.network import PEERS

STANDARD = ApiKind("networking.k8s.io/v1", "NetworkPolicy")
ADMIN = ApiKind("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy")
LAST_PRIORITY = 1000
# The API allows an admin policy 100 rules, and a rule 100 peers.
MOST_ADMIN_ENTRIES = 100


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What must be allowed, in one direction, for one flow to pass."""

    flow: Flow
    direction: Direction
    denier: NetworkPolicy
    subject: Pods
    peers: tuple[Peer, ...]
    """None means any, as with the ports."""
    ports: tuple[Ports, ...]
    name: str = ""
    """With a purpose, for an opening that has a manifest to itself, as one that is wider than its flow does."""
    purpose: str = ""


def for_one_call(judge: Judge, writer: FixWriter, flow: Flow, direction: Direction, ruling: Ruling) -> Opening:
    subject, other = flow.ends(direction)
    denier = judge.network.policies[ruling.by[0]]
    assert subject.pod, "network policies select only pods"
    # A NetworkPolicy shuts off whatever it selects, so this selects nothing that isn't shut off already.
    within = denier.subject.labels if denier.tier is Tier.NAMESPACE else None
    # A resolver falls back to TCP for a long answer.
    protocols = ("UDP", "TCP") if is_lookup(flow) else (flow.protocol,)
    return Opening(
        flow=flow,
        direction=direction,
        denier=denier,
        subject=_workload_of(writer, subject.pod, within),
        peers=_peers(judge, writer, other),
        ports=tuple(Ports(protocol, port, port) for protocol in protocols for port in judge.wire_ports(flow)),
    )


def with_dns_for_all(judge: Judge, writer: FixWriter, flow: Flow, direction: Direction, ruling: Ruling) -> Opening:
    """Open one call, but the cluster's DNS to every pod. A call that netprobe doesn't know of needs that too."""
    opening, client = for_one_call(judge, writer, flow, direction, ruling), flow.client.pod
    if not client or client.host_network or not is_to_cluster_dns(judge, flow):
        return opening
    if direction is Direction.INGRESS:
        purpose = f"Lets every pod query the cluster's DNS, over UDP and TCP, which {opening.denier.ref} denies."
        return replace(opening, peers=(Peer(Pods()),), name="allow-dns-ingress", purpose=purpose)
    deniers = (judge.network.policies[ref] for ref in ruling.by)
    widest = min(deniers, key=lambda policy: len(policy.subject.labels.requirements))
    purpose = f"Lets every pod that {widest.ref} selects query the cluster's DNS, over UDP and TCP."
    return replace(opening, denier=widest, subject=widest.subject, name="allow-dns-egress", purpose=purpose)


def is_to_cluster_dns(judge: Judge, flow: Flow) -> bool:
    if not is_lookup(flow):
        return False
    return any(service.is_dns and service.cluster_ips == flow.dialled_addresses for service in judge.inventory.services)


def _workload_of(writer: FixWriter, pod: Pod, within: Selector | None = None) -> Pods:
    return Pods.of(pod.namespace, writer.lasting_selector(pod, within))


def _peers(judge: Judge, writer: FixWriter, end: FlowEnd) -> tuple[Peer, ...]:
    if end.pod and not end.pod.host_network:
        return (Peer(_workload_of(writer, end.pod)),)
    known = set(end.addresses)
    if end.pod:
        siblings = (pod for pod in judge.inventory.pods if pod.workload == end.pod.workload)
        known.update(address for pod in siblings for address in pod.addresses)
    return tuple(Peer(block=Block(str(network(address)))) for address in sorted(known))


def manifests(judge: Judge, writer: FixWriter, openings: Iterable[Opening]) -> Iterator[Manifest]:
    groups: dict[object, list[Opening]] = defaultdict(list)
    for opening in openings:
        groups[opening.direction, opening.subject, opening.denier.tier, opening.name].append(opening)
    priorities = {policy.priority for policy in judge.inventory.rules.network if policy.tier is Tier.ADMIN}
    # The wide ones first, since every other call needs DNS.
    for group in sorted(groups.values(), key=lambda group: not group[0].name):
        if group[0].denier.tier is Tier.NAMESPACE:
            yield _standard(writer, group)
            continue
        distinct = list({(opening.peers, opening.ports, opening.denier.ref): opening for opening in group}.values())
        for start in range(0, len(distinct), MOST_ADMIN_ENTRIES):
            part = distinct[start : start + MOST_ADMIN_ENTRIES]
            if (priority := _free_priority(judge, part, priorities)) is not None:
                priorities.add(priority)
                yield _admin(writer, part, priority)


def _standard(writer: FixWriter, group: list[Opening]) -> Manifest:
    direction, subject, rules = group[0].direction, group[0].subject, []
    for ports, peers in _rules(group):
        rule: dict[str, Any] = {}
        if peers:
            rule[PEERS[direction]] = [_standard_peer(peer, subject.home) for peer in peers]
        if ports:
            rule["ports"] = [{"protocol": port.protocol, "port": port.first} for port in ports]
        rules.append(rule)
    spec = {"podSelector": as_written(subject.labels), "policyTypes": [direction.title()], direction.value: rules}
    name = writer.free_name(STANDARD, subject.home, _name(group))
    return manifest(_purpose(group), STANDARD, subject.home, name, spec)


def _standard_peer(peer: Peer, home: str) -> dict[str, Any]:
    if peer.block:
        return {"ipBlock": {"cidr": peer.block.cidr}}
    assert peer.pods
    return {"podSelector": as_written(peer.pods.labels)} if peer.pods.home == home else _selectors(peer.pods)


def _admin(writer: FixWriter, group: list[Opening], priority: int) -> Manifest:
    """A NetworkPolicy would beat a baseline too, but would shut out every other peer."""
    direction, rules = group[0].direction, []
    for ports, peers in _rules(group):
        written: list[dict[str, Any]] = [{"pods": _selectors(peer.pods)} for peer in peers if peer.pods]
        if (ranges := [peer.block.cidr for peer in peers if peer.block]) or not peers:
            written.append({"networks": ranges or ["0.0.0.0/0"]})
        numbers = [{"portNumber": {"protocol": port.protocol, "port": port.first}} for port in ports]
        rules.append({"action": "Allow", PEERS[direction]: written, "ports": numbers})
    spec = {"priority": priority, "subject": {"pods": _selectors(group[0].subject)}, direction.value: rules}
    return manifest(_purpose(group), ADMIN, "", writer.free_name(ADMIN, "", _name(group)), spec)


def _free_priority(judge: Judge, group: list[Opening], taken: set[int]) -> int | None:
    """Find the last free priority that is ahead of every denier, and of any Pass that leads to a baseline."""
    below = LAST_PRIORITY + 1
    for opening in group:
        direction, pod = opening.direction, opening.flow.ends(opening.direction)[0].pod
        if opening.denier.tier is Tier.ADMIN:
            below = min(below, opening.denier.priority)
        elif pod:
            for policy, _ in judge.network.selecting(direction, pod).get(Tier.ADMIN, ()):
                if any(rule.action is Action.PASS for rule in policy.rules[direction]):
                    below = min(below, policy.priority)
    return next((free for free in reversed(range(below)) if free not in taken), None)


def _rules(group: list[Opening]) -> list[tuple[tuple[Ports, ...], list[Peer]]]:
    """Join the openings that have the same ports. One for any peer stays apart, as a rule says that by naming none."""
    peers_by_rule: dict[tuple[tuple[Ports, ...], bool], dict[Peer, None]] = defaultdict(dict)
    for opening in group:
        peers_by_rule[opening.ports, bool(opening.peers)].update(dict.fromkeys(opening.peers))
    return [(ports, list(peers)) for (ports, _), peers in peers_by_rule.items()]


def _selectors(pods: Pods) -> dict[str, Any]:
    return {"namespaceSelector": as_written(pods.namespaces), "podSelector": as_written(pods.labels)}


def _name(group: list[Opening]) -> str:
    first, calls = group[0], {name_for(opening.flow) for opening in group}
    about = calls.pop() if len(calls) == 1 else name_of(first.flow.ends(first.direction)[0])
    return first.name or f"allow-{about}-{first.direction}"


def _purpose(group: list[Opening]) -> str:
    first = group[0]
    if first.purpose:
        return first.purpose
    clients, servers = (
        some(name_of(each.flow.client) for each in group),
        some(name_of(each.flow.server) for each in group),
    )
    sentences = [f"Allows the {first.direction} of {clients} to {servers}, which {first.denier.ref} denies."]
    for opening in group:
        if not opening.peers:
            sentences.append(f"The other end has no known address, so port {opening.flow.port} is opened for any.")
        elif (pods := opening.peers[0].pods) and not pods.labels.requirements:
            other = name_of(opening.flow.ends(opening.direction)[1])
            sentences.append(f"Give {other} a label: with none, this stands for every pod of its namespace.")
    return " ".join(dict.fromkeys(sentences))
