"""The step in which the client looks the server's name up."""

from dataclasses import replace

from netprobe.model.probe import Phase, Protocol, Result
from netprobe.model.question import StepKind, StepResult
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.probes import CLUSTER_DNS, NODE_RESOLVER
from netprobe.routes.route import Because, Step
from netprobe.routes.steps.evidence import CallEvidence


def name_step(evidence: CallEvidence) -> Step:
    pod = evidence.call.pod
    # A survey asks the cluster's DNS for one Service's name, which stands for all of them.
    step = evidence.step_of(StepKind.NAME, _to_dns(evidence) if evidence.port else [], lambda *_: True)
    # Where only some queries fail, a look-up of the name itself may pass by luck.
    if evidence.lookups and ((own := _by_lookups(evidence)).failed or not step.failed):
        step = replace(own, findings=own.findings or step.findings) if own.failed else own
    if pod and pod.own_resolver and evidence.port:
        if evidence.is_attached:
            return _by_lookups(evidence)
        return replace(step, result=StepResult.UNKNOWN, because=Because.OWN_RESOLVER, findings=())
    return step


def _by_lookups(evidence: CallEvidence) -> Step:
    step = evidence.step_of(StepKind.NAME, evidence.lookups, _fails_to_resolve)
    if step.because is Because.AGENT_KEPT_OUT:
        # What kept the agent out may have come after the look-up.
        probe = step.probes[0]
        if not any(_fails_to_resolve(probe, failure) for failure in probe.failures):
            step = evidence.step_of(StepKind.NAME, [replace(probe, blocked_by=None)], _fails_to_resolve)
    if step.result is not StepResult.OK:
        return step
    return replace(step, because=Because.LEFT_TO_PROXY if step.shown and step.shown.via else Because.RESOLVED)


def _fails_to_resolve(probe: ProbeRoute, failure: Result) -> bool:
    """What a forward proxy's client fails to resolve is the proxy's name, and not the server's."""
    return not failure.via and (failure.phase is Phase.RESOLVE or probe.check.probe.protocol is Protocol.DNS)


def _to_dns(evidence: CallEvidence) -> list[ProbeRoute]:
    """The queries to whatever resolves names for the client's node: its own cache, or else the DNS Service."""
    return evidence.from_agents(NODE_RESOLVER) or evidence.from_agents(CLUSTER_DNS)
