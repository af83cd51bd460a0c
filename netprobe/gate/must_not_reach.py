"""Whether a call that has to be closed is. Silence proves that only if the far end is known to be there to answer."""

from netprobe.diagnose.causes.policy.not_enforced import why_cni_may_not_enforce
from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.diagnose.evidence import tallies
from netprobe.diagnose.registry import DEFINITIONS
from netprobe.gate.ends import Receiver, Sender
from netprobe.gate.results import CallResult, ends_text, not_probed, witness_text
from netprobe.model import refs
from netprobe.model.flow import Answer, Ruling, Stage
from netprobe.model.probe import Phase, Result
from netprobe.model.report import Basis, Cause, Finding, Mark
from netprobe.model.snapshot import Check
from netprobe.routes.probe_route import Excuse, ProbeRoute
from netprobe.routes.probes import aim_of
from netprobe.routes.results import is_refusal, reached_application
from netprobe.routes.route import Route, findings_of


def must_not_reach(diagnosis: Diagnosis, sender: Sender, receiver: Receiver) -> CallResult:
    route, ends = diagnosis.calls.route(receiver.call_from(sender)), ends_text(sender, receiver)
    # A Service's other probes don't speak for one of its URLs, and a failure amid a change proves nothing.
    probes = [each for each in route.probes if aim_of(each.check) == receiver.aim and each.excuse is not Excuse.CHANGED]
    # A node's agent is the sender itself, so its probes have met the policies.
    rulings = [judgement.ruling for judgement in route.judgements] if sender.is_workload else []
    if sender.is_workload and diagnosis.case.policies.exist and not rulings:
        return CallResult(Mark.UNKNOWN, f"{ends}: the policies can't be applied to it", Basis.PREDICTED)
    if route.client_connects:
        return CallResult(Mark.FAILED, f"{ends}: its own connections get through")
    if rulings and all(ruling.denies for ruling in rulings):
        result = _by_policy(diagnosis, ends, route)
    elif rulings and not any(ruling.answer is Answer.ALLOW for ruling in rulings):
        doubt = next(ruling for ruling in rulings if not ruling.denies)
        return CallResult(Mark.UNKNOWN, f"{ends}: {doubt.why}", Basis.PREDICTED)
    elif not sender.vantages:
        return CallResult(Mark.FAILED, f"{ends}: no policy denies its next run", Basis.PREDICTED)
    elif not probes:
        return not_probed(sender, receiver)
    elif sender.is_workload and all(probe.was_kept_out for probe in probes):
        return CallResult(Mark.FAILED, f"{ends}: no policy denies it", Basis.PREDICTED)
    else:
        result = _by_probes(diagnosis, ends, route, probes)
    if result.mark is not Mark.PASSED:
        return result
    if witness := witness_text(diagnosis.calls, route.call):
        return CallResult(Mark.PASSED, f"{result.detail}; it answers {witness}", result.basis)
    hint = "; with `aliveFrom: here`, this machine would try it too" if receiver.url and not receiver.service else ""
    return CallResult(Mark.UNKNOWN, f"{receiver.text} answers no one, so its silence proves nothing{hint}")


def _by_policy(diagnosis: Diagnosis, ends: str, route: Route) -> CallResult:
    """Every flow is denied on paper. That holds unless a policy was seen to leak, or may well not be enforced."""
    policies = diagnosis.case.policies
    seen = policies.enforcement

    def holds(stage: Stage, ruling: Ruling) -> bool:
        leaks = ruling.denies and ruling.by[0] in seen and seen[ruling.by[0]].leaks
        return ruling.denies and not leaks and not policies.is_void(stage, ruling)

    for judgement in route.judgements:
        if not any(holds(stage, ruling) for stage, ruling in judgement.rulings.items()):
            causes = (each.id for each in diagnosis.report.findings if each.cause is Cause.POLICY_NOT_ENFORCED)
            detail = f"{ends}: {judgement.ruling.why}, but that is not enforced"
            return CallResult(Mark.FAILED, detail, Basis.PREDICTED, tuple(causes))
    stage, ruling = [item for item in route.judgements[0].rulings.items() if holds(*item)][-1]
    detail = f"{ends}: {ruling.why}"
    if ruling.by[0] in seen and seen[ruling.by[0]].stopped:
        return CallResult(Mark.PASSED, f"{detail}, and that policy was seen to stop the agents", Basis.PREDICTED)
    any_works = any(each.stopped and each.stage is not Stage.MESH for each in seen.values())
    if stage is not Stage.MESH and not any_works and (doubt := why_cni_may_not_enforce(diagnosis.case)):
        return CallResult(Mark.UNKNOWN, f"{detail}, but no policy was seen to work, and {doubt}", Basis.PREDICTED)
    return CallResult(Mark.PASSED, detail, Basis.PREDICTED)


def _by_probes(diagnosis: Diagnosis, ends: str, route: Route, probes: list[ProbeRoute]) -> CallResult:
    if answered := [probe for probe in probes if any(_is_answer(probe.check, each) for each in probe.results)]:
        how = "probes" if route.call.is_from_node else "no policy denies it, and agents on its nodes"
        lines = tallies(probe for probe in answered if not probe.failures)[:2]
        evidence = tuple(f"found: it is open: {line}" for line in lines)
        return CallResult(Mark.FAILED, f"{ends}: {how} get through", evidence=evidence)
    results = [(probe.check, result) for probe in probes for result in probe.results]
    if any(result.connected and not is_refusal(check, result) for check, result in results):
        return CallResult(Mark.UNKNOWN, f"{ends}: a mesh proxy accepts the connection; give an http:// or grpc:// URL")
    if all(result.phase is Phase.RESOLVE for _, result in results):
        detail = f"{ends}: the name doesn't resolve there, so the way wasn't tried; give an address"
        return CallResult(Mark.UNKNOWN, detail)
    if outages := _outages_on_the_way(diagnosis, route, probes):
        return CallResult(Mark.UNKNOWN, f"{ends}: it is closed, but perhaps only because of {outages[0].id}")
    return CallResult(Mark.PASSED, f"{ends}: {results[0][1].detail or results[0][1].outcome}, {len(results)} times")


def _outages_on_the_way(diagnosis: Diagnosis, route: Route, probes: list[ProbeRoute]) -> list[Finding]:
    """The call's own failures are intended and accuse nothing, so findings are matched by the places that they name."""
    index, call = diagnosis.case.index, route.call
    port = index.port(call.server, call.port)
    pods = {endpoint.pod for endpoint in port.endpoints} if port else set()
    nodes = {endpoint.node for endpoint in port.endpoints} if port else set()
    for probe in probes:
        nodes |= {*probe.ends, *(index.node_at.get(result.address, "") for result in probe.results)}
    workloads = (index.pods[pod].workload for pod in pods if pod in index.pods)
    on_the_way = {call.server, *map(refs.url, call.targets), *map(refs.node, nodes), *pods, *workloads}
    nearby = [finding for finding in diagnosis.report.findings if not on_the_way.isdisjoint(finding.where)]
    return [finding for finding in (*nearby, *findings_of(route.steps)) if not DEFINITIONS[finding.cause].is_denial]


def _is_answer(check: Check, result: Result) -> bool:
    """An error from the server itself, or its bad certificate, is an answer too."""
    if not check.meshed:
        return result.connected and not is_refusal(check, result)
    return reached_application(check, result) or (result.status is not None and not result.proxy)
