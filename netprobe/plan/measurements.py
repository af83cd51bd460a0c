"""Plans the checks of loss, MTU, NodePorts, webhooks' certificates and edge hubs, their retests, and traceroutes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from netprobe.errors import NetprobeError
from netprobe.model import addresses, refs
from netprobe.model.facts import Facts
from netprobe.model.index import Index
from netprobe.model.inventory import Service, ServicePort
from netprobe.model.probe import Outcome, Phase, Probe, Protocol
from netprobe.model.snapshot import Check, Network, Observation, Role, Vantage
from netprobe.model.url import parse_url
from netprobe.plan.checks import RETESTS
from netprobe.platforms import registry
from netprobe.routes.measurements import TRAINS_FOR_A_RATE
from netprobe.routes.probe_route import tally
from netprobe.routes.results import AMISS, is_amiss

ECHOES, ECHO_TIMEOUT = 10, 1.0
MOST_NODE_PORTS = 10
TRACE_TIMEOUT = 1.5
MOST_TRACES = 8
# A large cluster always loses a few echoes. With more trains amiss than this, comparisons wait for the retest.
FEW_LOSSES = 40


def beside_connect(check: Check, mtu: int) -> Iterator[Check]:
    """Measure loss and MTU on the way to a pod agent."""
    yield echo_beside(check)
    if mtu:
        yield replace(check, role=Role.FULL_SIZE, probe=replace(check.probe, protocol=Protocol.MTU, size=mtu))


def to_hub(index: Index, source: Vantage) -> Iterator[Check]:
    edge = registry.edge_platform(index.nodes[source.node]) if source.network is Network.HOST else None
    if edge and edge.hub_probe:
        yield Check(source, Role.HUB, edge.hub_probe)


def echo_beside(check: Check) -> Check:
    """A train of datagrams to the agent that the check connects to."""
    probe = replace(check.probe, protocol=Protocol.UDP, count=ECHOES, timeout=ECHO_TIMEOUT)
    return replace(check, role=Role.ECHO, probe=probe)


def side_follow_ups(seen: dict[Check, Observation]) -> dict[Check, int]:
    # A request through a controller is sent again only if its error is the controller's own.
    roles = AMISS.keys() - {Role.INGRESS}
    watched = (observation for observation in seen.values() if observation.check.role in roles)
    amiss = [
        observation
        for observation in watched
        if any(is_amiss(observation.check, result) for result in observation.results)
    ]
    tries, lossy_nodes, more = {}, set[str](), _traces(seen)
    for observation in amiss:
        check = observation.check
        if not observation.again:
            # One MTU probe is many packets already.
            tries[check] = 1 if check.role is Role.FULL_SIZE else RETESTS
        if check.role is Role.ECHO and (observation.again or len(amiss) <= FEW_LOSSES):
            lossy_nodes |= {check.source.node, check.node}
        if check.role is Role.HUB:
            more += _to_hubs_servers(observation)
    # Loss is told by comparison, so the paths beside a lossy one are measured as closely.
    for check, observation in seen.items() if lossy_nodes else ():
        is_beside = check.role is Role.ECHO and lossy_nodes & {check.source.node, check.node}
        if is_beside and any(result.ok for result in observation.results):
            tries[check] = TRAINS_FOR_A_RATE - len(observation.again)
    return tries | {check: 1 for check in more if check not in seen}


def mtu_of(index: Index, node: str) -> int:
    facts = index.facts(node, Network.POD) or Facts()
    outward = {route.interface for route in facts.routes if route.network.endswith("/0")}
    return min((interface.mtu for interface in facts.interfaces if interface.name in outward), default=0)


def node_ports(index: Index) -> list[tuple[Service, ServicePort]]:
    """Choose the ports whose NodePort is probed on every node."""
    ports = [
        (service, port)
        for service in index.services.values()
        for port in service.ports
        if port.node_port and port.protocol == "TCP" and any(endpoint.ready for endpoint in port.endpoints)
        if not (service.skip or port.skip or port.skip_cluster_ip)
    ]
    fronts = {ref for rule in index.inventory.ingress_rules for ref in rule.controller.services}
    ports.sort(key=lambda pair: (pair[0].ref not in fronts, pair[0].ref not in index.clients_of, pair[0].ref))
    return ports[:MOST_NODE_PORTS]


def to_node_ports(to_kubelet: Check, ports: list[tuple[Service, ServicePort]]) -> Iterator[Check]:
    host = to_kubelet.probe.host
    for service, port in ports:
        if addresses.family(host) in map(addresses.family, service.cluster_ips):
            probe = Probe(Protocol.TCP, host, port.node_port)
            yield Check(to_kubelet.source, Role.NODE_PORT, probe, to_kubelet.node, service.ref, port.key)


def of_certificates(index: Index, main: Iterable[Check]) -> Iterator[Check]:
    """Fetch the certificate of each endpoint that the API server calls."""
    called = {(edge.server, f"{edge.port}/TCP") for edge in index.servers_of.get(refs.API_SERVICE, ())}
    ours = (check for check in main if check.role is Role.ENDPOINT and (check.service, check.service_port) in called)
    nearest = {check.probe.address: check for check in sorted(ours, key=lambda check: check.source.node == check.node)}
    for check in nearest.values():
        service = index.services[check.service]
        port = index.port(check.service, check.service_port)
        # With no caBundle, the API server uses its own host's roots, which aren't known. So nothing is fetched.
        for bundle in port.ca_bundles if port else ():
            probe = Probe(
                Protocol.TLS,
                check.probe.host,
                check.probe.port,
                tls=True,
                verify=False,
                fetch_chain=True,
                ca=bundle,
                server_name=f"{service.name}.{service.namespace}.svc",
            )
            yield replace(check, role=Role.CERTIFICATE, probe=probe)


def _to_hubs_servers(observation: Observation) -> Iterator[Check]:
    for answer in observation.results[-1].answers:
        try:
            probe = parse_url(f"tls://{answer.partition(' ')[0]}")
        except NetprobeError:
            continue
        yield replace(observation.check, probe=Probe(Protocol.TCP, probe.host, probe.port, found=True))


def _traces(seen: dict[Check, Observation]) -> list[Check]:
    """To what lies beyond the nodes, where no agent can say how far a packet came."""
    found: dict[tuple[Vantage, str], Check] = {}
    for check, observation in seen.items():
        if not (check.role is Role.TARGET or (check.service == refs.API_SERVICE and check.role is Role.ENDPOINT)):
            continue
        over_tcp = check.probe.protocol in (Protocol.TCP, Protocol.TLS, Protocol.HTTP, Protocol.GRPC)
        failures = tally(observation).failures if over_tcp and check.source.network is not Network.EDGE else ()
        lost = (r for r in failures if r.phase is Phase.CONNECT and r.outcome in (Outcome.TIMEOUT, Outcome.NO_ROUTE))
        if address := next((result.address for result in lost), ""):
            probe = Probe(Protocol.TRACE, address, check.probe.port, timeout=TRACE_TIMEOUT)
            found[check.source, probe.address] = replace(check, role=Role.TRACE, probe=probe)
    return [found[key] for key in sorted(found, key=lambda key: (key[0].network is Network.HOST, key))][:MOST_TRACES]
