"""The network policies that allow denied flows: one for each set of pods and direction, with a rule for each port."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from netprobe.model import refs
from netprobe.model.flow import Flow, FlowEnd, Ruling
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Action, Block, Direction, Entity, NetworkPolicy, Peer, Ports, Tier
from netprobe.model.policy_fix import Allowance, ApiKind, FixWriter, Manifest, as_written, manifest, name_for, name_of
from netprobe.model.policy_scope import network
from netprobe.model.selectors import Pods, Selector
from netprobe.platforms import registry
from netprobe.policy.fixes.wording import some
from netprobe.policy.flows import is_lookup
from netprobe.policy.judge import Judge
from netprobe.policy.reading.network import PEERS

STANDARD = ApiKind("networking.k8s.io/v1", "NetworkPolicy")
ADMIN = ApiKind("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy")
CLUSTER = ApiKind("policy.networking.k8s.io/v1alpha2", "ClusterNetworkPolicy")
LAST_PRIORITY = 1000
# How many rules the API allows a policy, and how many peers a rule.
MOST_ENTRIES = {ADMIN: 100, CLUSTER: 25}


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What must be allowed, in one direction, for one flow to pass."""

    flow: Flow
    direction: Direction
    denier: NetworkPolicy
    is_by_rule: bool
    """Whether one of the denier's rules denies it. Otherwise it is denied for lack of a rule."""
    subject: Pods
    peers: tuple[Peer, ...]
    """None means any, as with the ports."""
    ports: tuple[Ports, ...]
    name: str = ""
    """With a purpose, for an opening that has a manifest to itself, as one that is wider than its flow does."""
    purpose: str = ""


def for_one_call(judge: Judge, writer: FixWriter, flow: Flow, direction: Direction, ruling: Ruling) -> Opening:
    subject, other = flow.ends(direction)
    assert subject.pod, "network policies select only pods"
    denier = _selecting(judge, direction, subject.pod, ruling.by[0])
    # A policy shuts off whatever it selects, so this selects nothing that isn't shut off already. An admin's doesn't.
    within = denier.subject if denier.tier in (Tier.NAMESPACE, Tier.NAMED) else Pods()
    # A resolver falls back to TCP for a long answer.
    protocols = ("UDP", "TCP") if is_lookup(flow) else (flow.protocol,)
    return Opening(
        flow=flow,
        direction=direction,
        denier=denier,
        is_by_rule=not ruling.lacks_a_rule,
        subject=replace(_workload_of(writer, subject.pod, within.labels), also=within.also),
        peers=_peers(judge, writer, flow, other, denier),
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
    deniers = (_selecting(judge, direction, client, ref) for ref in ruling.by)
    widest = min(deniers, key=lambda policy: len(policy.subject.labels.requirements))
    purpose = f"Lets every pod that {widest.ref} selects query the cluster's DNS, over UDP and TCP."
    subject = widest.subject
    if not subject.home and widest.tier in (Tier.NAMESPACE, Tier.NAMED):
        subject = replace(subject, namespaces=opening.subject.namespaces)
        purpose = purpose.replace("every pod", f"every pod of {subject.home}", 1)
    return replace(opening, denier=widest, subject=subject, name="allow-dns-egress", purpose=purpose)


def _selecting(judge: Judge, direction: Direction, pod: Pod, ref: str) -> NetworkPolicy:
    """One object may hold several policies, each for other pods."""
    selected = (policy for tier in judge.network.selecting(direction, pod).values() for policy, _ in tier)
    return next((policy for policy in selected if policy.ref == ref), judge.network.policies[ref])


def is_to_cluster_dns(judge: Judge, flow: Flow) -> bool:
    if not is_lookup(flow):
        return False
    return any(service.is_dns and service.cluster_ips == flow.dialled_addresses for service in judge.inventory.services)


def _workload_of(writer: FixWriter, pod: Pod, within: Selector | None = None) -> Pods:
    return Pods.of(pod.namespace, writer.lasting_selector(pod, within))


def _peers(judge: Judge, writer: FixWriter, flow: Flow, end: FlowEnd, denier: NetworkPolicy) -> tuple[Peer, ...]:
    if end.pod and not end.pod.host_network:
        return (Peer(_workload_of(writer, end.pod)),)
    known = set(end.addresses)
    if end.pod:
        siblings = (pod for pod in judge.inventory.pods if pod.workload == end.pod.workload)
        known.update(address for pod in siblings for address in pod.addresses)
    engine = judge.network.engine
    if end.node and not engine.matches_nodes_by_address and denier.tier is Tier.NAMESPACE:
        host = Peer(entity=Entity.API_SERVER)
        if engine.is_peer(host, flow, replace(end, pod=None), denier.tier) and end is flow.server:
            return (host,)
        return Peer(entity=Entity.OWN_NODE), Peer(entity=Entity.OTHER_NODE)
    if end is flow.client:
        tunnels = (node.tunnel_address for node in judge.inventory.nodes if not known.isdisjoint(node.addresses))
        known.update(filter(None, list(tunnels)))
    return tuple(Peer(block=Block(str(network(address)))) for address in sorted(known))


def manifests(judge: Judge, writer: FixWriter, openings: Iterable[Opening]) -> Iterator[Manifest]:
    groups: dict[object, list[Opening]] = defaultdict(list)
    for opening in openings:
        denier, is_of_admin = opening.denier, opening.denier.tier in (Tier.ADMIN, Tier.BASELINE)
        # A CNI's own policy must come ahead of the very one whose rule denies.
        ahead_of = denier.ref if opening.is_by_rule and not is_of_admin else ""
        groups[opening.direction, opening.subject, denier.tier, denier.tier_name, ahead_of, opening.name].append(
            opening
        )
    priorities = {policy.priority for policy in judge.inventory.rules.network if policy.tier is Tier.ADMIN}
    # The wide ones first, since every other call needs DNS.
    for group in sorted(groups.values(), key=lambda group: not group[0].name):
        if group[0].denier.tier in (Tier.ADMIN, Tier.BASELINE):
            yield from _admin_manifests(judge, writer, group, priorities)
        elif written := _of_one_namespace(judge, writer, group):
            yield written


def _of_one_namespace(judge: Judge, writer: FixWriter, group: list[Opening]) -> Manifest | None:
    first = group[0]
    cni = registry.owner_of(first.denier.ref)
    if not cni and any(peer.entity for opening in group for peer in opening.peers):
        cni = registry.policy_enforcer(judge.inventory)
    if not cni:
        return _standard(writer, group)
    allowance = Allowance(
        _purpose(group), _name(group), first.denier, first.is_by_rule, first.subject, first.direction, _rules(group)
    )
    return cni.write_policy(writer, allowance)


def _admin_manifests(judge: Judge, writer: FixWriter, group: list[Opening], taken: set[int]) -> Iterator[Manifest]:
    kind = CLUSTER if refs.kind(group[0].denier.ref).startswith(CLUSTER.kind.lower()) else ADMIN
    distinct = list({(opening.peers, opening.ports, opening.denier.ref): opening for opening in group}.values())
    for start in range(0, len(distinct), MOST_ENTRIES[kind]):
        part = distinct[start : start + MOST_ENTRIES[kind]]
        if (priority := _free_priority(judge, part, taken)) is not None:
            taken.add(priority)
            yield _admin(writer, kind, part, priority)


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


def _admin(writer: FixWriter, kind: ApiKind, group: list[Opening], priority: int) -> Manifest:
    """A NetworkPolicy would beat a baseline too, but would shut out every other peer."""
    direction, rules = group[0].direction, list[dict[str, Any]]()
    for ports, peers in _rules(group):
        written: list[dict[str, Any]] = [{"pods": _selectors(peer.pods)} for peer in peers if peer.pods]
        if (ranges := [peer.block.cidr for peer in peers if peer.block]) or not peers:
            written.append({"networks": ranges or ["0.0.0.0/0"]})
        if kind == CLUSTER:
            protocols = [{port.protocol.lower(): {"destinationPort": {"number": port.first}}} for port in ports]
            rules.append({"action": "Accept", PEERS[direction]: written, "protocols": protocols})
        else:
            numbers = [{"portNumber": {"protocol": port.protocol, "port": port.first}} for port in ports]
            rules.append({"action": "Allow", PEERS[direction]: written, "ports": numbers})
    spec: dict[str, Any] = {"tier": "Admin"} if kind == CLUSTER else {}
    spec |= {"priority": priority, "subject": {"pods": _selectors(group[0].subject)}, direction.value: rules}
    return manifest(_purpose(group), kind, "", writer.free_name(kind, "", _name(group)), spec)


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
