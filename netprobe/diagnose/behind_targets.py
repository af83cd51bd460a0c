"""Follows a target that the cluster serves, or any other server, to the calls that its answer depends on."""

from netprobe.diagnose.draft import ANYWHERE, Effects, effects
from netprobe.model.index import Index
from netprobe.model.inventory import Pod, Service
from netprobe.model.probe import Probe


def failures_behind(index: Index, probe: Probe) -> Effects:
    """List the effects of other findings, any one of which would make the target's server answer with an error."""
    return failures_behind_pods(index, _serving_pods(index, probe))


def failures_behind_pods(index: Index, serving: list[Pod]) -> Effects:
    waiting, visited = list(serving), set[str]()
    servers_seen: set[str] = set()
    broken: set[tuple[str, str]] = set()
    stopped: set[tuple[str, str]] = set()
    while waiting:
        pod = waiting.pop()
        if pod.ref in visited or pod.ending:
            continue
        visited.add(pod.ref)
        servers = {call.server for call in index.servers_of.get(pod.workload, ())}
        for server in servers - servers_seen:
            service = index.services.get(server)
            waiting += index.selected(service) if service else index.pods_of.get(server, ())
        servers_seen |= servers
        # A call that is known only from its sockets has an address, but most likely began as a name.
        if servers and index.dns and not pod.own_resolver:
            servers.add(index.dns.ref)
        broken.update((server, node) for server in servers for node in (pod.node, ANYWHERE))
        stopped.update((pod.workload, server) for server in servers)
    return effects(breaks=broken, stops=stopped, troubles=visited)


def _serving_pods(index: Index, probe: Probe) -> list[Pod]:
    if service := index.service_named(probe.host) or _on_node_port(index, probe):
        return list(index.selected(service))
    pod = index.pod_at.get(probe.host)
    return [pod] if pod else []


def _on_node_port(index: Index, probe: Probe) -> Service | None:
    if probe.host not in index.node_at:
        return None
    for service in index.services.values():
        if any(port.node_port == probe.port for port in service.ports):
            return service
    return None
