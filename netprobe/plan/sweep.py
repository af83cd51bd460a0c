"""The first round: every path once, or a bounded share of them on a large cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import Service, ServicePort
from netprobe.model.messages import Order
from netprobe.model.selectors import Selector
from netprobe.model.snapshot import NODE_NETWORKS, Check, Network, Role, Vantage
from netprobe.model.url import parse_url
from netprobe.plan import checks
from netprobe.plan.called_services import PortKey, called_from_hosts, called_from_pods
from netprobe.plan.measurements import side_checks
from netprobe.plan.sampling import ENDPOINTS_PER_PORT, Ring, sample_services

DNS_REPLICAS = 2
ENDPOINTS_FROM_HOSTS = 2
# A ClusterIP picks a backend at random, so a single try would often miss one stale rule.
TRIES_PER_BALANCED_IP = 4
# An outside server may be far away, and its name has to be looked up too.
TARGET_TIMEOUT = 4.0


def sweep(index: Index, targets: tuple[str, ...], origins: Mapping[str, Selector] | None = None) -> dict[Check, Order]:
    """Plan the first round. `origins` maps a target's URL to the nodes that probe it; by default, all do."""
    ring = Ring(index)
    pod_sources = [source for source in index.sources if source.network is Network.POD]
    found = [check for source in index.sources for check in _between_nodes(index, source, ring)]
    found += [check for source in pod_sources for check in checks.to_resolver(index, source)]
    ports = [
        (service, port) for service in index.services.values() for port in service.ports if is_probed(service, port)
    ]
    sampled, endpoints_each = sample_services(pod_sources, [f"{service.ref}:{port.key}" for service, port in ports])
    for service, port in ports:
        if service.ref == refs.API_SERVICE:
            sources, most = index.sources, ENDPOINTS_PER_PORT
        elif service.is_dns:
            sources, most = pod_sources, ENDPOINTS_PER_PORT if ring.is_full_mesh else DNS_REPLICAS
        else:
            sources, most = sampled.get(f"{service.ref}:{port.key}", []), endpoints_each
        for turn, source in enumerate(sources):
            found += to_service(index, source, service, port, turn, most)
    found += _to_called(index, Network.HOST, called_from_hosts(index), ENDPOINTS_FROM_HOSTS)
    for url in targets:
        nodes = (origins or {}).get(url, Selector())
        selected = (source for source in index.sources if nodes.matches(index.labels_of(source.node)))
        found += to_target(index, url, selected)
    found += [*_to_gateways(index, targets), *side_checks(index, found)]
    return {check: Order(check.probe, _tries(index, check), spacing=0.02) for check in found}


def from_clients_nodes(index: Index) -> dict[Check, Order]:
    """Probe each called ClusterIP from its callers' nodes. On a small cluster, the sweep has all these already."""
    found = _to_called(index, Network.POD, called_from_pods(index), endpoints=0)
    return {check: Order(check.probe, _tries(index, check), spacing=0.02) for check in found}


def from_edge_hosts(index: Index, targets: dict[str, tuple[str, ...]]) -> dict[Check, Order]:
    """Plan the edge hosts' probes. `targets` maps each host's name to its URLs."""
    found = (
        Check(source, Role.TARGET, parse_url(url, TARGET_TIMEOUT), url=url)
        for source in index.edge_hosts
        if index.answers(source)
        for url in targets.get(source.node, ())
    )
    return {check: Order(check.probe) for check in found}


def is_probed(service: Service, port: ServicePort) -> bool:
    return not service.skip and not port.skip


def to_service(
    index: Index, source: Vantage, service: Service, port: ServicePort, turn: int, most: int = ENDPOINTS_PER_PORT
) -> Iterator[Check]:
    """Probe a port's ClusterIPs and a few endpoints. `turn` picks which, so that together the agents cover all."""
    yield from checks.to_cluster_ips(index, source, service, port)
    # A gRPC server that answers NOT_SERVING makes its pod unready, so probe this node's unready ones too.
    is_grpc = port.grpc_service is not None
    endpoints = [found for found in port.endpoints if found.ready or (is_grpc and found.node == source.node)]
    for step in range(min(len(endpoints), most)):
        endpoint = endpoints[(turn * most + step) % len(endpoints)]
        yield from checks.to_endpoint(index, source, service, port, endpoint)


def _to_called(index: Index, network: Network, by_node: Mapping[str, list[PortKey]], endpoints: int) -> Iterator[Check]:
    for turn, (node, called) in enumerate(sorted(by_node.items())):
        source = Vantage(node, network)
        for ref, key in called if index.answers(source) else ():
            service, port = index.services[ref], index.port(ref, key)
            if port and is_probed(service, port):
                yield from to_service(index, source, service, port, turn, endpoints)


def _between_nodes(index: Index, source: Vantage, ring: Ring) -> Iterator[Check]:
    for peer in ring.peers(source.node):
        yield from checks.to_agent(index, source, Vantage(peer, source.network))
        if source.network is Network.HOST or not index.answers(Vantage(source.node, Network.HOST)):
            yield from checks.to_kubelet(index, source, peer)


def to_target(index: Index, url: str, sources: Iterable[Vantage]) -> Iterator[Check]:
    """Probe a URL from the sources that can resolve it: hosts for loopback, pods for cluster names, else both."""
    probe = parse_url(url, TARGET_TIMEOUT)
    name = probe.host or probe.subject
    if addresses.is_loopback(name):
        networks = [Network.HOST]
    elif index.service_named(name) or ".svc." in f"{name}." or name.rstrip(".").endswith(index.cluster_domain):
        networks = [Network.POD]
    else:
        networks = list(NODE_NETWORKS)
    service = index.service_named(probe.host)
    port = index.port(service.ref, f"{probe.port}/TCP") if service else None
    meshed = bool(port and any(map(index.is_meshed, port.endpoints)))
    able = (source for source in sources if source.network in networks)
    return (Check(source, Role.TARGET, probe, url=url, meshed=meshed) for source in able)


def _to_gateways(index: Index, targets: tuple[str, ...]) -> Iterator[Check]:
    """Probe each virtual kubelet's gateway, from that kubelet's own node: the gateway may admit no other."""
    named = {parse_url(url).address for url in targets}
    for gateway in (node.gateway for node in index.nodes.values() if node.gateway and node.gateway.url):
        probe = replace(parse_url(gateway.url, TARGET_TIMEOUT), verify=False, found=True)
        pod = index.pods.get(gateway.client)
        if probe.address not in named and pod:
            sources = [source for source in index.sources if source.node == pod.node] or index.sources[:2]
            hosts_too = not index.service_named(probe.host, pod.namespace)
            for source in sources:
                if hosts_too or source.network is Network.POD:
                    yield Check(source, Role.TARGET, probe, url=gateway.url)


def _tries(index: Index, check: Check) -> int:
    if check.role is Role.ECHO:
        return 2
    if check.role is not Role.CLUSTER_IP:
        return 1
    backends = index.backends_of(check)
    return TRIES_PER_BALANCED_IP if len(backends) > 1 else 1
