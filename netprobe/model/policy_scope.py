"""Which pods, addresses and ports a policy's selectors and rules cover."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network

from netprobe.model.flow import Answer, Flow, FlowEnd, Maybe, Ruling, all_of
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.network_policy import (
    NAMESPACE_NAME,
    Block,
    Direction,
    Layer,
    Peer,
    Pods,
    Ports,
    Rule,
    Selector,
    Tier,
)

# Where clusters take their pods' and nodes' addresses from.
PRIVATE = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16")


class Scope:
    def __init__(self, inventory: Inventory) -> None:
        self._namespaces = inventory.namespaces
        self._nodes = inventory.nodes
        self._unevaluated = inventory.rules.unevaluated

    @cached_property
    def _node_labels(self) -> dict[str, dict[str, str]]:
        return {node.name: node.labels for node in self._nodes}

    def covers(self, pods: Pods, pod: Pod) -> Maybe:
        return pods.labels.matches(pod.labels) and self.covers_namespace(pods.namespaces, pod.namespace)

    def covers_namespace(self, selector: Selector, name: str) -> Maybe:
        labels = self._namespaces.get(name, {}) | {NAMESPACE_NAME: name}
        known = name in self._namespaces
        return all_of(
            requirement.matches(labels) if known or requirement.key == NAMESPACE_NAME else None
            for requirement in selector.requirements
        )

    def is_peer(self, peer: Peer, end: FlowEnd, tier: Tier) -> Maybe:
        if peer.pods:
            return end.pod is not None and self.covers(peer.pods, end.pod)
        if peer.block:
            held = holds([peer.block], end)
            # An ipBlock is meant for outside addresses. Some CNIs match pods by it, and others don't.
            return None if held and end.pod and not end.pod.host_network and tier is Tier.NAMESPACE else held
        if peer.nodes:
            if end.pod or not end.node:
                return False
            return peer.nodes.matches(self._node_labels[end.node]) if end.node in self._node_labels else None
        return False if end.pod and peer.unevaluated == "domainNames" else None

    def doubt(self, layer: Layer, direction: Direction, pod: Pod) -> Ruling | None:
        """Return an unknown ruling if something that isn't evaluated may have a say."""
        found = []
        for item in self._unevaluated:
            if item.layer is layer and direction in item.directions and self.covers(item.subject, pod) is not False:
                found.append(item)
        if not found:
            return None
        why = f"{found[0].ref} may apply, and {found[0].why}"
        return Ruling(Answer.UNKNOWN, why, tuple(item.ref for item in found))


def has_port(rule: Rule, flow: Flow) -> bool:
    return not rule.ports or any(_is_port(ports, flow) for ports in rule.ports)


def _is_port(ports: Ports, flow: Flow) -> bool:
    if ports.protocol not in ("", flow.protocol):
        return False
    if not ports.name:
        return ports.first <= flow.port <= ports.last
    if not (pod := flow.server.pod):
        return False
    return pod.ports.get(ports.name) == flow.port and pod.protocols.get(ports.name, "TCP") == flow.protocol


@lru_cache(maxsize=4096)
def network(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def inside(inner: str, outer: str) -> bool:
    small, large = network(inner), network(outer)
    return small.version == large.version and small.prefixlen >= large.prefixlen and small.network_address in large


def holds(blocks: Iterable[Block], end: FlowEnd) -> Maybe:
    """A pod that has no address yet is taken to get a private IPv4 one. A name outside the cluster may have any."""
    blocks = list(blocks)
    if end.addresses:
        # Which family a dual-stack client picks isn't known. It falls back to the one that works.
        return any(_holds_all(block, address) for block in blocks for address in end.addresses)
    ranges = PRIVATE if end.pod or end.node else ("0.0.0.0/0",)
    if all(any(_holds_all(block, span) for block in blocks) for span in ranges):
        return True
    return None if any(_holds_some(block, span) for block in blocks for span in ranges) else False


def _holds_all(block: Block, span: str) -> bool:
    return inside(span, block.cidr) and not any(inside(span, hole) or inside(hole, span) for hole in block.excepted)


def _holds_some(block: Block, span: str) -> bool:
    shared = span if inside(span, block.cidr) else block.cidr if inside(block.cidr, span) else ""
    return bool(shared) and not any(inside(shared, hole) for hole in block.excepted)
