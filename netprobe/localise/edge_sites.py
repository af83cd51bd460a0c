"""Sets aside the failures between edge sites and the cloud. Most sites dial out, and can't be dialled.

A way between two sites is judged only if some probe does get through it.
"""

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.snapshot import Check, Role
from netprobe.platforms import registry
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.segments import nodes_on

DIRECT = (Role.POD_AGENT, Role.HOST_AGENT, Role.KUBELET, Role.GATEWAY, Role.ENDPOINT)
CLOUD = ""


def closed_by_design(routes: list[ProbeRoute], index: Index) -> list[ProbeRoute]:
    if not any(node.site for node in index.nodes.values()):
        return []

    def site(name: str) -> str:
        return index.nodes[name].site if name in index.nodes else CLOUD

    def way(check: Check, node: str) -> tuple[str, str, str, str]:
        return site(check.source.node), site(node), check.source.network, _kind(check, index)

    passable = {way(route.check, route.check.node) for route in routes if route.passes and route.check.role in DIRECT}

    def is_closed(route: ProbeRoute) -> bool:
        check = route.check
        if check.role in DIRECT:
            ends = {check.node}
        elif check.role is not Role.TARGET and _has_no_proxy(check, index):
            return True
        else:
            ends = {CLOUD} if check.service == refs.API_SERVICE else nodes_on(route, index)
        return any(site(end) != site(check.source.node) and way(check, end) not in passable for end in ends)

    return [route for route in routes if route.failures and is_closed(route)]


def _kind(check: Check, index: Index) -> str:
    if check.service == refs.API_SERVICE:
        return "the API server"
    return "a host" if check.probe.host in index.node_at else "a pod"


def _has_no_proxy(check: Check, index: Index) -> bool:
    node = index.nodes.get(check.source.node)
    edge = registry.edge_platform(node) if node else None
    return edge is not None and not edge.has_service_proxy
