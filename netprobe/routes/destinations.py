"""Tells what an address that a pod has dialled belongs to."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Endpoint, Pod, Service, ServicePort
from netprobe.model.probe import host_port
from netprobe.platforms import registry

# The API server accepts no wider IPv4 range for Services.
WIDEST_SERVICE_RANGE = 12
WEB_PORTS = (80, 443)


class Destination(NamedTuple):
    server: str
    """As in a `Dependency`."""
    port: int
    """The Service's, where the address is one of its endpoints."""
    node: str = ""
    pod: str = ""


class Destinations:
    def __init__(self, index: Index, is_partial: bool = False) -> None:
        """`is_partial` if only some namespaces were read, so that an unknown address may be another's."""
        self._index, self._is_partial = index, is_partial

    def of(self, client: Pod, address: str, port: int, protocol: str) -> Destination:
        """Where several answers fit, the one that the client's settings name."""
        index, known = self._index, self._index.servers_of.get(client.workload, ())
        pod = index.pod_at.get(address)
        node, pod_ref = (pod.node, pod.ref) if pod else (index.node_at.get(address, ""), "")
        if service := index.service_at.get(address):
            return Destination(service.ref, port)
        if served := self._served_at.get((address, port, protocol)):
            called = {dependency.server for dependency in known}
            service, service_port, endpoint = max(served, key=lambda each: each[0].ref in called)
            return Destination(service.ref, service_port.port, endpoint.node, endpoint.pod)
        for dependency in known:
            names_its_service = pod and dependency.port == port and self._selects(dependency.server, pod)
            if names_its_service or (
                address in (dependency.host, dependency.alias_of) and dependency.port in (0, port)
            ):
                return Destination(dependency.server, port, node, pod_ref)
        if pod:
            return Destination(pod.workload, port, node, pod_ref)
        if not node and address in self._pod_ranges and (led_there := self._with_endpoints_on(known, port, protocol)):
            return led_there
        if not node and not self._is_partial and self.is_in_the_cluster(address):
            return Destination("", port)
        named = {
            each.server for each in known if refs.kind(each.server) == "url" and each.port == port and each.by_name
        }
        # Only a look-up could tell for sure. But a client seldom has two outside servers on one such port.
        if len(named) == 1 and port not in WEB_PORTS and not node:
            return Destination(named.pop(), port)
        return Destination(refs.url(host_port(address, port)), port, node)

    def _with_endpoints_on(self, calls: Iterable[Dependency], port: int, protocol: str) -> Destination | None:
        """Where sockets show endpoints, find the one called Service that may have led to a pod that has gone."""
        if not registry.translates_at_sockets(self._index.inventory.platform):
            return None
        services = filter(None, (self._index.services.get(call.server) for call in calls))
        fitting = {
            Destination(service.ref, each.port)
            for service in services
            for each in service.ports
            if service.cluster_ips and each.protocol == protocol and any(end.port == port for end in each.endpoints)
        }
        return fitting.pop() if len(fitting) == 1 else None

    def is_in_the_cluster(self, address: str) -> bool:
        return self.is_in_service_range(address) or address in self._pod_ranges

    def is_in_service_range(self, address: str) -> bool:
        """Not every cluster's API gives the range, so it is taken to be the narrowest that holds all ClusterIPs."""
        return any(addresses.within(address, network) for network in self._service_ranges)

    @cached_property
    def _pod_ranges(self) -> addresses.Ranges:
        return addresses.Ranges(network for node in self._index.nodes.values() for network in node.pod_ranges)

    def _selects(self, server: str, pod: Pod) -> bool:
        service = self._index.services.get(server)
        return bool(service and not service.cluster_ips and service.selects(pod.namespace, pod.labels))

    @cached_property
    def _served_at(self) -> dict[tuple[str, int, str], list[tuple[Service, ServicePort, Endpoint]]]:
        found = defaultdict(list)
        for service in self._index.services.values():
            for port in service.ports:
                for endpoint in port.endpoints:
                    found[endpoint.address, endpoint.port, port.protocol].append((service, port, endpoint))
        return found

    @cached_property
    def _service_ranges(self) -> list[str]:
        ranges = []
        for family in (4, 6):
            cluster_ips = [address for address in self._index.service_at if addresses.family(address) == family]
            network = addresses.parse_range(cluster_ips[0]) if cluster_ips else None
            for address in cluster_ips:
                while network and network.prefixlen and not addresses.within(address, str(network)):
                    network = network.supernet()
            if network and network.prefixlen >= WIDEST_SERVICE_RANGE:
                ranges.append(str(network))
        return ranges
