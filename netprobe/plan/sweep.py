"""The first round: every path once, or a bounded share of them on a large cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import Service, ServicePort
from netprobe.model.messages import Order
from netprobe.model.network_policy import Selector
from netprobe.model.snapshot import NODE_NETWORKS, Check, Network, Role, Vantage
from netprobe.model.url import parse_url
from netprobe.plan import checks
from netprobe.plan.measurements import side_checks
from netprobe.plan.node_ring import Ring
from netprobe.plan.service_sampling import ENDPOINTS_PER_PORT, Shares

DNS_REPLICAS = 2
# A ClusterIP picks a backend at random, so a single try would often miss one stale rule.
TRIES_PER_BALANCED_IP = 4
# An outside server may be far away, and its name has to be looked up too.
TARGET_TIMEOUT = 4.0


def sweep(index: Index, targets: tuple[str, ...], origins: Mapping[str, Selector] | None = None) -> dict[Check, Order]:
    """`origins` holds, by URL, the nodes that a target is probed from, if not all."""
    ring = Ring(index)
    pod_sources = [source for source in index.sources if source.network is Network.POD]
    found = [check for one in index.sources for check in _between_nodes(index, one, ring)]
    found += [check for source in pod_sources for check in checks.to_resolver(index, source)]
    ports = [
        (service, port) for service in index.services.values() for port in service.ports if is_probed(service, port)
    ]
    shares = Shares(pod_sources, len(ports))
    for service, port in ports:
        if service.ref == refs.API_SERVICE:
            sources, most = index.sources, ENDPOINTS_PER_PORT
        elif service.is_dns:
            sources, most = pod_sources, ENDPOINTS_PER_PORT if ring.is_full_mesh else DNS_REPLICAS
        else:
            sources, most = shares.of(f"{service.ref}:{port.key}"), shares.endpoints
        for turn, source in enumerate(sources):
            found += to_service(index, source, service, port, turn, most)
    for url in targets:
        nodes = (origins or {}).get(url, Selector())
        found += to_target(index, url, (one for one in index.sources if nodes.matches(index.labels_of(one.node))))
    found += [*_to_gateways(index, targets), *side_checks(index, found)]
    return {check: Order(check.probe, _tries(index, check), spacing=0.02) for check in found}


def from_edge_hosts(index: Index, targets: dict[str, tuple[str, ...]]) -> dict[Check, Order]:
    """`targets` holds each edge host's own, by its name."""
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
    """Each turn takes the next few endpoints, so that the agents between them cover a large Service."""
    yield from checks.to_cluster_ips(index, source, service, port)
    # A gRPC server that says it isn't serving makes its own pod unready, and that is what is worth hearing.
    endpoints = [
        one for one in port.endpoints if one.ready or (port.grpc_service is not None and one.node == source.node)
    ]
    for step in range(min(len(endpoints), most)):
        endpoint = endpoints[(turn * most + step) % len(endpoints)]
        yield from checks.to_endpoint(index, source, service, port, endpoint)


def _between_nodes(index: Index, source: Vantage, ring: Ring) -> Iterator[Check]:
    for peer in ring.peers(source.node):
        yield from checks.to_agent(index, source, Vantage(peer, source.network))
        if source.network is Network.HOST or not index.answers(Vantage(source.node, Network.HOST)):
            yield from checks.to_kubelet(index, source, peer)


def to_target(index: Index, url: str, sources: Iterable[Vantage]) -> Iterator[Check]:
    """From those of the sources to which the URL means anything."""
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
    return (Check(one, Role.TARGET, probe, url=url, meshed=meshed) for one in sources if one.network in networks)


def _to_gateways(index: Index, targets: tuple[str, ...]) -> Iterator[Check]:
    """Only from the virtual kubelet's own node, since a gateway may well admit no other."""
    named = {parse_url(url).address for url in targets}
    for gateway in (node.gateway for node in index.nodes.values() if node.gateway and node.gateway.url):
        probe, pod = (
            replace(parse_url(gateway.url, TARGET_TIMEOUT), verify=False, found=True),
            index.pods.get(gateway.client),
        )
        if probe.address not in named and pod:
            sources = [one for one in index.sources if one.node == pod.node] or index.sources[:2]
            hosts_too = not index.service_named(probe.host, pod.namespace)
            yield from (
                Check(one, Role.TARGET, probe, url=gateway.url)
                for one in sources
                if hosts_too or one.network is Network.POD
            )


def _tries(index: Index, check: Check) -> int:
    if check.role is Role.ECHO:
        return 2
    if check.role is not Role.CLUSTER_IP:
        return 1
    backends = index.backends(check.service, check.service_port, check.source.node, addresses.family(check.probe.host))
    return TRIES_PER_BALANCED_IP if len(backends) > 1 else 1
