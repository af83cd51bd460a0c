"""Failures that repeat, and that no one component accounts for. They are shown as they are, with no guess."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.evidence import Fails
from netprobe.localise.search import explained
from netprobe.model.inventory import Gap
from netprobe.model.report import Cause
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.UNKNOWN)):
        return
    routes = explained(faults)
    place = case.place(route.check.source.node for route in routes)
    yield Draft(
        cause=Cause.UNEXPLAINED,
        key=place.key,
        where=place.where,
        summary=f"Some probes from {place.text} fail every time, yet each thing that they depend on works for others.",
        faults=faults,
        evidence=[Fails(routes)],
        next=[case.commands.on_node(routes[0].check.source.node, f"ip route; {FIREWALL}")],
    )


def gaps(case: Case, _: set[str]) -> Iterator[Gap]:
    for route in case.localised.unexplained:
        if not route.always_fails:
            yield Gap(route.check.source.ref, "some of its probes failed, too seldom to place a fault")


CAUSES = [
    Definition(
        cause=Cause.UNEXPLAINED,
        means="Some probes fail every time, though all that they depend on works for others",
        severity=SeverityRule.WARNING,
        detect=detect,
        gaps=gaps,
    )
]
