"""Diagnoses a snapshot, and judges its expectations and waivers, with no more work than the main loop needs."""

from collections.abc import Collection
from typing import NamedTuple

from netprobe.analysis import diagnose_with_expectations, report_of
from netprobe.diagnose.case import Case
from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.gate.decision import decide
from netprobe.model.gate import Gate
from netprobe.model.report import Mark, Report, Severity
from netprobe.model.snapshot import Snapshot


class Judged(NamedTuple):
    diagnosis: Diagnosis
    report: Report


def judge(snapshot: Snapshot) -> Judged:
    """Give the findings and the verdict of `analyse`, without its calls and links."""
    gate = snapshot.gate
    if gate == Gate():
        diagnosis = Diagnosis(Case(snapshot))
        return Judged(diagnosis, diagnosis.report)
    diagnosis, results = diagnose_with_expectations(snapshot, Severity.ERROR)
    report = report_of(diagnosis, results)
    return Judged(diagnosis, decide(report, [result.checked for result in results], gate, Severity.ERROR))


def unconfirmed_expectations(report: Report, open_ids: Collection[str]) -> set[str]:
    """List the ids of the expectations that fail by findings of which none has opened yet."""
    failed = (checked for checked in report.gate.expectations if checked.result is Mark.FAILED)
    return {checked.id for checked in failed if not any(finding in open_ids for finding in checked.findings)}


def undecided_expectations(report: Report) -> set[str]:
    """List the ids of those that the evidence doesn't decide. That is no recovery, and closes no incident."""
    return {checked.id for checked in report.gate.expectations if checked.result is Mark.UNKNOWN}
