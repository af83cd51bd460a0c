"""Whether a call that has to be open is. A route that loses some probes is still open: a bound says how many it may."""

from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.diagnose.evidence import Fails
from netprobe.diagnose.wording import senders
from netprobe.gate.bounds import measure
from netprobe.gate.ends import Receiver, Sender
from netprobe.gate.results import CallResult, ends_text, not_probed, witness_text
from netprobe.model.gate import Expectation
from netprobe.model.report import Basis, Mark
from netprobe.routes.route import CallState, Route, findings_of
from netprobe.routes.wording import describe


def must_reach(diagnosis: Diagnosis, expectation: Expectation, sender: Sender, receiver: Receiver) -> CallResult:
    route, ends = diagnosis.calls.route(receiver.call_from(sender)), ends_text(sender, receiver)
    if failed := [step for step in route.failed_steps if not step.is_intermittent]:
        failing = [probe for step in failed for probe in step.probes if probe.failures and not probe.blocked_by]
        return CallResult(
            Mark.FAILED,
            f"{ends}: {describe(failed[0], route.call, diagnosis.case.index)}",
            failed[0].basis or Basis.OBSERVED,
            findings=tuple(finding.id for finding in findings_of(failed)),
            evidence=tuple(Fails(failing).lines()),
        )
    if route.client_connects and route.is_seen_working and not expectation.has_bound:
        return CallResult(Mark.PASSED, f"{ends}: its own connections get through")
    # A CronJob between its runs is on no node.
    if not sender.vantages and route.state is CallState.OPEN and not expectation.has_bound:
        detail = f"{ends}: the policies allow its next run, and it answers {witness_text(diagnosis.calls, route.call)}"
        return CallResult(Mark.PASSED, detail, Basis.PREDICTED)
    if not route.probes:
        return not_probed(sender, receiver)
    kept_out = any(probe.was_kept_out for probe in route.probes) and not route.got_through
    if kept_out and not sender.is_workload:
        advice = "Name a workload under `from`, and its own labels are judged"
        return CallResult(Mark.UNKNOWN, f"{ends}: {_why_kept_out(route)}. {advice}")
    if doubt := next((step for step in route.steps if step.leaves_doubt and not step.is_intermittent), None):
        detail = describe(doubt, route.call, diagnosis.case.index)
        return CallResult(Mark.UNKNOWN, f"{ends}: {detail}", doubt.basis or Basis.PREDICTED)
    is_open = route.state_ignoring_loss is CallState.OPEN
    if kept_out and (expectation.has_bound or not is_open):
        detail = f"{ends}: the policies allow it, but it can't be measured, as {_why_kept_out(route)}"
        return CallResult(Mark.UNKNOWN, detail, Basis.PREDICTED)
    if kept_out:
        detail = f"{ends}: the policies allow it, and it answers {witness_text(diagnosis.calls, route.call)}"
        return CallResult(Mark.PASSED, detail, Basis.PREDICTED)
    if not is_open:
        return CallResult(Mark.UNKNOWN, f"{ends}: it failed a probe, and wasn't tried again")
    if expectation.has_bound:
        return _within_bounds(diagnosis, expectation, receiver, route)
    how = "agents on its nodes get through" if sender.is_workload else "probes get through"
    return CallResult(Mark.PASSED, f"{ends}: {how}" + (", and the policies allow it" if route.judgements else ""))


def _why_kept_out(route: Route) -> str:
    reasons = (probe.blocked_by.why for probe in route.probes if probe.blocked_by)
    return f"netprobe's agents are kept out: {next(reasons, 'its mesh proxy refuses them')}"


def _within_bounds(diagnosis: Diagnosis, expectation: Expectation, receiver: Receiver, route: Route) -> CallResult:
    results = []
    causes = tuple(finding.id for finding in findings_of(route.steps))
    for vantage in dict.fromkeys(probe.check.source for probe in route.probes if not probe.was_kept_out):
        sent = diagnosis.case.probes.between([vantage], receiver.aim)
        measured = measure([probe.observation for probe in sent], expectation)
        mark = min((figure.mark for figure in measured), key=[Mark.FAILED, Mark.UNKNOWN, Mark.PASSED].index)
        figures = "; ".join(figure.detail for figure in measured if figure.mark is mark)
        results.append(
            CallResult(
                mark,
                f"{senders(vantage.network, [vantage.node])} -> {receiver.text}: {figures}",
                findings=causes if mark is Mark.FAILED else (),
                was_probed=mark is not Mark.UNKNOWN,
                worst=max(figure.worst for figure in measured),
            )
        )
    # Only some nodes send enough probes to measure loss.
    return max(results, key=lambda result: (result.mark is Mark.FAILED, result.mark is Mark.PASSED, result.worst))
