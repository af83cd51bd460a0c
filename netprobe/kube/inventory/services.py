"""Reads a Service with its EndpointSlices, and decides which of its ports may be probed and how."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from netprobe.kube.inventory.mesh_proxies import is_marked_opaque, waypoint_of
from netprobe.model import refs
from netprobe.model.cluster_dns import DNS_PORT
from netprobe.model.ingress import Exposure
from netprobe.model.inventory import MYSQL_PORT, Endpoint, Node, Service, ServicePort
from netprobe.model.note import Note, NoteKind
from netprobe.parsing import objects
from netprobe.platforms import registry

DNS_SERVICES = {
    ("kube-system", "kube-dns"),
    ("kube-system", "coredns"),
    *(provider.dns_service for provider in registry.PROVIDERS if provider.dns_service),
}
SERVICE_NAME_LABEL = "kubernetes.io/service-name"
MYSQL_NAME = re.compile("mysql|mariadb")
GRPC_NAME = re.compile(r"(tcp-)?grpcs?(?!-web)(-.*)?|.*-grpcs?")
HTTP_NAME = re.compile(r"http(-.*)?|.*-http")
ABOUT_TLS = re.compile("ssl|tls|cert|protocol", re.IGNORECASE)
POD_OPTED_OUT = Note(NoteKind.POD_OPTED_OUT)


def is_dns(service: objects.Service) -> bool:
    meta = service.metadata
    named = (meta.namespace, meta.name) in DNS_SERVICES
    labelled = meta.namespace == "kube-system" and meta.labels.get("k8s-app") == "kube-dns"
    return (named or labelled) and any(port.port == DNS_PORT for port in service.spec.ports)


def is_essential(service: objects.Service) -> bool:
    return is_dns(service) or service.ref_as("service") == refs.API_SERVICE


@dataclass(frozen=True)
class ServiceReader:
    nodes: dict[str, Node]
    node_at: dict[str, str]
    pods: dict[str, objects.Pod]
    """By reference."""
    namespaces: dict[str, objects.Meta]

    def read(self, service: objects.Service, slices: list[objects.EndpointSlice]) -> Service:
        meta, spec = service.metadata, service.spec
        home = self.namespaces.get(meta.namespace, objects.Meta())
        skip = Note(NoteKind.OPTED_OUT) if meta.skip or home.left_alone else None
        return Service(
            namespace=meta.namespace,
            name=meta.name,
            cluster_ips=tuple(address for address in spec.cluster_ips if address != "None"),
            selector=spec.selector,
            ports=tuple(self._port(service, port, slices) for port in spec.ports),
            node_local=spec.internal_traffic_policy == "Local",
            is_dns=is_dns(service),
            skip=Note(NoteKind.EXTERNAL_NAME) if spec.type == "ExternalName" else skip,
            created=objects.seconds(meta.creation_timestamp),
            waypoint=waypoint_of(meta, home),
            exposure=_exposure(service),
        )

    def _port(self, service: objects.Service, port: objects.Port, slices: list[objects.EndpointSlice]) -> ServicePort:
        found = dict(self._endpoints(port, slices))
        left_out = {endpoint: why for endpoint in found if (why := self._reason_to_leave(endpoint))}
        if is_dns(service):
            left_out = self._left_out_of_dns(list(found), left_out)
        endpoints = sorted(found.keys() - left_out.keys(), key=lambda endpoint: (endpoint.pod, endpoint.address))
        reasons = [why for endpoint, why in left_out.items() if found[endpoint]]
        if any(found[endpoint] and not endpoint.ready for endpoint in endpoints):
            reasons.append(Note(NoteKind.UNREADY_PUBLISHED))
        reason = min(reasons, key=str, default=None)
        # Unless the user has opted out, the ClusterIP that every pod resolves names by is tried in any case.
        is_vital = is_dns(service) and POD_OPTED_OUT not in reasons
        backends = ((self.pods[endpoint.pod], endpoint.port) for endpoint in endpoints if endpoint.pod in self.pods)
        backend = next(backends, None)
        return ServicePort(
            port=port.port or 0,
            protocol=port.protocol,
            name=port.name,
            target=str(port.target_port or port.port),
            grpc_service=_grpc_service(port, backend),
            http_path=_http_path(port, backend),
            app_protocol=port.app_protocol.lower(),
            skip=_reason_to_skip(service, port, endpoints),
            node_port=0 if service.spec.external_traffic_policy == "Local" else port.node_port,
            skip_cluster_ip=None if is_vital else reason,
            may_drop_some=reason if is_vital else None,
            endpoints=tuple(endpoints),
            is_marked_opaque=is_marked_opaque(service.metadata, port),
        )

    def _endpoints(self, port: objects.Port, slices: list[objects.EndpointSlice]) -> Iterator[tuple[Endpoint, bool]]:
        """Each endpoint, with whether the ClusterIP may lead to it."""
        for part in slices:
            number = next((entry.port for entry in part.ports or [] if entry.name == port.name), None)
            for entry in part.endpoints or []:
                if not number or part.address_type == "FQDN" or entry.conditions.get("terminating"):
                    continue
                target, address = entry.target_ref, entry.addresses[0]
                pod = refs.namespaced("pod", target.namespace, target.name) if target.kind == "Pod" else ""
                published = entry.conditions.get("ready") is not False
                ready = published and entry.conditions.get("serving") is not False
                node = entry.node_name or self.node_at.get(address, "")
                yield Endpoint(address, number, node, pod, ready, entry.hostname), published

    def _left_out_of_dns(self, endpoints: list[Endpoint], left_out: dict[Endpoint, Note]) -> dict[Endpoint, Note]:
        """Every pod's queries go to these, wherever they run. Those on a node that comes or goes count last."""
        opted_out = {endpoint: why for endpoint, why in left_out.items() if why == POD_OPTED_OUT}
        in_flux = {endpoint: why for endpoint, why in left_out.items() if self._is_joining_or_leaving(endpoint.node)}
        has_others = any(endpoint.ready and endpoint not in opted_out | in_flux for endpoint in endpoints)
        return opted_out | in_flux if has_others else opted_out

    def _is_joining_or_leaving(self, name: str) -> bool:
        if name not in self.nodes:
            return True
        unfit = self.nodes[name].unfit
        return unfit is not None and unfit.kind in (NoteKind.JOINING, NoteKind.LEAVING)

    def _reason_to_leave(self, endpoint: Endpoint) -> Note | None:
        if endpoint.pod in self.pods and self.pods[endpoint.pod].metadata.skip:
            return POD_OPTED_OUT
        if endpoint.node in self.nodes and self.nodes[endpoint.node].unfit:
            return Note(NoteKind.POD_ON_UNFIT_NODE, name=endpoint.node, cause=self.nodes[endpoint.node].unfit)
        if endpoint.pod and endpoint.node and self.nodes and endpoint.node not in self.nodes:
            return Note(NoteKind.POD_ON_DELETED_NODE, name=endpoint.node)
        return None


def _exposure(service: objects.Service) -> Exposure | None:
    meta, spec = service.metadata, service.spec
    if not service.is_exposed:
        return None
    edits = (edit.time for edit in meta.managed_fields if not edit.subresource)
    return Exposure(
        is_load_balancer=spec.type == "LoadBalancer",
        addresses=(*objects.published_addresses(service.status), *spec.external_ips),
        node_ports={f"{port.port}/{port.protocol}": port.node_port for port in spec.ports if port.node_port},
        is_local=spec.external_traffic_policy == "Local",
        source_ranges=tuple(each.strip() for each in spec.load_balancer_source_ranges if not each.endswith("/0")),
        may_end_tls=bool(spec.load_balancer_class) or any(map(ABOUT_TLS.search, meta.annotations)),
        since=max(map(objects.seconds, (meta.creation_timestamp, *edits))),
    )


def _reason_to_skip(service: objects.Service, port: objects.Port, endpoints: list[Endpoint]) -> Note | None:
    meta = service.metadata
    if port.protocol != "TCP" and not (is_dns(service) and port.port == DNS_PORT):
        return Note(NoteKind.NOT_TCP, value=port.protocol)
    numbers = {port.port, *(endpoint.port for endpoint in endpoints)}
    if MYSQL_PORT in numbers or MYSQL_NAME.search(f"{port.name} {port.app_protocol} {port.target_port}"):
        return Note(NoteKind.MYSQL)
    is_api = refs.namespaced("service", meta.namespace, meta.name) == refs.API_SERVICE
    if not is_api and any(not endpoint.pod and not endpoint.node for endpoint in endpoints):
        has_pods = any(endpoint.pod for endpoint in endpoints)
        return Note(NoteKind.SOME_OUTSIDE_ENDPOINTS if has_pods else NoteKind.OUTSIDE_ENDPOINTS)
    return None


def _grpc_service(port: objects.Port, backend: tuple[objects.Pod, int] | None) -> str | None:
    """None unless something declares that the port speaks gRPC."""
    names = [port.name, port.app_protocol.lower()]
    if backend:
        pod, number = backend
        for container in pod.spec.all_containers:
            names += [declared.name for declared in container.ports if declared.container_port == number]
            for check in container.health_checks:
                if check.grpc and check.grpc.port == number:
                    return check.grpc.service or ""
    return "" if any(GRPC_NAME.fullmatch(name) for name in names) else None


def _http_path(port: objects.Port, backend: tuple[objects.Pod, int] | None) -> str | None:
    """None unless something declares that the port speaks plain HTTP/1. The pod's own probe shows a harmless path."""
    names = [port.name, port.app_protocol.lower()]
    if backend:
        pod, number = backend
        entries = [entry for container in pod.spec.all_containers for entry in container.ports]
        declared = {entry.name: entry.container_port for entry in entries}
        names += [name for name, container_port in declared.items() if container_port == number]
        for check in (check for container in pod.spec.all_containers for check in container.health_checks):
            if check.http_get and check.http_get.number(declared) == number:
                return quote(check.http_get.bare_path, safe="/%:@") if check.http_get.scheme == "HTTP" else None
    return "/" if any(HTTP_NAME.fullmatch(name) for name in names) else None
