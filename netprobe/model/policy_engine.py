"""Whom a rule's peer stands for. A CNI's own engine overrides what it does otherwise than the specification."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network

from netprobe.model import refs
from netprobe.model.flow import Flow, FlowEnd, Maybe, all_of, any_of
from netprobe.model.inventory import Inventory, Service
from netprobe.model.network_policy import Backends, Block, Direction, Entity, NetworkPolicy, Peer, Ports, Rule, Tier
from netprobe.model.policy_scope import Scope, holds, is_port, network, ranges_around
from netprobe.model.selectors import NAMESPACE_NAME, Pods

# The fields that netprobe doesn't evaluate, and that can name no pod.
OUTSIDE_ONLY = ("domainNames", "groups")


class PolicyEngine:
    may_select_host_network_pods = True
    """Kubernetes lets a CNI see such a pod, or only its node."""
    matches_nodes_by_address = True
    """False if a rule must name nodes as entities to be sure of them."""
    may_ignore_labels = False
    """True if it matters by which of a rule's peers a pod is selected."""
    departs_from_rules = False
    """True if a flow may be let by through a rule that doesn't match it: one for another port, or direction."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.scope = Scope(inventory)
        self._sets: dict[Pods, list[tuple[Maybe, list[Block]]]] = {}
        self._ranges: dict[Pods, list[tuple[Maybe, set[IPv4Network | IPv6Network]]]] = {}

    def may_allow(self, policies: Iterable[NetworkPolicy], direction: Direction, flow: Flow) -> str:
        """Say why a flow might pass although none of the policies that select it allows it. Empty if it can't."""
        return ""

    def may_deny(self, policy: NetworkPolicy, rule: Rule, direction: Direction, flow: Flow) -> str:
        """Say why a flow might be dropped although this rule allows it. Empty if it can't."""
        return ""

    def is_in_block(self, blocks: list[Block], flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        held = holds(blocks, end)
        # An ipBlock is meant for outside addresses. Some CNIs match pods by it, and others don't.
        return None if held and end.pod and not end.pod.host_network and tier is Tier.NAMESPACE else held

    def is_peer(self, peer: Peer, flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        """`end` is one of the flow's."""
        if peer.pods:
            return end.pod is not None and self.scope.covers(peer.pods, end.pod)
        if peer.sets:
            is_kept = holds([peer.block], end) if peer.block else True
            sets = self._selected_sets(peer.sets)
            is_by_name = any(each.key == NAMESPACE_NAME for each in peer.sets.labels.requirements)
            # Manifests may leave out a set that they name.
            if not sets and is_by_name and end.is_outside and not self.inventory.taken:
                return all_of((is_kept, None))
            # A set may be a long list of threats. A host may also send from an address that isn't among these.
            if sets and end.addresses and (end.pod or not end.node):
                sets = self._narrowed_to(peer.sets, end.addresses)
            return all_of(
                (is_kept, any_of(all_of((sure, self.is_in_block(blocks, flow, end, tier))) for sure, blocks in sets))
            )
        if peer.block:
            return self.is_in_block([peer.block], flow, end, tier)
        if peer.nodes:
            if end.pod or not end.node:
                return False
            return peer.nodes.matches(self._node_labels[end.node]) if end.node in self._node_labels else None
        if peer.entity:
            return self._is_entity(peer.entity, flow, end)
        if peer.backends:
            return self._is_backend(peer.backends, flow, end, tier)
        if peer.domain is not None:
            is_under = not flow.host or not peer.domain or f".{flow.host.rstrip('.')}".endswith(f".{peer.domain}")
            return None if end.is_outside and is_under else False
        return False if end.pod and peer.unevaluated in OUTSIDE_ONLY else None

    def services_of(self, backends: Backends) -> list[Service]:
        """List the Services that may be meant, whatever their labels."""
        homes = [backends.namespace] if backends.namespace else self._services_in
        nearby = (service for home in homes for service in self._services_in.get(home, ()))
        return [service for service in nearby if backends.name in ("", service.name)]

    def _is_entity(self, entity: Entity, flow: Flow, end: FlowEnd) -> Maybe:
        if entity is Entity.NOBODY or end.pod:
            return False
        if entity is Entity.API_SERVER:
            return self._is_api_server(flow, end)
        if entity is Entity.OUTSIDE:
            # A managed cluster's API server is on no node. Releases differ on whether that puts it outside.
            return end.is_outside and (None if end.addresses and self._is_api_server(flow, end) else True)
        selected = flow.server if end is flow.client else flow.client
        if not end.node or not selected.node:
            return None if end.node else False
        return (end.node == selected.node) == (entity is Entity.OWN_NODE)

    def _is_api_server(self, flow: Flow, end: FlowEnd) -> Maybe:
        known = self._api_server_endpoints
        if end.addresses and known:
            return any(address in end.addresses for address, _, _ in known)
        if end.node and known:
            return any(node == end.node for _, _, node in known)
        # Manifests don't tell where it is, and then no one outside address is taken for it.
        if end.addresses or (end is flow.server and known and all(port != flow.port for _, port, _ in known)):
            return False
        return None

    def _is_backend(self, backends: Backends, flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        services = self.services_of(backends)
        # Manifests may leave the Service out, and so may a survey of other namespaces.
        if not services and not (self.inventory.taken and backends.namespace in self._services_in):
            return None if end.pod is None or backends.namespace in ("", end.pod.namespace) else False
        found = []
        for service in services:
            labels = {} if backends.name else self.inventory.object_labels.get(service.ref)
            is_meant = None if labels is None else backends.labels.matches(labels)
            has_port = not backends.on_their_ports or any(is_port(each, flow) for each in target_ports(service, end))
            found.append(has_port and all_of((is_meant, self._stands_behind(service, flow, end, tier))))
        return any_of(found)

    def _stands_behind(self, service: Service, flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        if end.pod and service.selector:
            return service.selects(end.pod.namespace, end.pod.labels)
        blocks = [Block(endpoint.address) for port in service.ports for endpoint in port.endpoints]
        return self.is_in_block(blocks, flow, end, tier) if service.selector or self.inventory.taken else None

    def _selected_sets(self, wanted: Pods) -> list[tuple[Maybe, list[Block]]]:
        if wanted not in self._sets:
            self._sets[wanted] = [
                (sure, [Block(cidr) for cidr in each.ranges])
                for each in self.inventory.rules.address_sets
                if (sure := self.scope.covers_set(wanted, each)) is not False
            ]
        return self._sets[wanted]

    def _narrowed_to(self, wanted: Pods, addresses: tuple[str, ...]) -> list[tuple[Maybe, list[Block]]]:
        """Keep only the ranges that hold one of the addresses."""
        around = {span for address in addresses for span in ranges_around(address)}
        if wanted not in self._ranges:
            sets = self._selected_sets(wanted)
            self._ranges[wanted] = [(sure, {network(block.cidr) for block in blocks}) for sure, blocks in sets]
        return [(sure, [Block(str(span)) for span in around & spans]) for sure, spans in self._ranges[wanted]]

    @cached_property
    def _node_labels(self) -> dict[str, dict[str, str]]:
        return {node.name: node.labels for node in self.inventory.nodes}

    @cached_property
    def _services_in(self) -> dict[str, list[Service]]:
        found: dict[str, list[Service]] = {}
        for service in self.inventory.every_service:
            found.setdefault(service.namespace, []).append(service)
        return found

    @cached_property
    def _api_server_endpoints(self) -> list[tuple[str, int, str]]:
        """Each one's address, port and node."""
        ports = (
            port for service in self.inventory.services if service.ref == refs.API_SERVICE for port in service.ports
        )
        return [(endpoint.address, endpoint.port, endpoint.node) for port in ports for endpoint in port.endpoints]


def target_ports(service: Service, server: FlowEnd) -> Iterator[Ports]:
    """Yield the ports that a Service leads to on one of its backends."""
    for port in service.ports:
        numbers = {port.number_on(server.pod)} if server.pod else {endpoint.port for endpoint in port.endpoints}
        yield from (Ports(port.protocol, number, number) for number in numbers if number)
