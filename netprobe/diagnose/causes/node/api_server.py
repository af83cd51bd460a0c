"""Nodes, or their pods, that can't reach the API server at its own address."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL_RULES
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, Works
from netprobe.diagnose.failing_endpoints import failing_endpoints
from netprobe.diagnose.packet_traces import trace_packets
from netprobe.diagnose.wording import given, listed, programs_on, verb
from netprobe.localise.search import Fault, explained
from netprobe.model import refs
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role, Vantage
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    if faults := case.faults_of(Part.API_PATH):
        yield _draft(case, faults)
    for endpoints in failing_endpoints(case, Cause.APISERVER_UNREACHABLE):
        yield _draft(case, endpoints.faults)


def _draft(case: Case, faults: list[Fault]) -> Draft:
    routes = explained(faults)
    direct = [route for route in routes if route.check.role is Role.ENDPOINT]
    nodes, first = {route.check.source.node for route in direct}, direct[0].check
    place, host = case.place(nodes), shlex.quote(first.probe.host)
    passing = [route for route in case.passing(Role.ENDPOINT) if route.check.service == refs.API_SERVICE]
    hosts_reach_it = any(route.check.source in {Vantage(node, Network.HOST) for node in nodes} for route in passing)
    only_pods_fail = all(route.check.source.network is Network.POD for route in direct)
    although = ", although their hosts reach it" if hosts_reach_it and only_pods_fail else ""
    search = f"ip route get {host}; {FIREWALL_RULES} | grep -iF -e {host} -e {first.probe.port} -e masquerade"
    return Draft(
        cause=Cause.APISERVER_UNREACHABLE,
        key=place.key,
        where=place.where,
        summary=f"{programs_on(place.text, direct)} {verb(direct)} the API server's own address "
        f"{listed(route.check.probe.address for route in direct)}{although}.",
        faults=faults,
        evidence=[Fails(routes), trace_packets(case, routes).facts, Works(passing)],
        ruled_out=[
            "the Service proxy, since the endpoint fails by its own address",
            *given(passing, "the API server itself, which answers others"),
            *given(case.passing(Role.POD_AGENT, network=Network.POD, touching=nodes), "the overlay"),
        ],
        next=[case.commands.on_node(first.source.node, search)],
        effects=effects(breaks=calls_of(routes)),
    )


CAUSES = [
    Definition(
        cause=Cause.APISERVER_UNREACHABLE,
        means="Nodes or their pods can't reach the API server's own endpoints",
        detect=detect,
        parts=(Part.API_PATH,),
        is_expected_in_maintenance=True,
    )
]
