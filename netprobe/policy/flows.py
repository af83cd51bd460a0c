"""Turns a dependency into flows, one for each kind of pod at either end, and evaluates the policies on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from netprobe.model import addresses, refs
from netprobe.model.flow import AppProtocol, Flow, FlowEnd
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Endpoint, Pod, Service, ServicePort, Source, SourceKind
from netprobe.platforms import registry
from netprobe.policy.judge import Judge, Judgement

DNS_PORT = 53
# The pods through which some API servers reach the cluster.
TUNNELS = ("konnectivity-agent", *(name for provider in registry.PROVIDERS for name in provider.api_server_tunnels))
MOST_VARIANTS = 12
OPAQUE_PROTOCOLS = (
    *("tcp", "tls", "https", "mysql", "redis", "mongo", "postgresql"),
    *(name for mesh in registry.MESHES for name in mesh.opaque_app_protocols),
)


@dataclass(frozen=True)
class Judged:
    dependency: Dependency
    flows: list[tuple[Flow, Judgement]]

    @property
    def denied(self) -> list[tuple[Flow, Judgement]]:
        return [(flow, judgement) for flow, judgement in self.flows if judgement.ruling.denies]


def judge_dependencies(index: Index, judge: Judge) -> Iterator[Judged]:
    if not judge.has_rules:
        return
    ends = _Ends(index)
    for edge in (*index.inventory.dependencies, *_on_dns(index)):
        if judged := _judged(ends, judge, edge):
            yield judged


def judge_dependency(index: Index, judge: Judge, edge: Dependency) -> Judged | None:
    """Judge one dependency. If its port or its origin is in doubt, it is denied only if every way is."""
    return _judged(_Ends(index), judge, edge)


def to_endpoint(index: Index, client: FlowEnd, service: Service, port: ServicePort, endpoint: Endpoint) -> Flow:
    pod = index.pods.get(endpoint.pod)
    return Flow(
        client,
        FlowEnd(pod, (endpoint.address,) if endpoint.address else (), endpoint.node),
        endpoint.port,
        port.protocol,
        app_protocol_of(port),
        dialled_port=port.port if service.cluster_ips else 0,
        dialled_addresses=service.cluster_ips,
        waypoint=service.waypoint,
    )


def endpoints_of(index: Index, service: Service, port: ServicePort) -> list[Endpoint]:
    """Return a port's endpoints or, if it has none, the pods that will be its endpoints once they run."""
    if port.endpoints:
        return list(port.endpoints)
    return [
        Endpoint(next(iter(pod.addresses), ""), number, pod.node, pod.ref, ready=False)
        for pod in index.selected(service)
        if not pod.ending and (number := port.number_on(pod))
    ]


def app_protocol_of(port: ServicePort) -> AppProtocol:
    if port.grpc_service is not None:
        return AppProtocol.GRPC
    if port.http_path is not None:
        return AppProtocol.HTTP
    return (
        AppProtocol.OPAQUE
        if (port.app_protocol or port.name.partition("-")[0]) in OPAQUE_PROTOCOLS
        else AppProtocol.UNKNOWN
    )


def as_dialled(flow: Flow, edge: Dependency) -> Flow:
    """Add to a flow what the client's own settings tell of the request."""
    app_protocol = (
        AppProtocol.HTTP if edge.over_http and flow.app_protocol is AppProtocol.UNKNOWN else flow.app_protocol
    )
    app_protocol = AppProtocol.GRPC if edge.path and not edge.over_http else app_protocol
    return replace(
        flow, app_protocol=app_protocol, method="GET" if edge.path and edge.over_http else "", path=edge.path
    )


def to_outside(index: Index, client: FlowEnd, edge: Dependency) -> Flow:
    host = refs.short(edge.server).removesuffix(f":{edge.port}").strip("[]")
    pod = index.pod_at.get(host)
    known = (host,) if addresses.parse(host) else ()
    return as_dialled(
        Flow(client, FlowEnd(pod, known, pod.node if pod else index.node_at.get(host, "")), edge.port), edge
    )


def clients_of(index: Index, ref: str) -> list[FlowEnd]:
    if refs.kind(ref) == "node":
        return [FlowEnd(None, index.nodes[refs.short(ref)].addresses, refs.short(ref))]
    pods = (pod for pod in index.pods_of.get(ref, ()) if pod.node and not pod.ending and not pod.skip)
    return [FlowEnd.of(pod) for pod in _variants(pods)]


class _Ends:
    """The pods that stand for each client and each port, worked out once. Every workload calls DNS."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._clients: dict[str, list[list[FlowEnd]]] = {}
        self._servers: dict[tuple[str, str], list[Endpoint]] = {}

    def clients(self, ref: str) -> list[list[FlowEnd]]:
        if ref not in self._clients:
            self._clients[ref] = _api_server(self.index) if ref == refs.API_SERVICE else [clients_of(self.index, ref)]
        return self._clients[ref]

    def servers(self, service: Service, port: ServicePort) -> list[Endpoint]:
        if (key := (service.ref, port.key)) not in self._servers:
            pods, endpoints = self.index.pods, endpoints_of(self.index, service, port)
            variants = _variants(pods[endpoint.pod] for endpoint in endpoints if endpoint.pod in pods)
            kept = {pod.ref for pod in variants}
            chosen = [endpoint for endpoint in endpoints if endpoint.pod in kept or endpoint.pod not in pods]
            self._servers[key] = chosen[:MOST_VARIANTS]
        return self._servers[key]


def _judged(ends: _Ends, judge: Judge, edge: Dependency) -> Judged | None:
    ways = [Judged(edge, [(flow, judge.judge(flow)) for flow in flows]) for flows in _ways(ends, edge) if flows]
    return min(ways, key=lambda way: len(way.denied) / len(way.flows), default=None)


def _ways(ends: _Ends, edge: Dependency) -> Iterator[list[Flow]]:
    """Yield the flows of each way that the call may be made: by each port, and from each origin."""
    index, groups = ends.index, ends.clients(edge.client)
    service = index.services.get(edge.server)
    # A setting often names an outside host that is never called. A log shows that it is.
    if refs.kind(edge.server) == "url" and edge.port and edge.is_certain:
        yield [to_outside(index, client, edge) for clients in groups for client in clients]
    if not service or (service.skip and not service.asked):
        return
    for port in dialled_ports(service, edge):
        for clients in groups:
            yield [
                as_dialled(to_endpoint(index, client, service, port, endpoint), edge)
                for client in clients
                for endpoint in ends.servers(service, port)
            ]


def dialled_ports(service: Service, edge: Dependency) -> list[ServicePort]:
    """A client of a headless Service dials the pod's own port."""
    return [
        port
        for port in service.ports
        if edge.port in (0, port.port) or (not service.cluster_ips and str(edge.port) == port.target)
        if edge.seen_in.kind is not SourceKind.NAME_LOOKUP or port.protocol == "UDP"
    ]


def _variants(pods: Iterable[Pod]) -> list[Pod]:
    """Pick one of each group of pods that policies treat alike, and a failing one where there is a choice."""
    found: dict[object, Pod] = {}
    for pod in sorted(pods, key=lambda pod: (not pod.trouble, not pod.addresses)):
        found.setdefault((pod.account, pod.proxy, pod.host_network and pod.node, *pod.labels.items()), pod)
    return list(found.values())[:MOST_VARIANTS]


def _api_server(index: Index) -> list[list[FlowEnd]]:
    """List where the API server's calls may come from: an unknown address, its own node, or a tunnel's pod."""
    api = index.services.get(refs.API_SERVICE)
    nodes = {endpoint.node for port in (api.ports if api else ()) for endpoint in port.endpoints} - {""}
    tunnels = (pod for pod in index.pods_in["kube-system"] if refs.split(pod.workload)[1] in TUNNELS)
    origins = [FlowEnd(), *(FlowEnd(node=node) for node in sorted(nodes)), *map(FlowEnd.of, _variants(tunnels))]
    return [[origin] for origin in origins]


def _on_dns(index: Index) -> Iterator[Dependency]:
    """Make each client that calls by name depend on DNS, unless a cache on its node asks in its place."""
    dns = index.dns
    resolvers = {server for agent in index.agents.values() if agent.facts for server in agent.facts.resolvers}
    cached = any("local-dns" in ref or "localdns" in ref for ref in index.workloads)
    if not dns or cached or (resolvers and resolvers.isdisjoint(dns.cluster_ips)):
        return
    for client, edges in index.servers_of.items():
        pods = index.pods_of.get(client, ())
        by_name = any(edge.by_name and (edge.server in index.services or edge.is_certain) for edge in edges)
        if by_name and pods and not any(pod.own_resolver for pod in pods):
            yield Dependency(client, dns.ref, Source(SourceKind.NAME_LOOKUP), DNS_PORT)
