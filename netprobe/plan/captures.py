"""Chooses the failing probes whose packets are worth following."""

from netprobe.localise.search import Fault
from netprobe.model.index import Index
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import Check, Network, Role
from netprobe.routes.components import Part
from netprobe.routes.probe_route import ProbeRoute

MOST = 4
IN_ORDER = [Role.KUBELET, Role.POD_AGENT, Role.HOST_AGENT, Role.ENDPOINT]


def worth_capturing(faults: list[Fault], index: Index) -> list[Check]:
    """One for each fault, each kind first. No two share an agent or a destination, which tells their packets apart."""
    kinds = [fault.component.part for fault in faults]
    ranked = sorted(enumerate(faults), key=lambda item: kinds[: item[0]].count(kinds[item[0]]))
    found: list[Check] = []
    for _, fault in ranked:
        routes = fault.explains if fault.loss is None and fault.component.part is not Part.CLOSED_PORT else ()
        free = [
            route.check
            for route in routes
            if _can_be_followed(route, index)
            and not any(
                chosen.source == route.check.source or chosen.probe.address == route.check.probe.address
                for chosen in found
            )
        ]
        free.sort(key=lambda check: (IN_ORDER.index(check.role), check.source.network is not Network.POD, check.source))
        found += free[:1]
    return found[:MOST]


def _can_be_followed(route: ProbeRoute, index: Index) -> bool:
    check = route.check
    # A pod's packets to a host are masqueraded, which may change the port that they are known by.
    rewritten = check.source.network is Network.POD and check.probe.host in index.node_at
    return (
        check.role in IN_ORDER
        and (check.probe.protocol is not Protocol.DNS or check.probe.over_tcp)
        and not rewritten
        and not any(result.connected for result in route.results)
        and check.node != check.source.node
        and index.answers(check.source)
        and index.answers_on(check.node)
    )
