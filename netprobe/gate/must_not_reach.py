"""Judges one leg that has to be closed. Silence proves that only if the far end is known to be there to answer."""

from netprobe.diagnose import enforcement
from netprobe.diagnose import evidence as wording
from netprobe.diagnose.attribution import DENIALS
from netprobe.gate.evidence import Evidence, Reading, not_probed, sender_text
from netprobe.gate.legs import Receiver, Sender
from netprobe.graph.paths import Path
from netprobe.graph.readings import is_refusal, reached_application
from netprobe.model import refs
from netprobe.model.flow import Answer, Stage
from netprobe.model.gate import Expectation
from netprobe.model.probe import Phase, Result
from netprobe.model.report import Basis, Cause, Mark
from netprobe.model.snapshot import Check
from netprobe.policy.judge import Judgement


def must_not_reach(evidence: Evidence, _: Expectation, sender: Sender, receiver: Receiver) -> Reading:
    if receiver.is_portless:
        return not_probed(sender, receiver)
    judgements, paths = evidence.judgements(sender, receiver), evidence.paths(sender, receiver)
    ends, witness = f"{sender_text(sender)} -> {receiver.text}", evidence.witness(receiver)
    if judgements is None:
        return Reading(Mark.UNKNOWN, f"{ends}: the policies can't be applied to it", Basis.PREDICTED)
    if judgements and all(one.ruling.denies for one in judgements):
        reading = _by_policy(evidence, ends, judgements)
    elif judgements and not any(one.ruling.answer is Answer.ALLOW for one in judgements):
        doubt = next(one.ruling for one in judgements if not one.ruling.denies)
        return Reading(Mark.UNKNOWN, f"{ends}: {doubt.why}", Basis.PREDICTED)
    elif not paths:
        return not_probed(sender, receiver)
    elif sender.is_workload and all(map(evidence.keeps_out, paths)):
        return Reading(Mark.FAILED, f"{ends}: no policy denies it", Basis.PREDICTED)
    else:
        reading = _by_probes(evidence, sender, receiver, ends, paths)
    if reading.mark is not Mark.PASSED:
        return reading
    if not witness:
        hint = (
            "; with `aliveFrom: here`, this machine would try it too" if receiver.url and not receiver.service else ""
        )
        return Reading(Mark.UNKNOWN, f"{receiver.text} answers no one, so its silence proves nothing{hint}")
    return Reading(Mark.PASSED, f"{reading.detail}; it answers {witness}", reading.basis)


def _by_policy(evidence: Evidence, ends: str, judgements: list[Judgement]) -> Reading:
    records, cni = evidence.records, evidence.case.index.inventory.platform.cni
    standing = [
        [
            (stage, ruling)
            for stage, ruling in one.rulings.items()
            if ruling.denies and not enforcement.is_void(stage, ruling, records)
            if not (ruling.by[0] in records and records[ruling.by[0]].leaks)
        ]
        for one in judgements
    ]
    if void := next((one for one, denials in zip(judgements, standing, strict=True) if not denials), None):
        causes = tuple(one.id for one in evidence.findings if one.cause is Cause.POLICY_NOT_ENFORCED)
        return Reading(Mark.FAILED, f"{ends}: {void.ruling.why}, but that is not enforced", Basis.PREDICTED, causes)
    stage, ruling = standing[0][-1]
    if ruling.by[0] in records and records[ruling.by[0]].stopped:
        return Reading(
            Mark.PASSED, f"{ends}: {ruling.why}, and that policy was seen to stop the agents", Basis.PREDICTED
        )
    lax = next((why for name, why in enforcement.CNIS_WITHOUT.items() if cni.startswith(name)), "")
    if (
        lax
        and stage is not Stage.MESH
        and not any(one.stopped and one.stage is not Stage.MESH for one in records.values())
    ):
        return Reading(
            Mark.UNKNOWN, f"{ends}: {ruling.why}, but no policy was seen to work, and {lax}", Basis.PREDICTED
        )
    return Reading(Mark.PASSED, f"{ends}: {ruling.why}", Basis.PREDICTED)


def _by_probes(evidence: Evidence, sender: Sender, receiver: Receiver, ends: str, paths: list[Path]) -> Reading:
    if through := [path for path in paths if any(_got_through(path.check, one) for one in path.results)]:
        how = "no policy denies it, and agents on its nodes get through" if sender.is_workload else "probes get through"
        worked = wording.works(path for path in through if not path.failures)
        lines = (line.replace("works: ", "found: it is open: ", 1) for line in worked)
        return Reading(Mark.FAILED, f"{ends}: {how}", lines=tuple(lines))
    results = [(path.check, result) for path in paths for result in path.results]
    if any(result.connected and not is_refusal(check, result) for check, result in results):
        return Reading(Mark.UNKNOWN, f"{ends}: a mesh proxy accepts the connection; give an http:// or grpc:// URL")
    if all(result.phase is Phase.RESOLVE for _, result in results):
        return Reading(
            Mark.UNKNOWN, f"{ends}: the name doesn't resolve there, so the way wasn't tried; give an address"
        )
    on_the_way = _on_the_way(evidence, receiver, paths)
    outages = [one for one in evidence.findings if one.cause not in DENIALS and not on_the_way.isdisjoint(one.where)]
    outages += [evidence.accounted[path.check] for path in paths if path.check in evidence.accounted]
    if outages:
        return Reading(Mark.UNKNOWN, f"{ends}: it is closed, but perhaps only because of {outages[0].id}")
    return Reading(Mark.PASSED, f"{ends}: {results[0][1].detail or results[0][1].outcome}, {len(results)} times")


def _on_the_way(evidence: Evidence, receiver: Receiver, paths: list[Path]) -> set[str]:
    index, endpoints = evidence.case.index, receiver.port.endpoints if receiver.port else ()
    nodes = {one.node for one in endpoints} | {path.check.node for path in paths}
    nodes |= {index.node_at.get(result.address, "") for path in paths for result in path.results}
    pods = {one.pod for one in endpoints}
    return {
        receiver.key[0],
        *(path.check.source.ref for path in paths),
        *map(refs.node, nodes),
        *pods,
        *(index.pods[pod].workload for pod in pods if pod in index.pods),
    }


def _got_through(check: Check, result: Result) -> bool:
    """An error from the server itself, or its bad certificate, is an answer too."""
    if not check.meshed:
        return result.connected and not is_refusal(check, result)
    return reached_application(check, result) or (result.status is not None and not result.proxy)
