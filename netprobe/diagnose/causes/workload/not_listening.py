"""Ready pods on whose port nothing listens."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.failing_endpoints import failing_endpoints
from netprobe.model import addresses
from netprobe.model.report import Cause

NOTHING_THERE = "nothing listens there, or only on loopback"


def detect(case: Case) -> Iterator[Draft]:
    for pods in failing_endpoints(case, Cause.BACKEND_NOT_LISTENING):
        check = pods.check
        if pods.is_refused:
            same_port = (route.check for route in pods.passing if route.check.probe.port == check.probe.port)
            families = {addresses.family(other.probe.host) for other in same_port if other.pod == check.pod}
            families -= {addresses.family(check.probe.host)}
            why = f"the server listens on IPv{min(families)} only" if families else NOTHING_THERE
            summary = (
                f"{pods.subject} {pods.verb('refuse')} connections on port {check.probe.port}, though Ready: {why}."
            )
        else:
            summary = (
                f"The mesh proxy of {pods.subject} accepts connections on port {check.probe.port}, and can't pass "
                f"them on ({pods.direct[0].failures[0].detail}): {NOTHING_THERE}."
            )
        yield pods.draft(where=[pods.owner], summary=summary)


CAUSES = [
    Definition(
        cause=Cause.BACKEND_NOT_LISTENING,
        means="A ready pod refuses on its own address",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
    )
]
