"""What nodes show of Services that can't be probed, above all over UDP: where flows lead, and what pods listen on."""

from collections.abc import Iterator

from netprobe.model import addresses
from netprobe.model.index import Index
from netprobe.model.inventory import Endpoint
from netprobe.model.snapshot import Network, Snapshot
from netprobe.model.sockets import UdpFlow


def stale_flows(snapshot: Snapshot, index: Index) -> Iterator[tuple[str, UdpFlow]]:
    """The flows, each with its node, that lead to none of their Service's endpoints although it has some."""
    for node, flows in sorted(snapshot.udp_flows.items()):
        facts = index.facts(node, Network.HOST)
        for flow in flows:
            service = index.service_at.get(flow.dialled)
            port = index.port(service.ref, f"{flow.port}/UDP") if service else None
            if not service or not port or port.skip_cluster_ip or port.may_drop_some or service.ref in snapshot.changed:
                continue
            # IPVS keeps its own table, so there an entry that isn't translated says nothing.
            if flow.leads_to == flow.dialled and (flow.is_answered or (facts and facts.proxy_mode == "ipvs")):
                continue
            is_leaving = flow.leads_to in index.pod_at and index.pod_at[flow.leads_to].ending
            backends = index.backends(service.ref, port.key, node, addresses.family(flow.dialled))
            if backends and not is_leaving and all(endpoint.address != flow.leads_to for endpoint in port.endpoints):
                yield node, flow


def listens(snapshot: Snapshot, endpoint: Endpoint, protocol: str) -> bool | None:
    """Whether the endpoint's pod has a socket that others can reach on that port. None if that isn't known."""
    sockets = snapshot.sockets.get(endpoint.pod)
    if not sockets:
        return None
    for listener in sockets.listeners:
        if (listener.port, listener.protocol) == (endpoint.port, protocol) and not addresses.is_loopback(
            listener.address
        ):
            return True
    # A sandboxed runtime keeps its sockets where the host can't see them.
    is_seen = sockets.listeners or sockets.ever.udp_to_closed_port
    return False if is_seen and not sockets.is_cut_short else None
