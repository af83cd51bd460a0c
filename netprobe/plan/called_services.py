"""The Services that each node's own pods call. Its agents probe those, whatever else a sample gives them."""

from collections import defaultdict

from netprobe.model.cluster_dns import DNS_PORT
from netprobe.model.index import Index
from netprobe.model.inventory import Pod
from netprobe.model.snapshot import Network

MOST_PORTS_PER_HOST, MOST_PORTS_PER_POD_AGENT = 16, 100

PortKey = tuple[str, str]
"""A Service, and the key of one of its ports."""


def called_from_hosts(index: Index) -> dict[str, list[PortKey]]:
    """Map each node to the Service ports that its host-network pods call, cluster DNS first.

    A host's way to a ClusterIP differs from its pods', and can fail alone.
    """
    called: dict[str, set[PortKey]] = defaultdict(set)
    for pod in index.inventory.pods:
        if pod.host_network and pod.node and not pod.ending and not pod.skip:
            called[pod.node].update(_called_by(index, pod))
    dns = index.dns.ref if index.dns else ""
    return {
        node: sorted(ports, key=lambda port: (port[0] != dns, port))[:MOST_PORTS_PER_HOST]
        for node, ports in called.items()
        if ports
    }


def called_from_pods(index: Index) -> dict[str, list[PortKey]]:
    """Map each node that has a pod agent to the Service ports that its pods call, those of troubled pods first."""
    nodes = {source.node for source in index.sources if source.network is Network.POD}
    pods = (
        pod for pod in index.inventory.pods if pod.node in nodes and not (pod.host_network or pod.ending or pod.skip)
    )
    dns = index.dns.ref if index.dns else ""
    called: dict[str, dict[PortKey, None]] = defaultdict(dict)
    for pod in sorted(pods, key=lambda pod: (not pod.trouble, pod.ref)):
        # Every agent probes DNS anyway.
        called[pod.node].update((port, None) for port in _called_by(index, pod) if port[0] != dns)
    return {node: list(ports)[:MOST_PORTS_PER_POD_AGENT] for node, ports in called.items()}


def _called_by(index: Index, pod: Pod) -> list[PortKey]:
    called = []
    if index.dns and not pod.own_resolver:
        called += [(index.dns.ref, port.key) for port in index.dns.ports if port.port == DNS_PORT]
    for dependency in index.servers_of.get(pod.workload, ()):
        if service := index.services.get(dependency.server):
            called += [(service.ref, port.key) for port in service.ports if dependency.port in (0, port.port)]
    return called
