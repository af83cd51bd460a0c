"""Holds a survey to what the user expects and has accepted. Like diagnosis, it is a pure function of a snapshot."""

from dataclasses import replace

from netprobe.diagnose import report_on
from netprobe.diagnose.attribution import attribute
from netprobe.diagnose.case import Case
from netprobe.diagnose.links import links_of, reaches
from netprobe.gate.decision import decide, with_outcomes
from netprobe.gate.judging import Judging
from netprobe.gate.legs import resolve
from netprobe.gate.probing import may_fail, prepared
from netprobe.gate.stand_ins import StandIns
from netprobe.model.analysis import Analysis
from netprobe.model.index import Index
from netprobe.model.report import Severity
from netprobe.model.survey import Snapshot


def analyse(snapshot: Snapshot, fail_on: Severity = Severity.ERROR) -> Analysis:
    snapshot = replace(snapshot, inventory=prepared(snapshot.inventory, snapshot.gate))
    index = Index(snapshot.inventory, snapshot.agents)
    resolved = [resolve(index, expectation) for expectation in snapshot.gate.expectations]
    case = Case(snapshot, may_fail(snapshot, index, resolved))
    report = report_on(case, fail_on)
    accounted = attribute(case, report.findings)
    judging = Judging(case, report.findings, accounted)
    outcomes = [*map(judging.outcome, resolved), *judging.of_origins()]
    report = with_outcomes(report, outcomes)
    stand_ins = StandIns(snapshot.inventory)
    links = stand_ins.in_links(links_of(case, report.findings, accounted))
    report = decide(stand_ins.in_report(report), [one.checked for one in outcomes], snapshot.gate, fail_on)
    return Analysis(snapshot, replace(report, paths=reaches(links), redacted=snapshot.redacted), links)
