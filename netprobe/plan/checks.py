"""The kinds of check, and how each is addressed."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import addresses, refs
from netprobe.model.cluster_dns import DNS_PORT
from netprobe.model.index import Index
from netprobe.model.inventory import Endpoint, Service, ServicePort
from netprobe.model.probe import Probe, Protocol
from netprobe.model.snapshot import Check, Network, Role, Vantage

# Long enough for a proxy to find that nothing listens, and hang up.
LISTEN_SECONDS = 0.3
# How often a failed probe is sent again, and each one that it is compared with.
RETESTS = 3


def families(index: Index, source: Vantage) -> set[int]:
    """The IP versions that an agent can send from."""
    return {addresses.family(address) for address in index.agents[source].addresses}


def to_agent(index: Index, source: Vantage, peer: Vantage) -> Iterator[Check]:
    agent = index.agents.get(peer)
    role = Role.POD_AGENT if peer.network is Network.POD else Role.HOST_AGENT
    for address in agent.addresses if agent and agent.echo_port else ():
        if agent and addresses.family(address) in families(index, source):
            yield Check(source, role, Probe(Protocol.TCP, address, agent.echo_port), node=peer.node)


def to_kubelet(index: Index, source: Vantage, name: str) -> Iterator[Check]:
    node = index.nodes[name]
    for address in node.addresses[:1]:
        if addresses.family(address) in families(index, source):
            # A handshake tells a hung kubelet from a live one, and a bare connect would be logged there as an error.
            yield Check(source, Role.KUBELET, Probe(Protocol.TLS, address, node.kubelet_port, verify=False), name)


def to_gateway(index: Index, source: Vantage, name: str, family: int) -> Iterator[Check]:
    """Probe a node's pod gateway. This crosses the tunnel, but needs no forwarding on the far node."""
    if gateway := index.gateway(name, family):
        yield Check(source, Role.GATEWAY, Probe(Protocol.TCP, gateway, index.nodes[name].kubelet_port), node=name)


def to_cluster_ips(index: Index, source: Vantage, service: Service, port: ServicePort) -> Iterator[Check]:
    for address in () if port.skip_cluster_ip else service.cluster_ips:
        family = addresses.family(address)
        backends = index.backends(service.ref, port.key, source.node, family)
        if backends and family in families(index, source):
            meshed = any(map(index.is_meshed, backends))
            probe = probe_of(index, service, port, address, port.port, meshed)
            yield Check(source, Role.CLUSTER_IP, probe, service=service.ref, service_port=port.key, meshed=meshed)


def to_endpoint(
    index: Index, source: Vantage, service: Service, port: ServicePort, endpoint: Endpoint
) -> Iterator[Check]:
    if addresses.family(endpoint.address) in families(index, source):
        meshed = index.is_meshed(endpoint)
        probe = probe_of(index, service, port, endpoint.address, endpoint.port, meshed)
        yield Check(source, Role.ENDPOINT, probe, endpoint.node, service.ref, port.key, pod=endpoint.pod, meshed=meshed)


def to_resolver(index: Index, source: Vantage) -> Iterator[Check]:
    """Probe the pod's resolver over UDP and TCP, unless probes of the cluster's DNS Service already cover it."""
    facts = index.facts(source.node, source.network)
    dns = index.dns
    # A DNS Service whose endpoints are outside the cluster isn't probed as a Service.
    # Nor is one with no endpoints, and a cloud may answer at its address all the same.
    is_covered = dns and (
        dns.skip or any(port.port == DNS_PORT and not port.skip and port.endpoints for port in dns.ports)
    )
    for server in facts.resolvers[:1] if facts else ():
        if not (dns and is_covered and server in dns.cluster_ips):
            check = Check(source, Role.RESOLVER, _query(index, server, DNS_PORT, over_tcp=False), node=source.node)
            yield check
            yield replace(check, probe=replace(check.probe, over_tcp=True))


def probe_of(index: Index, service: Service, port: ServicePort, host: str, number: int, meshed: bool) -> Probe:
    if service.ref == refs.API_SERVICE:
        # No credentials are sent, so there is nothing to verify the certificate for. Any status is an answer.
        return Probe(Protocol.HTTP, host, number, "/livez/ping", tls=True, verify=False)
    if service.is_dns and port.port == DNS_PORT:
        return _query(index, host, number, over_tcp=port.protocol == "TCP")
    if port.grpc_service is not None:
        return Probe(Protocol.GRPC, host, number, port.grpc_service, verify=False)
    # A mesh's proxy accepts every connection, so only an answer shows that anything is behind it.
    if port.http_path is not None and (meshed or service.asked):
        return Probe(Protocol.HTTP, host, number, port.http_path)
    return Probe(Protocol.TCP, host, number, listen=LISTEN_SECONDS if meshed else 0)


def _query(index: Index, server: str, port: int, over_tcp: bool) -> Probe:
    """Asks for the API server's name, which every cluster has and no upstream server is needed for."""
    api = index.services.get(refs.API_SERVICE)
    record = "AAAA" if addresses.family(api.cluster_ips[0] if api and api.cluster_ips else server) == 6 else "A"
    return Probe(Protocol.DNS, server, port, f"kubernetes.default.svc.{index.cluster_domain}", record, over_tcp)
