"""Adds the expectations to a report, sets aside what is waived or in the baseline, and decides."""

from dataclasses import replace

from netprobe.diagnose.precedence import in_order
from netprobe.gate.baseline import as_known, is_new
from netprobe.gate.expectations import Outcome
from netprobe.model.gate import Gate, Known
from netprobe.model.report import (
    Checked,
    Finding,
    GateResult,
    Mark,
    Report,
    Severity,
    Standing,
    Verdict,
    WaiverState,
    WaiverUse,
)


def with_outcomes(report: Report, outcomes: list[Outcome]) -> Report:
    checked = [one.checked for one in outcomes]
    found = [_depended_on(one, checked) for one in report.findings] + [one.finding for one in outcomes if one.finding]
    return replace(report, findings=tuple(in_order(found)))


def decide(report: Report, checked: list[Checked], gate: Gate, fail_on: Severity) -> Report:
    """The verdict stays the cluster's own. A fault that is accepted is still a fault, and only the gate lets it by."""
    current = {one.id for one in gate.waivers if one.expires >= gate.today}
    known = {one.id: one for one in gate.baseline or ()}
    findings = tuple(
        replace(one, standing=_standing(as_known(one, checked), current, known)) for one in report.findings
    )
    unknown = [one for one in checked if one.result is Mark.UNKNOWN]
    open_questions = [one for one in unknown if one.id not in current]
    in_use = {one.id for one in findings} | {one.id for one in unknown}
    waivers = tuple(WaiverUse(one.id, one.reason, one.expires, _state(one.id, in_use, current)) for one in gate.waivers)
    result = GateResult(Mark.PASSED, fail_on, tuple(checked), waivers, gate.baseline is not None)
    if any(map(result.stops, findings)):
        result = replace(result, result=Mark.FAILED)
    elif report.incomplete or open_questions:
        result = replace(result, result=Mark.UNKNOWN)
    incomplete = report.incomplete or next((f"Can't tell whether “{one.name}” holds." for one in open_questions), "")
    is_broken = any(one.severity in (Severity.ERROR, fail_on) for one in findings)
    verdict = Verdict.BROKEN if is_broken else Verdict.INCONCLUSIVE if incomplete else Verdict.HEALTHY
    return replace(report, verdict=verdict, findings=findings, incomplete=incomplete, gate=result)


def _state(waiver: str, in_use: set[str], current: set[str]) -> WaiverState:
    if waiver not in in_use:
        return WaiverState.UNUSED
    return WaiverState.APPLIED if waiver in current else WaiverState.EXPIRED


def _standing(finding: Known, waived: set[str], known: dict[str, Known]) -> Standing:
    if finding.id in waived:
        return Standing.WAIVED
    return Standing.NEW if is_new(finding, known.get(finding.id)) else Standing.KNOWN


def _depended_on(finding: Finding, checked: list[Checked]) -> Finding:
    names = [one.name for one in checked if one.result is Mark.FAILED and finding.id in one.findings]
    if not names:
        return finding
    lines = (f"found: it breaks “{name}”" for name in names[:3])
    return replace(finding, severity=Severity.ERROR, evidence=(*finding.evidence, *lines))
