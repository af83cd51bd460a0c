"""Endpoints that are dead or hung, although their neighbours answer."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.failing_calls import failing_calls
from netprobe.diagnose.failing_endpoints import failing_endpoints
from netprobe.diagnose.wording import service_name
from netprobe.model.report import Cause
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    for endpoints in failing_endpoints(case, Cause.ENDPOINT_UNREACHABLE):
        unreachable = f"can't be reached on port {endpoints.check.probe.port}"
        if all(failure.connected for route in endpoints.direct for failure in route.failures):
            how = f"{endpoints.verb('accept')} connections and then {endpoints.verb('give')} no answer"
        elif endpoints.from_own_host:
            how = f"{unreachable} from any pod ({endpoints.outcome})"
            how += ", although its own host reaches it: suspect that node's firewall"
        else:
            how = f"{unreachable} from anywhere ({endpoints.outcome})"
        summary = f"The endpoint {endpoints.subject}, of {service_name(endpoints.check.service)}, {how}."
        yield endpoints.draft(where=endpoints.where, summary=summary)
    yield from failing_calls(case, Cause.ENDPOINT_UNREACHABLE)
    yield from failing_calls(case, Cause.POLICY_DENIED)


CAUSES = [
    Definition(
        cause=Cause.ENDPOINT_UNREACHABLE,
        means="One endpoint or target is dead from everywhere",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        parts=(Part.ENDPOINT, Part.TARGET),
    )
]
