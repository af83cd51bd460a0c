"""Turns a dependency into flows, one for each kind of pod at either end, and evaluates the policies on them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from netprobe.model import addresses, refs
from netprobe.model.cluster_dns import DNS_PORT
from netprobe.model.flow import AppProtocol, Flow, FlowEnd
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Endpoint, Pod, Service, ServicePort, Source, SourceKind
from netprobe.platforms import registry
from netprobe.policy.judge import Judge, Judgement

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
        service="" if service.stands_for else service.ref,
        is_direct=bool(service.stands_for) and is_dialled_directly(index, pod),
    )


def is_dialled_directly(index: Index, pod: Pod | None) -> bool:
    """Tell whether a call to the pod's own address goes by no Service. A headless one gives that address out."""
    return pod is not None and not any(
        each.selects(pod.namespace, pod.labels) for each in index.headless_in[pod.namespace]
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


def one_of_each_kind(index: Index, endpoints: list[Endpoint]) -> list[Endpoint]:
    """Pick the endpoints that stand for the rest, as far as policies go."""
    pods = [index.pods[endpoint.pod] for endpoint in endpoints if endpoint.pod in index.pods]
    kept = {pod.ref for pod in _variants(pods)}
    of_no_pod = [endpoint for endpoint in endpoints if endpoint.pod not in index.pods]
    return [*(endpoint for endpoint in endpoints if endpoint.pod in kept), *of_no_pod[:MOST_VARIANTS]]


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


def clients_of(index: Index, ref: str) -> list[FlowEnd]:
    """List the ends that stand for a client: a node, or one pod of each kind that makes a workload's calls."""
    if refs.kind(ref) == "node":
        return [FlowEnd(None, index.nodes[refs.short(ref)].addresses, refs.short(ref))]
    template = index.workloads[ref].template if ref in index.workloads else None
    pods = []
    for pod in index.client_pods(ref):
        if pod.failed_at:
            # The next try gets another address, and this one may be some other pod's by now.
            pods.append(pod if pod.host_network else replace(pod, addresses=()))
        elif pod is template or (pod.node and not pod.ending):
            pods.append(pod)
    return [FlowEnd.of(pod) for pod in _variants(pod for pod in pods if not pod.skip)]


def needs_dns(edge: Dependency) -> bool:
    """Tell whether the client asks a DNS server for the host, and doesn't find it in its /etc/hosts."""
    return edge.by_name and edge.host != "localhost" and not addresses.parse(edge.alias_of)


def is_member(endpoint: Endpoint, member: str) -> bool:
    """Tell whether the first label of a name such as `redis-0.redis` means this endpoint."""
    dashed_address = endpoint.address.replace(".", "-").replace(":", "-")
    return member in (endpoint.hostname or refs.split(endpoint.pod)[1], dashed_address)


class _Ends:
    """The pods that stand for each client and each port, worked out once. Every workload calls DNS."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._clients: dict[str, list[list[FlowEnd]]] = {}
        self._servers: dict[tuple[str, str, str], list[Endpoint]] = {}

    def clients(self, ref: str) -> list[list[FlowEnd]]:
        if ref not in self._clients:
            self._clients[ref] = _api_server(self.index) if ref == refs.API_SERVICE else [clients_of(self.index, ref)]
        return self._clients[ref]

    def servers(self, service: Service, port: ServicePort, member: str) -> list[Endpoint]:
        if (key := (service.ref, port.key, member)) not in self._servers:
            endpoints = endpoints_of(self.index, service, port)
            if member:
                endpoints = [endpoint for endpoint in endpoints if is_member(endpoint, member)]
            self._servers[key] = one_of_each_kind(self.index, endpoints)
        return self._servers[key]


def _judged(ends: _Ends, judge: Judge, edge: Dependency) -> Judged | None:
    ways = [Judged(edge, [(flow, judge.judge(flow)) for flow in flows]) for flows in _ways(ends, edge) if flows]
    return min(ways, key=lambda way: len(way.denied) / len(way.flows), default=None)


def _ways(ends: _Ends, edge: Dependency) -> Iterator[list[Flow]]:
    """Yield the flows of each way that the call may be made: by each port, and from each origin."""
    index = ends.index
    for clients in ends.clients(edge.client):
        if service := index.services.get(edge.server):
            ways = _to_service(ends, clients, service, edge)
        elif refs.kind(edge.server) == "workload":
            ways = _to_pods(index, clients, index.pods_of.get(edge.server, ()), edge)
        elif refs.kind(edge.server) == "url":
            ways = _to_address(index, clients, edge)
        else:
            return
        for flows in ways:
            yield [as_dialled(flow, edge) for flow in flows]


def _to_service(ends: _Ends, clients: list[FlowEnd], service: Service, edge: Dependency) -> Iterator[list[Flow]]:
    if service.skip and not service.asked:
        return
    ports = likely_ports(ends.index, service, edge)
    for port in ports:
        endpoints = ends.servers(service, port, edge.member)
        yield [to_endpoint(ends.index, client, service, port, end) for client in clients for end in endpoints]
    if not ports and not service.cluster_ips:
        # A headless Service gives out its pods' addresses, so it needn't list a port that they serve.
        serving = (pod for pod in ends.index.selected(service) if edge.port in pod.ports.values())
        yield from _to_pods(ends.index, clients, (pod for pod in serving if edge.member in ("", pod.name)), edge)


def _to_pods(index: Index, clients: list[FlowEnd], pods: Iterable[Pod], edge: Dependency) -> Iterator[list[Flow]]:
    """Yield the flows to pods that are dialled by their own addresses, for each port that may be meant."""
    servers = _variants(pod for pod in pods if pod.node and not pod.ending and not pod.skip)
    declared = {(number, pod.protocols.get(name, "TCP")) for pod in servers for name, number in pod.ports.items()}
    meant = [
        (number, protocol)
        for number, protocol in sorted(declared)
        if edge.port in (0, number) and edge.protocol in ("", protocol)
    ]
    if edge.port and not meant:
        meant = [(edge.port, edge.protocol or "TCP")]
    ends = [(FlowEnd.of(server), is_dialled_directly(index, server)) for server in servers]
    for number, protocol in meant:
        yield [
            Flow(client, server, number, protocol, is_direct=is_direct)
            for client in clients
            for server, is_direct in ends
        ]


def _to_address(index: Index, clients: list[FlowEnd], edge: Dependency) -> Iterator[list[Flow]]:
    """Yield the flows to a host that is no Service: a node, a pod, or something outside the cluster."""
    server = _end_at(index, edge)
    # It may be a Service or a pod in a namespace that can't be read, which a policy may well admit.
    if server.is_outside and index.inventory.confined_to:
        return
    # A setting often names an outside host that is never called. A log or a socket shows that it is.
    if not edge.port or (server.is_outside and not edge.is_certain and not _fails_behind_a_proxy(index, edge)):
        return
    # The policies see such a call only after its translation to an endpoint, and often from the node's address.
    node_ports = (port.node_port for service in index.services.values() for port in service.ports)
    if server.node and not server.pod and edge.port in node_ports:
        return
    host = next((name for name in (edge.alias_of, edge.host) if name and not addresses.parse(name)), "")
    is_direct = is_dialled_directly(index, server.pod)
    yield [
        Flow(client, server, edge.port, edge.protocol or "TCP", host=host, is_direct=is_direct) for client in clients
    ]


def _fails_behind_a_proxy(index: Index, edge: Dependency) -> bool:
    """A meshed client's connect always succeeds, so its log can tell only of failed requests."""
    pods = (pod for pod in index.client_pods(edge.client) if pod.proxy)
    return any(logged.server == edge.server for pod in pods for logged in index.logged_by.get(pod.ref, ()))


def _end_at(index: Index, edge: Dependency) -> FlowEnd:
    host = refs.short(edge.server).removesuffix(f":{edge.port}").strip("[]")
    if not addresses.parse(host) and addresses.parse(edge.alias_of):
        host = edge.alias_of
    if pod := index.pod_at.get(host):
        return FlowEnd(pod, (host,), pod.node)
    return FlowEnd(None, (host,) if addresses.parse(host) else (), index.node_at.get(host, ""))


def dialled_ports(service: Service, edge: Dependency) -> list[ServicePort]:
    """List the Service's ports that a call may mean. A client of a headless Service dials the pod's own port."""
    protocol = "UDP" if edge.seen_in.kind is SourceKind.NAME_LOOKUP else edge.protocol
    return [
        port
        for port in service.ports
        if edge.port in (0, port.port) or (not service.cluster_ips and str(edge.port) == port.target)
        if protocol in ("", port.protocol)
    ]


def likely_ports(index: Index, service: Service, edge: Dependency) -> list[ServicePort]:
    """List the ports that a call may mean. Of several, those that the client's sockets or log show are taken."""
    ports = dialled_ports(service, edge)
    if len(ports) < 2 or edge.is_certain:
        return ports
    seen = set[str]()
    for other in index.servers_of.get(edge.client, ()):
        if other.server == edge.server and other.is_certain and other.port:
            seen.update(port.key for port in dialled_ports(service, other))
    return [port for port in ports if port.key in seen] or ports


def _variants(pods: Iterable[Pod]) -> list[Pod]:
    """Pick one of each group of pods that policies treat alike, and a failing one where there is a choice."""
    found: dict[object, Pod] = {}
    for pod in sorted(pods, key=lambda pod: (not pod.trouble, not pod.addresses)):
        found.setdefault((pod.account, pod.proxy, pod.host_network and pod.node, *pod.labels.items()), pod)
    # A StatefulSet's pods all differ by a label, and must not crowd out another workload's.
    counts = Counter[str]()
    kept = []
    for pod in found.values():
        counts[pod.workload] += 1
        if counts[pod.workload] <= MOST_VARIANTS:
            kept.append(pod)
    return kept


def _api_server(index: Index) -> list[list[FlowEnd]]:
    """List where the API server's calls may come from: an unknown address, its own node, or a tunnel's pod."""
    api = index.services.get(refs.API_SERVICE)
    nodes = {endpoint.node for port in (api.ports if api else ()) for endpoint in port.endpoints} - {""}
    tunnels = (pod for pod in index.pods_in["kube-system"] if refs.split(pod.workload)[1] in TUNNELS)
    origins = [FlowEnd(), *(FlowEnd(node=node) for node in sorted(nodes)), *map(FlowEnd.of, _variants(tunnels))]
    return [[origin] for origin in origins]


def lookups_of(index: Index, client: str) -> Dependency | None:
    """Return a client's call to the cluster's DNS, if that is where its look-ups would go."""
    return _lookups(index, client) if _is_dns_asked_directly(index) else None


def is_lookup(flow: Flow) -> bool:
    return flow.protocol == "UDP" and DNS_PORT in (flow.port, flow.dialled_port)


def _on_dns(index: Index) -> Iterator[Dependency]:
    """Make each client that calls by name depend on DNS."""
    for client, edges in index.servers_of.items() if _is_dns_asked_directly(index) else ():
        if any(map(_is_looked_up, edges)) and (lookups := _lookups(index, client)):
            yield lookups


def _is_dns_asked_directly(index: Index) -> bool:
    """False if a cache on each node asks in the pods' place."""
    resolvers = {server for agent in index.agents.values() if agent.facts for server in agent.facts.resolvers}
    if not index.dns or index.has_node_cache:
        return False
    return not resolvers or not resolvers.isdisjoint(index.dns.cluster_ips)


def _lookups(index: Index, client: str) -> Dependency | None:
    dns, pods = index.dns, index.client_pods(client)
    if dns and pods and all(_asks(pod, dns) for pod in pods):
        return Dependency(client, dns.ref, Source(SourceKind.NAME_LOOKUP), DNS_PORT)
    return None


def _asks(pod: Pod, dns: Service) -> bool:
    own_servers = pod.dns_config.servers if pod.dns_config else ()
    return not pod.own_resolver or any(server in dns.cluster_ips for server in own_servers)


def _is_looked_up(edge: Dependency) -> bool:
    """An outside host counts only once it is known to be called."""
    return needs_dns(edge) and (edge.is_certain or refs.kind(edge.server) != "url")
