"""Which pods and addresses a policy's words cover."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network

from netprobe.model.flow import Answer, Maybe, Party, Ruling, all_of
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.network_policy import NAMESPACE_NAME, Block, Direction, Layer, Pods, Selector

# Where clusters take their pods' and nodes' addresses from.
PRIVATE = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16")


class Scope:
    def __init__(self, inventory: Inventory) -> None:
        self._namespaces = inventory.namespaces
        self._unevaluated = inventory.rules.unevaluated

    def covers(self, pods: Pods, pod: Pod) -> Maybe:
        return pods.labels.matches(pod.labels) and self.covers_namespace(pods.namespaces, pod.namespace)

    def covers_namespace(self, selector: Selector, name: str) -> Maybe:
        labels = self._namespaces.get(name, {}) | {NAMESPACE_NAME: name}
        known = name in self._namespaces
        return all_of(
            requirement.matches(labels) if known or requirement.key == NAMESPACE_NAME else None
            for requirement in selector.requirements
        )

    def doubt(self, layer: Layer, direction: Direction, pod: Pod) -> Ruling | None:
        """The ruling, if something that isn't evaluated may have a say."""
        found = [
            one
            for one in self._unevaluated
            if one.layer is layer and direction in one.directions and self.covers(one.subject, pod) is not False
        ]
        if not found:
            return None
        why = f"{found[0].ref} may apply, and {found[0].why}"
        return Ruling(Answer.UNKNOWN, why, tuple(one.ref for one in found))


@lru_cache(maxsize=4096)
def network(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def inside(inner: str, outer: str) -> bool:
    small, large = network(inner), network(outer)
    return small.version == large.version and small.prefixlen >= large.prefixlen and small.network_address in large


def holds(blocks: Iterable[Block], party: Party) -> Maybe:
    """A pod that has no address yet is taken to get a private IPv4 one. A name outside the cluster may have any."""
    blocks = list(blocks)
    if party.addresses:
        # Which family a dual-stack client picks isn't known. It falls back to the one that works.
        return any(_holds_all(block, address) for block in blocks for address in party.addresses)
    ranges = PRIVATE if party.pod or party.node else ("0.0.0.0/0",)
    if all(any(_holds_all(block, one) for block in blocks) for one in ranges):
        return True
    return None if any(_holds_some(block, one) for block in blocks for one in ranges) else False


def _holds_all(block: Block, span: str) -> bool:
    return inside(span, block.cidr) and not any(inside(span, hole) or inside(hole, span) for hole in block.excepted)


def _holds_some(block: Block, span: str) -> bool:
    shared = span if inside(span, block.cidr) else block.cidr if inside(block.cidr, span) else ""
    return bool(shared) and not any(inside(shared, hole) for hole in block.excepted)
