"""Nodes whose connection table is full."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, found
from netprobe.localise.search import explained
from netprobe.model.facts import Facts
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network
from netprobe.routes.components import Part

COUNTERS = "sysctl net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max; sudo conntrack -S"


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.CONNTRACK)):
        return
    nodes, routes = sorted(fault.component.node for fault in faults), explained(faults)
    place = case.place(nodes)
    yield Draft(
        cause=Cause.CONNTRACK_FULL,
        key=place.key,
        where=place.where,
        summary=f"The connection table is at its limit on {place.text}, so the kernel drops new connections at random.",
        faults=faults,
        evidence=[found(*(_counters(case, node) for node in nodes[:3])), Fails(routes, nodes, most=3)],
        ruled_out=["a dead host, since its own agent read this"],
        next=[case.commands.on_node(nodes[0], COUNTERS)],
        effects=effects(breaks=calls_of(routes), disturbs=nodes),
    )


def _counters(case: Case, node: str) -> str:
    count, limit = (case.index.facts(node, Network.HOST) or Facts()).conntrack
    return f"net.netfilter.nf_conntrack_count={count} and nf_conntrack_max={limit} on {node}"


CAUSES = [
    Definition(
        cause=Cause.CONNTRACK_FULL,
        means="The node's connection table is at its limit",
        detect=detect,
        hits_any_connection=True,
    )
]
