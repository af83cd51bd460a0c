"""Judges one leg that has to be open."""

from dataclasses import replace

from netprobe.diagnose import enforcement, leftovers
from netprobe.diagnose import evidence as wording
from netprobe.diagnose.attribution import OF_THE_CALLER
from netprobe.gate.bounds import measure
from netprobe.gate.evidence import Evidence, Reading, not_probed, sender_text
from netprobe.gate.legs import Receiver, Sender
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.flow import Answer
from netprobe.model.gate import Expectation
from netprobe.model.report import Basis, Cause, Mark
from netprobe.policy.judge import Judgement

OF_QUALITY = (Cause.PACKET_LOSS, Cause.SLOW_LINK)


def must_reach(evidence: Evidence, expectation: Expectation, sender: Sender, receiver: Receiver) -> Reading:
    if receiver.is_portless:
        return not_probed(sender, receiver)
    judgements, paths = evidence.judgements(sender, receiver), evidence.paths(sender, receiver)
    unguarded = [path for path in paths if not evidence.keeps_out(path)]
    ends = f"{sender_text(sender)} -> {receiver.text}"
    if stopped := (
        _at_the_sender(evidence, sender, receiver, judgements or [])
        or _at_the_receiver(evidence, receiver)
        or _on_the_way(evidence, ends, unguarded)
    ):
        return stopped
    if not paths:
        return not_probed(sender, receiver)
    if judgements is None:
        return Reading(Mark.UNKNOWN, f"{ends}: the policies can't be applied to it", Basis.PREDICTED)
    if doubt := next((one.ruling for one in judgements if one.ruling.answer is Answer.UNKNOWN), None):
        return Reading(Mark.UNKNOWN, f"{ends}: {doubt.why}", Basis.PREDICTED)
    if not any(path.passes for path in unguarded):
        return _unseen(evidence, expectation, sender, receiver, paths)
    allowed = ", and the policies allow it" if judgements else ""
    reading = Reading(
        Mark.PASSED,
        f"{ends}: " + (f"agents on its nodes get through{allowed}" if sender.is_workload else "probes get through"),
    )
    return _within_bounds(evidence, expectation, receiver, unguarded, reading) if expectation.has_bound else reading


def _at_the_sender(
    evidence: Evidence, sender: Sender, receiver: Receiver, judgements: list[Judgement]
) -> Reading | None:
    edge, dns = receiver.called_by(sender.ref), evidence.case.index.dns
    if not sender.is_workload or not edge:
        return None
    denials = [
        ruling
        for one in judgements
        for stage, ruling in one.rulings.items()
        if ruling.denies and not enforcement.is_void(stage, ruling, evidence.records)
    ]
    # A finding of a denial may be about another port of the same Service.
    own = [
        finding
        for server in (edge.server, *([dns.ref] if dns and edge.by_name else []))
        for finding in evidence.naming(sender.ref, server)
        if finding.cause in OF_THE_CALLER and sender.ref in finding.where
        if server != edge.server or not finding.fix or denials
    ]
    if not denials and not own:
        return None
    why = denials[0].why if denials else own[0].summary.removesuffix(".")
    detail = f"{sender_text(sender)} -> {receiver.text}: {why}"
    return Reading(Mark.FAILED, detail, own[0].basis if own else Basis.PREDICTED, tuple(one.id for one in own))


def _at_the_receiver(evidence: Evidence, receiver: Receiver) -> Reading | None:
    if turned_down := [one for one in evidence.naming(refs.url(receiver.url)) if one.cause is Cause.HTTP_ERROR]:
        return Reading(
            Mark.FAILED, turned_down[0].summary.partition(". ")[0].rstrip("."), findings=(turned_down[0].id,)
        )
    service, port = receiver.service, receiver.port
    if not service or not port or service.skip or any(one.ready for one in port.endpoints):
        return None
    workload = refs.namespaced("workload", service.namespace, service.name)
    causes = evidence.naming(workload if service.stands_for else service.ref)
    return Reading(
        Mark.FAILED, f"{refs.short(service.ref)} has no ready endpoint", Basis.API, tuple(one.id for one in causes)
    )


def _on_the_way(evidence: Evidence, ends: str, paths: list[Path]) -> Reading | None:
    """A path that loses some probes is still open. How many it may lose is for a bound to say."""
    causes = {path: evidence.accounted.get(path.check) for path in paths if path.failures}
    failing = [
        path
        for path, cause in causes.items()
        if leftovers.is_repeated(path) or (cause and cause.cause not in OF_QUALITY)
    ]
    if not failing:
        return None
    ids = tuple(dict.fromkeys(cause.id for path in failing if (cause := causes[path])))
    first = failing[0].failures[0]
    return Reading(
        Mark.FAILED, f"{ends}: {first.detail or first.outcome}", findings=ids, lines=tuple(wording.fails(failing))
    )


def _unseen(
    evidence: Evidence, expectation: Expectation, sender: Sender, receiver: Receiver, paths: list[Path]
) -> Reading:
    """No probe has got through, and none has failed in a way that counts."""
    ends, guard = f"{sender_text(sender)} -> {receiver.text}", next(filter(None, map(evidence.keeps_out, paths)), "")
    if not guard:
        return Reading(Mark.UNKNOWN, f"{ends}: it failed a probe, and wasn't tried again")
    kept_out = f"netprobe's agents are kept out: {guard}"
    if not sender.is_workload:
        return Reading(Mark.UNKNOWN, f"{ends}: {kept_out}. Name a workload under `from`, and its own labels are judged")
    if expectation.has_bound or not (witness := evidence.witness(receiver)):
        return Reading(
            Mark.UNKNOWN, f"{ends}: the policies allow it, but it can't be measured, as {kept_out}", Basis.PREDICTED
        )
    return Reading(Mark.PASSED, f"{ends}: the policies allow it, and it answers {witness}", Basis.PREDICTED)


def _within_bounds(
    evidence: Evidence, expectation: Expectation, receiver: Receiver, paths: list[Path], reading: Reading
) -> Reading:
    readings = []
    for vantage in dict.fromkeys(path.check.source for path in paths):
        found = measure(evidence.observations(vantage, receiver), expectation)
        marks = {one.mark for one in found}
        mark = next(mark for mark in (Mark.FAILED, Mark.UNKNOWN, Mark.PASSED) if mark in marks)
        text = "; ".join(one.text for one in found if one.mark is mark)
        detail = f"{wording.senders(vantage.network, [vantage.node])} -> {receiver.text}: {text}"
        nodes = {
            refs.node(node)
            for path in paths
            if path.check.source == vantage
            for node in (vantage.node, path.check.node)
        }
        causes = (one.id for one in evidence.findings if one.cause in OF_QUALITY and not nodes.isdisjoint(one.where))
        readings.append(
            replace(
                reading,
                mark=mark,
                detail=detail,
                findings=tuple(causes) if mark is Mark.FAILED else (),
                was_probed=mark is not Mark.UNKNOWN,
                worst=max(one.worst for one in found),
            )
        )
    # Only some nodes send enough probes to measure loss.
    return max(readings, key=lambda one: (one.mark is Mark.FAILED, one.mark is Mark.PASSED, one.worst))
