"""The network policy that allows one call."""

from typing import Any

from netprobe.model.flow import Flow, FlowEnd, Ruling
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import NAMESPACE_NAME, Action, Direction, NetworkPolicy, Tier
from netprobe.model.policy_fix import ApiKind, FixWriter, Manifest, manifest, name_for, name_of
from netprobe.model.policy_scope import network
from netprobe.policy.flows import DNS_PORT
from netprobe.policy.judge import Judge
from netprobe.policy.reading.network import PEERS

STANDARD = ApiKind("networking.k8s.io/v1", "NetworkPolicy")
ADMIN = ApiKind("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy")
LAST_PRIORITY = 1000


def allow(judge: Judge, writer: FixWriter, flow: Flow, direction: Direction, ruling: Ruling) -> list[Manifest]:
    subject, other = flow.ends(direction)
    denier = next(policy for policy in judge.inventory.rules.network if policy.ref == ruling.by[0])
    if not subject.pod:
        return []
    # A resolver falls back to TCP for a long answer.
    protocols = ("UDP", "TCP") if (flow.port, flow.protocol) == (DNS_PORT, "UDP") else (flow.protocol,)
    ports = [{"protocol": protocol, "port": port} for protocol in protocols for port in judge.wire_ports(flow)]
    purpose = f"Allows the {direction} of {name_of(flow.client)} to {name_of(flow.server)}, which {denier.ref} denies."
    if other.pod and not other.pod.host_network and not writer.selector(other.pod):
        purpose += f" Give {name_of(other)} a label: with none, this stands for every pod of its namespace."
    wanted = f"allow-{name_for(flow)}-{direction}"
    if denier.tier is not Tier.NAMESPACE:
        spec = _admin(judge, writer, denier, direction, subject.pod, other, ports)
        return [manifest(purpose, ADMIN, "", writer.free_name(ADMIN, "", wanted), spec)] if spec else []
    namespace, peers = subject.pod.namespace, _peers(judge, writer, other, subject.pod.namespace)
    spec = {
        # A policy shuts off whatever it selects, so this selects nothing that isn't shut off already.
        "podSelector": writer.selector(subject.pod, denier.subject.labels),
        "policyTypes": [direction.title()],
        direction.value: [({PEERS[direction]: peers} if peers else {}) | {"ports": ports}],
    }
    purpose += "" if peers else " The other end has no known address, so the port is opened for any."
    return [manifest(purpose, STANDARD, namespace, writer.free_name(STANDARD, namespace, wanted), spec)]


def _peers(judge: Judge, writer: FixWriter, end: FlowEnd, home: str) -> list[dict[str, Any]]:
    if end.pod and not end.pod.host_network:
        pods = _pods(writer, end.pod)
        return [{"podSelector": pods["podSelector"]} if end.pod.namespace == home else pods]
    return [{"ipBlock": {"cidr": cidr}} for cidr in _ranges(judge, end)]


def _ranges(judge: Judge, end: FlowEnd) -> list[str]:
    siblings = (pod for pod in judge.inventory.pods if end.pod and pod.workload == end.pod.workload)
    known = {*end.addresses, *(address for pod in siblings for address in pod.addresses)}
    return [str(network(address)) for address in sorted(known)]


def _pods(writer: FixWriter, pod: Pod) -> dict[str, Any]:
    return {"namespaceSelector": {"matchLabels": {NAMESPACE_NAME: pod.namespace}}, "podSelector": writer.selector(pod)}


def _admin(
    judge: Judge,
    writer: FixWriter,
    denier: NetworkPolicy,
    direction: Direction,
    subject: Pod,
    other: FlowEnd,
    ports: list[dict[str, Any]],
) -> dict[str, Any]:
    """Empty if no priority is free ahead of the denier. A NetworkPolicy would beat a baseline, and shut others out."""
    taken = {policy.priority for policy in judge.inventory.rules.network if policy.tier is Tier.ADMIN}
    ahead = (policy for policy, _ in judge.network.selecting(direction, subject).get(Tier.ADMIN, ()))
    passing = (
        policy.priority for policy in ahead if any(rule.action is Action.PASS for rule in policy.rules[direction])
    )
    below = denier.priority if denier.tier is Tier.ADMIN else min(passing, default=LAST_PRIORITY + 1)
    if (priority := next((free for free in reversed(range(below)) if free not in taken), None)) is None:
        return {}
    if other.pod and not other.pod.host_network:
        peer: dict[str, Any] = {"pods": _pods(writer, other.pod)}
    else:
        peer = {"networks": _ranges(judge, other) or ["0.0.0.0/0"]}
    rule = {"action": "Allow", PEERS[direction]: [peer], "ports": [{"portNumber": port} for port in ports]}
    return {"priority": priority, "subject": {"pods": _pods(writer, subject)}, direction.value: [rule]}
