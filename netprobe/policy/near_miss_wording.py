"""Puts a rule that nearly matches into words."""

from netprobe.model import refs
from netprobe.model.flow import Flow
from netprobe.model.network_policy import Direction, Peer, Ports, Rule
from netprobe.model.policy_fix import name_of
from netprobe.platforms import registry
from netprobe.policy.flows import is_lookup
from netprobe.policy.near_misses import Mismatch, NearMiss

OF_PORTS = (Mismatch.PROTOCOL, Mismatch.SERVICE_PORT, Mismatch.PORT_NAME, Mismatch.PORT)


def describe(miss: NearMiss) -> str:
    rule = f"{miss.direction} rule {miss.number} of {refs.split(miss.policy.ref)[1]}"
    if miss.mismatch in OF_PORTS:
        return f"{rule} allows {_ports(miss.rule, with_tcp=miss.mismatch is Mismatch.PROTOCOL)}, {_port_needed(miss)}"
    if not miss.peer:
        pods = f"{name_of(miss.flow.ends(miss.direction)[0])}'s pods have {_labels(miss)}"
        return f"{rule} would allow it, but that policy selects {miss.policy.subject.labels}, which no pod has; {pods}"
    verb = "admits" if miss.direction is Direction.INGRESS else "allows calls to"
    ports = f" on {_ports(miss.rule)}" if miss.rule.ports else ""
    wanted, instead = _peer_and_contrast(miss, miss.peer)
    return f"{rule} {verb} {wanted}{ports}; {instead}"


def _port_needed(miss: NearMiss) -> str:
    flow, server = miss.flow, name_of(miss.flow.server)
    if miss.mismatch is Mismatch.PROTOCOL:
        return f"and {'DNS queries go' if is_lookup(flow) else 'the call goes'} over {flow.protocol}"
    if miss.mismatch is Mismatch.SERVICE_PORT:
        return f"which is the Service's port; a policy needs the pod's, {flow.port}"
    if miss.mismatch is Mismatch.PORT_NAME:
        return f"and {server}'s pods have no port of that name; the call goes to {_port_of(flow)}"
    return f"and the call{f' to {server}' if flow.server.pod else ''} needs {_port_of(flow)}"


def _peer_and_contrast(miss: NearMiss, peer: Peer) -> tuple[str, str]:
    """Word what the peer asks for, and how the flow's other end differs."""
    end = miss.flow.ends(miss.direction)[1]
    if peer.block and miss.mismatch is Mismatch.IN_CLUSTER:
        what = "a pod" if end.pod and not end.pod.host_network else "a node"
        return peer.block.cidr, f"{end.addresses[0]} is {what}'s, and this CNI matches only outside hosts by address"
    if peer.block:
        holes = f" except {', '.join(peer.block.excepted)}" if peer.block.excepted else ""
        return (
            f"{peer.block.cidr}{holes}",
            f"the {'client' if end is miss.flow.client else 'server'} is at {end.addresses[0]}",
        )
    assert peer.pods
    assert end.pod
    name, labels, namespaces = name_of(end), str(peer.pods.labels), f"namespaces with {peer.pods.namespaces}"
    if miss.mismatch is Mismatch.POD_LABELS:
        return labels, f"{name}'s pods have {_labels(miss)}"
    if miss.mismatch is Mismatch.OWN_NAMESPACE:
        wanted = f"{labels or 'any pod'} of its own namespace"
        return wanted, f"{name} is in {end.pod.namespace}, which takes {_way_to_name_namespaces(miss)}"
    if miss.mismatch is Mismatch.BOTH_SELECTORS:
        advice = "podSelector and namespaceSelector are in one peer, so both must match, and no pod does"
        return f"{labels} in {namespaces}", f"{advice}. As two peers, they would match {name}"
    wanted = f"{labels} in {namespaces}" if labels else namespaces
    return wanted, f"{name}'s namespace, {end.pod.namespace}, has {_labels(miss)}"


def _way_to_name_namespaces(miss: NearMiss) -> str:
    owner = registry.owner_of(miss.policy.ref)
    return (owner and owner.namespace_selection) or "a namespaceSelector"


def _labels(miss: NearMiss) -> str:
    has = dict(miss.labels)
    keys = dict.fromkeys(requirement.key for requirement in miss.unmet)
    return " and ".join(f"{key}={has[key]}" if key in has else f"no label {key}" for key in keys)


def _ports(rule: Rule, *, with_tcp: bool = False) -> str:
    return ", ".join(_span(ports, with_tcp) for ports in rule.ports)


def _span(ports: Ports, with_tcp: bool) -> str:
    if ports.name:
        text = f"the port named {ports.name}"
    elif (ports.first, ports.last) == (1, 65535):
        return f"every {ports.protocol} port" if ports.protocol else "every port"
    else:
        text = str(ports.first) if ports.first == ports.last else f"{ports.first}-{ports.last}"
    return f"{text}/{ports.protocol}" if ports.protocol and (with_tcp or ports.protocol != "TCP") else text


def _port_of(flow: Flow) -> str:
    return str(flow.port) if flow.protocol == "TCP" else f"{flow.port}/{flow.protocol}"
