"""The steps at which a network policy or a mesh decides, for the client's own labels and identity."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import addresses, refs
from netprobe.model.flow import Answer, Stage
from netprobe.model.inventory import Source, SourceKind
from netprobe.model.probe import host_port
from netprobe.model.question import StepKind, StepResult
from netprobe.model.report import Basis
from netprobe.policy.flows import Judged
from netprobe.routes.enforcement import Policies
from netprobe.routes.route import Because, Step
from netprobe.routes.steps.evidence import CallEvidence

STEP_OF_STAGE = {
    Stage.EGRESS: StepKind.EGRESS_POLICY,
    Stage.INGRESS: StepKind.INGRESS_POLICY,
    Stage.MESH: StepKind.MESH,
}


def evaluate(evidence: CallEvidence, policies: Policies) -> list[Judged]:
    """What the policies make of the call."""
    dependency = evidence.call.dependency
    if not dependency or not policies.exist:
        return []
    dependencies = [dependency]
    if not evidence.service and evidence.as_dialled:
        # A policy knows only addresses, and the probes have looked the name up.
        resolved = {result.address for probe in evidence.as_dialled for result in probe.results}
        probed = replace(dependency, seen_in=Source(SourceKind.QUESTION))
        servers = [refs.url(host_port(host, dependency.port)) for host in sorted(resolved) if addresses.parse(host)]
        dependencies = [replace(probed, server=server) for server in servers] or [probed]
    return [judged for judged in map(policies.on, dependencies) if judged]


def policy_steps(evidence: CallEvidence, policies: Policies, evaluated: list[Judged]) -> Iterator[Step]:
    # With no dependency, a node's call is its agent's own, whose probes meet the policies themselves.
    if evidence.call.is_from_node and not evidence.call.dependency:
        return
    for stage, kind in STEP_OF_STAGE.items():
        if not policies.exist:
            yield Step(kind, StepResult.OK, Because.NO_POLICY, Basis.API)
            continue
        step = _by_rulings(policies, evaluated, stage)
        if step.leaves_doubt and _settles_the_doubt(evidence, stage):
            step = replace(step, result=StepResult.OK, because=Because.LET_THROUGH, basis=Basis.OBSERVED)
        yield step


def dns_denial(policies: Policies, lookups: Judged | None) -> Step | None:
    """The name step of a client whose queries to the cluster's DNS are denied."""
    steps = (_by_rulings(policies, [lookups], stage) for stage in Stage) if lookups and lookups.denied else ()
    return next((replace(step, kind=StepKind.NAME) for step in steps if step.failed), None)


def _by_rulings(policies: Policies, evaluated: list[Judged], stage: Stage) -> Step:
    kind, rulings = STEP_OF_STAGE[stage], []
    for judged in evaluated:
        for flow, judgement in judged.flows:
            rulings.append(judgement.rulings[stage])
            if policies.denies(judged.dependency, flow, judgement, stage):
                return Step(kind, StepResult.FAILED, Because.RULING, Basis.PREDICTED, ruling=rulings[-1])
    if not rulings:
        return Step(kind, StepResult.UNTESTED, Because.NOTHING_TO_EVALUATE)
    if doubt := next((ruling for ruling in rulings if ruling.answer is Answer.UNKNOWN), None):
        return Step(kind, StepResult.UNKNOWN, Because.RULING, Basis.PREDICTED, ruling=doubt)
    if contradicted := next((ruling for ruling in rulings if ruling.denies), None):
        return Step(kind, StepResult.OK, Because.NOT_ENFORCED, Basis.OBSERVED, ruling=contradicted)
    return Step(kind, StepResult.OK, Because.RULING, Basis.PREDICTED, ruling=rulings[0])


def _settles_the_doubt(evidence: CallEvidence, stage: Stage) -> bool:
    """Whether the client's own probes got through. An agent can't stand in for a pod here, but does for its node."""
    probes = [*evidence.by_address, *evidence.as_dialled]
    if evidence.is_attached:
        return any(probe.reached_application for probe in probes) and not any(probe.failures for probe in probes)
    if not evidence.call.is_from_node or any(probe.was_kept_out for probe in probes):
        return False
    return any(probe.reached_application if stage is Stage.MESH else probe.passes for probe in probes)
