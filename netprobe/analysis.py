"""All that is made of one snapshot: its findings, its calls' routes, the gate's decision and the map's links."""

from dataclasses import replace

from netprobe.diagnose.case import Case
from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.gate.decision import decide, with_expectations
from netprobe.gate.ends import resolve
from netprobe.gate.expectations import Expectations
from netprobe.gate.probing import may_fail, prepared
from netprobe.gate.stand_ins import StandIns
from netprobe.model.analysis import Analysis, Link
from netprobe.model.index import Index
from netprobe.model.report import Severity
from netprobe.model.snapshot import Snapshot
from netprobe.routes.calls import known_calls
from netprobe.routes.components import Part
from netprobe.routes.links import call_links, probe_links, reaches, served_by_links

USUALLY_CLOSED = {
    Part.CLOSED_PORT: "a firewall closes a port that healthy clusters often close",
    Part.EDGE_SITE: "its edge site is closed, as is usual",
}


def analyse(snapshot: Snapshot, fail_on: Severity = Severity.ERROR) -> Analysis:
    snapshot = replace(snapshot, inventory=prepared(snapshot.inventory, snapshot.gate))
    index = Index(snapshot.inventory, snapshot.agents)
    resolved = [resolve(index, expectation) for expectation in snapshot.gate.expectations]
    diagnosis = Diagnosis(Case(snapshot, may_fail(snapshot, index, resolved)), fail_on)
    expectations = Expectations(diagnosis)
    results = [*map(expectations.result, resolved), *expectations.of_origins()]
    stand_ins = StandIns(snapshot.inventory)
    links = stand_ins.in_links(_links(diagnosis))
    report = stand_ins.in_report(with_expectations(diagnosis.report, results))
    report = decide(report, [result.checked for result in results], snapshot.gate, fail_on)
    breaches = stand_ins.in_links(link for result in results for link in result.breaches)
    report = replace(report, paths=reaches(links), redacted=snapshot.redacted)
    return Analysis(snapshot, report, _with_breaches(links, breaches))


def _links(diagnosis: Diagnosis) -> list[Link]:
    case = diagnosis.case
    closed = case.faults_of(*USUALLY_CLOSED)
    usual = {route.check: USUALLY_CLOSED[fault.component.part] for fault in closed for route in fault.explains}
    # A node's links are those of its agents' probes.
    calls = (call for call in known_calls(case.snapshot, case.index) if not call.is_from_node)
    return [
        *probe_links(case.probes, case.index, diagnosis.blame, usual),
        *call_links(map(diagnosis.calls.route, calls), case.index),
        *served_by_links(case.index),
    ]


def _with_breaches(links: tuple[Link, ...], breaches: tuple[Link, ...]) -> tuple[Link, ...]:
    """On a map, a link that fails an expectation is broken, even if it fails it by being open."""
    by_ends = {(link.source, link.target, link.kind): link for link in links}
    for breach in breaches:
        ends = (breach.source, breach.target, breach.kind)
        was = by_ends.get(ends, breach)
        findings = tuple(dict.fromkeys(was.findings + breach.findings))
        by_ends[ends] = replace(breach, findings=findings, observations=was.observations)
    return tuple(by_ends.values())
