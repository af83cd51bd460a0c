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
from netprobe.model.analysis import Analysis, Link
from netprobe.model.index import Index
from netprobe.model.report import Severity
from netprobe.model.snapshot import Snapshot


def analyse(snapshot: Snapshot, fail_on: Severity = Severity.ERROR) -> Analysis:
    snapshot = replace(snapshot, inventory=prepared(snapshot.inventory, snapshot.gate))
    index = Index(snapshot.inventory, snapshot.agents)
    resolved = [resolve(index, expectation) for expectation in snapshot.gate.expectations]
    case = Case(snapshot, may_fail(snapshot, index, resolved))
    report = report_on(case, fail_on)
    accounted = attribute(case, report.findings)
    judging = Judging(case, report.findings, accounted)
    outcomes = [*map(judging.outcome, resolved), *judging.of_origins()]
    stand_ins = StandIns(snapshot.inventory)
    links = stand_ins.in_links(links_of(case, report.findings, accounted))
    report = stand_ins.in_report(with_outcomes(report, outcomes))
    report = decide(report, [one.checked for one in outcomes], snapshot.gate, fail_on)
    breaches = stand_ins.in_links(link for one in outcomes for link in one.breaches)
    return Analysis(
        snapshot, replace(report, paths=reaches(links), redacted=snapshot.redacted), _marked(links, breaches)
    )


def _marked(links: tuple[Link, ...], breaches: tuple[Link, ...]) -> tuple[Link, ...]:
    """On a map, a link that fails an expectation is broken, even if it fails it by being open."""
    found = {(link.source, link.target, link.kind): link for link in links}
    for breach in breaches:
        was = found.get(key := (breach.source, breach.target, breach.kind), breach)
        found[key] = replace(
            breach, findings=tuple(dict.fromkeys(was.findings + breach.findings)), observations=was.observations
        )
    return tuple(found.values())
