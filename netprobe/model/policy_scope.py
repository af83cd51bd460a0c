"""Which pods, addresses and ports a policy's selectors and rules cover."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network

from netprobe.model import refs
from netprobe.model.flow import Answer, Flow, FlowEnd, Maybe, Ruling, all_of, any_of, negated
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.network_policy import AddressSet, Block, Direction, Layer, Ports, Rule
from netprobe.model.selectors import NAMESPACE_NAME, Expression, Labelled, Pods, Selector

# Where clusters take their pods' and nodes' addresses from.
PRIVATE = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16")


class Scope:
    def __init__(self, inventory: Inventory) -> None:
        self._namespaces = inventory.namespaces
        self._object_labels = inventory.object_labels
        self._unevaluated = inventory.rules.unevaluated

    def covers(self, pods: Pods, pod: Pod) -> Maybe:
        if not pods.labels.matches(pod.labels):
            return False
        in_namespace = self.covers_namespace(pods.namespaces, pod.namespace)
        if not pods.also:
            return in_namespace
        return all_of((in_namespace, self._holds(pods.also, pod.labels, pod.namespace, pod.account)))

    def covers_set(self, wanted: Pods, found: AddressSet) -> Maybe:
        also = self._holds(wanted.also, found.labels, found.namespace, "") if wanted.also else True
        return wanted.labels.matches(found.labels) and all_of(
            (self.covers_namespace(wanted.namespaces, found.namespace), also)
        )

    def covers_namespace(self, selector: Selector, name: str) -> Maybe:
        return _covers_object(selector, name, self._namespaces.get(name))

    def _holds(self, expression: Expression, labels: dict[str, str], namespace: str, account: str) -> Maybe:
        found: Maybe
        if not (requirement := expression.requirement):
            parts = (self._holds(part, labels, namespace, account) for part in expression.parts)
            found = any_of(parts) if expression.is_any else all_of(parts)
        elif expression.about is Labelled.POD:
            found = requirement.matches(labels)
        elif expression.about is Labelled.NAMESPACE:
            found = self.covers_namespace(Selector((requirement,)), namespace)
        elif expression.about is Labelled.ACCOUNT:
            known = self._object_labels.get(refs.namespaced("serviceaccount", namespace, account))
            found = _covers_object(Selector((requirement,)), account, known)
        else:
            found = None
        return negated(found) if expression.is_negated else found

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


def _covers_object(selector: Selector, name: str, labels: dict[str, str] | None) -> Maybe:
    """`labels` is None if only the name is known. With no name there is no such object, and so no label."""
    if not name:
        return selector.matches({})
    known = (labels or {}) | {NAMESPACE_NAME: name}
    return all_of(
        requirement.matches(known) if labels is not None or requirement.key == NAMESPACE_NAME else None
        for requirement in selector.requirements
    )


def has_port(rule: Rule, flow: Flow) -> bool:
    return not rule.ports or any(is_port(ports, flow) for ports in rule.ports)


def is_port(ports: Ports, flow: Flow) -> bool:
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


@lru_cache(maxsize=4096)
def ranges_around(address: str) -> list[IPv4Network | IPv6Network]:
    narrowest = network(address)
    return [narrowest.supernet(new_prefix=length) for length in range(narrowest.prefixlen + 1)]


def inside(inner: str, outer: str) -> bool:
    small, large = network(inner), network(outer)
    return small.version == large.version and small.prefixlen >= large.prefixlen and small.network_address in large


def holds(blocks: Iterable[Block], end: FlowEnd) -> Maybe:
    """A pod that has no address yet is taken to get a private IPv4 one. A name outside the cluster may have any."""
    if not (blocks := tuple(blocks)):
        return False
    if end.addresses:
        # Which family a dual-stack client picks isn't known. It falls back to the one that works.
        return any(_holds_all(block, address) for block in blocks for address in end.addresses)
    return _holds_unknown_address(blocks, PRIVATE if end.pod or end.node else ("0.0.0.0/0",))


@lru_cache(maxsize=256)
def _holds_unknown_address(blocks: tuple[Block, ...], ranges: tuple[str, ...]) -> Maybe:
    """Tell whether the blocks hold an address of which only the ranges that it may be in are known."""
    if all(any(_holds_all(block, span) for block in blocks) for span in ranges):
        return True
    return None if any(_holds_some(block, span) for block in blocks for span in ranges) else False


def _holds_all(block: Block, span: str) -> bool:
    return inside(span, block.cidr) and not any(inside(span, hole) or inside(hole, span) for hole in block.excepted)


def _holds_some(block: Block, span: str) -> bool:
    shared = span if inside(span, block.cidr) else block.cidr if inside(block.cidr, span) else ""
    return bool(shared) and not any(inside(shared, hole) for hole in block.excepted)
