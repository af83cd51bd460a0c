"""Places a fault by the probes that `--attach` sent from inside the clients, where no agent could run.

Only the calls' own paths are probed, so such a finding is coarser than a survey's, and names its alternatives.
"""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import ANYWHERE, Draft, calls_of, effects
from netprobe.diagnose.evidence import Facts, worked
from netprobe.diagnose.wording import commonest, listed, service_name
from netprobe.localise.search import Fault
from netprobe.model import refs
from netprobe.model.probe import Outcome
from netprobe.model.question import StepKind
from netprobe.model.report import Cause
from netprobe.model.snapshot import Role
from netprobe.routes.blame import Stop
from netprobe.routes.clients import calls_itself, is_failing
from netprobe.routes.components import Component, Part
from netprobe.routes.probe_route import ProbeRoute


def detect(case: Case) -> Iterator[Draft]:
    if not case.index.inventory.confined_to:
        return
    probed = [route for route in case.clients_own.probed if not route.excuse and not route.blocked_by]
    direct = [route for route in probed if route.check.role is Role.ENDPOINT]
    passing = [route for route in direct if not route.failures]
    reached = {route.check.probe.address for route in passing}
    failing = list(filter(is_failing, direct))
    if on_the_way := [route for route in failing if route.check.probe.address in reached]:
        yield _between_nodes(case, on_the_way, passing)
    closed = defaultdict(list)
    for route in failing:
        if route.check.probe.address not in reached and route.outcome is Outcome.REFUSED:
            closed[route.check.service].append(route)
    yield from (_refused_everywhere(case, routes) for routes in closed.values())
    troubled = {_call(route) for route in direct if route.failures}
    only_by_cluster_ip = [
        route
        for route in probed
        if route.check.role is Role.CLUSTER_IP and is_failing(route) and not calls_itself(route, case.index)
        if _call(route) in set(map(_call, passing)) - troubled
    ]
    if only_by_cluster_ip:
        yield _cluster_ip(case, only_by_cluster_ip, passing)


def _between_nodes(case: Case, routes: list[ProbeRoute], passing: list[ProbeRoute]) -> Draft:
    starts, ends = {route.check.source.node for route in routes}, {route.check.node for route in routes}
    ports = {route.check.probe.port for route in routes}
    links = {(route.check.source.node, route.check.node) for route in routes}
    failing = {route.check.probe.address for route in routes}
    same_link = [route for route in passing if (route.check.source.node, route.check.node) in links]
    same_end = [route for route in passing if route.check.probe.address in failing]
    causes = [Cause.PORT_FILTERED, Cause.OVERLAY_BROKEN]
    if len(ports) > 1 and not same_link:
        causes.reverse()
    draft = _draft(case, causes[0], routes, StepKind.NETWORK)
    place = case.place(starts | ends, by_label=False)
    draft.key, draft.where = ",".join(place.where), [*place.where, *draft.where]
    draft.summary = (
        f"Clients on {listed(starts)} can't connect to port {listed(map(str, ports))} of the pods of "
        f"{_services(routes)} on {listed(ends)} ({commonest(routes)}), although others can, and the policies that you "
        "can read allow it. Suspect the nodes' firewalls or routes."
    )
    draft.evidence = [_works([*same_end[:1], *same_link[:1]])]
    draft.alternatives = [causes[1], Cause.POD_NETWORK_BROKEN]
    return draft


def _refused_everywhere(case: Case, routes: list[ProbeRoute]) -> Draft:
    first = routes[0].check
    draft = _draft(case, Cause.BACKEND_NOT_LISTENING, routes, StepKind.ENDPOINT)
    pods = listed((refs.split(route.check.pod)[1] or route.check.probe.host for route in routes), 2)
    draft.summary = f"{_services(routes)} sends its calls to port {first.probe.port} of {pods}, where they are refused."
    draft.alternatives = [Cause.SERVICE_PORT_MISMATCH, Cause.PORT_FILTERED]
    draft.next = [case.commands.about("describe", first.service)]
    draft.next += [case.commands.logs(first.pod)] if first.pod else []
    return draft


def _cluster_ip(case: Case, routes: list[ProbeRoute], passing: list[ProbeRoute]) -> Draft:
    draft = _draft(case, Cause.SERVICE_PROXY_BROKEN, routes, StepKind.CLUSTER_IP)
    nodes, calls = {route.check.source.node for route in routes}, set(map(_call, routes))
    place = case.place(nodes, by_label=False)
    draft.key, draft.where = ",".join(place.where), [*place.where, *draft.where]
    draft.summary = (
        f"Clients on {listed(nodes)} can't connect to the ClusterIP of {_services(routes)} ({commonest(routes)}), "
        "although they reach the pods behind it."
    )
    draft.evidence = [_works([route for route in passing if _call(route) in calls][:2])]
    return draft


def _draft(case: Case, cause: Cause, routes: list[ProbeRoute], step: StepKind) -> Draft:
    """Start a draft with what all of these share. The clients' own failing calls fold under it."""
    calls = dict.fromkeys(case.clients_own.call_of[route] for route in routes)
    faults = [
        Fault(Component(Part.CALL, route.check.source.node, route.check.client), explains=(route,), victims=(route,))
        for route in routes
    ]
    return Draft(
        cause=cause,
        where=sorted({route.check.service for route in routes}),
        summary="",
        faults=faults,
        next=[case.commands.survey_by_administrator()],
        stopped_calls=[Stop(client, server, step, port) for client, server, port in calls],
        effects=effects(breaks=calls_of(routes)),
        follows_from=[effects(breaks=[(route.check.service, ANYWHERE)]) for route in routes],
    )


def _works(routes: list[ProbeRoute]) -> Facts:
    lines = []
    for route in routes:
        check = route.check
        sender = f"{refs.split(check.client)[1]} on {check.source.node}"
        lines.append(f"{sender} -> {check.probe.address} on {check.node}: {route.passes}/{route.attempts}")
    return worked(*lines)


def _services(routes: list[ProbeRoute]) -> str:
    return listed((service_name(route.check.service) for route in routes), 3)


def _call(route: ProbeRoute) -> tuple[str, str, str]:
    return route.check.client, route.check.service, route.check.service_port


DETECTORS = [detect]
