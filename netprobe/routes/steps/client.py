"""The step that the client's own connections show."""

from dataclasses import replace

from netprobe.model.question import StepKind, StepResult
from netprobe.model.report import Basis
from netprobe.routes.clients import is_failing, is_in_doubt
from netprobe.routes.route import Because, Step
from netprobe.routes.steps.evidence import CallEvidence, led_by

CARRYING = (StepKind.CLUSTER_IP, StepKind.ENDPOINT)
# A new connection of the client's own shows that its resolver and the policies let it through.
SETTLED_BY_SUCCESS = (StepKind.NAME, StepKind.EGRESS_POLICY, StepKind.INGRESS_POLICY)


def with_clients_own(steps: list[Step], evidence: CallEvidence) -> list[Step]:
    routes = evidence.of_client
    if failing := [route for route in routes if is_failing(route) and not route.excuse]:
        blamed = (evidence.blame.probes.get(route.check) for route in failing)
        findings = {finding.id: finding for finding in blamed if finding}
        step = Step(StepKind.CONNECTION, StepResult.FAILED, Because.CLIENT_FAILS, Basis.OBSERVED)
        is_intermittent = bool(findings) and evidence.blame.degrading.issuperset(findings)
        step.probes, step.findings = led_by(failing[0], routes), tuple(findings.values())
        return [*steps, replace(step, is_intermittent=is_intermittent)]
    if doubtful := [route for route in routes if is_in_doubt(route) or is_failing(route)]:
        probes = led_by(doubtful[0], routes)
        return [*steps, Step(StepKind.CONNECTION, StepResult.UNKNOWN, Because.CLIENT_FALTERS, probes=probes)]
    # A mesh's proxy accepts any connection.
    routes = [route for route in routes if not route.check.meshed or route.reached_application]
    # A success may be some seconds old, so it outweighs no failure.
    if not routes or any(step.failed for step in steps):
        return steps
    own = Step(StepKind.CONNECTION, StepResult.OK, Because.CLIENT_CONNECTS, Basis.OBSERVED, probes=tuple(routes))
    kept = []
    for step in steps:
        # Of a server in a namespace that can't be read, the connection is all that will ever be known.
        is_unseen = step.because is Because.NOTHING_TO_EVALUATE and bool(evidence.index.inventory.confined_to)
        if is_unseen or (step.kind in SETTLED_BY_SUCCESS and step.result is not StepResult.OK):
            kept.append(replace(own, kind=step.kind))
        elif step.kind not in CARRYING or step.result is not StepResult.UNTESTED:
            kept.append(step)
    return [*kept, own]
