"""Nodes, or their pods, that can't reach a target outside the cluster which others can."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, Works
from netprobe.diagnose.packet_traces import trace_packets
from netprobe.diagnose.wording import given, receivers, verb
from netprobe.localise.search import explained
from netprobe.model import refs
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.EGRESS)):
        return
    routes = explained(faults)
    to_targets = [route for route in routes if route.check.role is Role.TARGET]
    nodes, urls = {route.check.source.node for route in to_targets}, {route.check.url for route in to_targets}
    place = case.place(nodes)
    passing = [route for route in case.passing(Role.TARGET) if route.check.url in urls]
    only_pods_fail = all(route.check.source.network is Network.POD for route in to_targets)
    hosts_get_through = only_pods_fail and any(route.check.source.node in nodes for route in passing)
    outside = {call.server for call in case.index.inventory.dependencies if refs.kind(call.server) == "url"}
    yield Draft(
        cause=Cause.EGRESS_BROKEN,
        key=place.key,
        where=place.where,
        summary=f"{'Pods' if only_pods_fail else 'Programs'} on {place.text} {verb(to_targets)} "
        f"{receivers(to_targets)}, although {'their hosts' if hosts_get_through else 'other nodes'} get through.",
        faults=faults,
        evidence=[Fails(routes), trace_packets(case, routes).facts, Works(passing)],
        ruled_out=given(passing, "the target itself"),
        next=[case.commands.on_node(min(nodes), f"ip route; {FIREWALL}")],
        effects=effects(breaks=calls_of(routes) | {(server, node) for server in outside for node in nodes}),
    )


CAUSES = [
    Definition(
        cause=Cause.EGRESS_BROKEN,
        means="A target fails from some nodes, or from pods only",
        detect=detect,
        parts=(Part.EGRESS,),
    )
]
