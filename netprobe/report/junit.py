"""JUnit XML, in the dialect that GitHub's reporters, GitLab and Jenkins all read."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from netprobe.model.report import Finding, Mark, Report, Standing, WaiverState
from netprobe.report import outline
from netprobe.report.text import printable, some_of

FAILURE, ERROR, SKIPPED = "failure", "error", "skipped"
TOTALS = {"failures": FAILURE, "errors": ERROR, "skipped": SKIPPED}


@dataclass(frozen=True)
class _Case:
    name: str
    outcome: str = ""
    """Empty if it passed."""
    message: str = ""
    lines: tuple[str, ...] = ()


def to_junit(report: Report) -> bytes:
    """It has a failure exactly when the gate has failed."""
    suites = {
        "findings": list(_findings(report)),
        "expectations": list(_expectations(report)),
        "survey": list(_survey(report)),
    }
    everything = [case for cases in suites.values() for case in cases]
    root = Element("testsuites", _totals(everything), name="netprobe", time=str(report.cluster.seconds))
    del root.attrib["skipped"]  # The schema that Jenkins's xUnit plugin validates by has none here.
    for name, cases in suites.items():
        if cases:
            suite = SubElement(root, "testsuite", _totals(cases), name=f"netprobe.{name}", time="0")
            suite.extend(_element(f"netprobe.{name}", case) for case in cases)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _findings(report: Report) -> Iterator[_Case]:
    own = {one.id for one in report.gate.expectations}
    for finding in (one for one in report.findings if one.id not in own):
        aside = outline.STANDINGS[finding.standing] or finding.severity
        outcome, message = (
            (FAILURE, finding.summary) if report.gate.stops(finding) else (SKIPPED, f"{aside}: {finding.summary}")
        )
        yield _Case(finding.id, outcome, message, _lines(finding))


def _expectations(report: Report) -> Iterator[_Case]:
    findings = {one.id: one for one in report.findings}
    waived = {one.id for one in report.gate.waivers if one.state is WaiverState.APPLIED}
    for one in report.gate.expectations:
        causes = [findings[key] for key in one.findings if key in findings]
        lines = (f"{one.detail} ({one.basis})", *(line for cause in causes for line in _lines(cause)))
        if one.result is Mark.PASSED:
            yield _Case(one.name, lines=lines)
        elif one.result is Mark.UNKNOWN:
            yield _Case(one.name, SKIPPED if one.id in waived else ERROR, one.detail, lines)
        elif any(map(report.gate.stops, causes)):
            yield _Case(one.name, FAILURE, one.detail, lines)
        else:
            aside = next(
                (outline.STANDINGS[cause.standing] for cause in causes if cause.standing is not Standing.NEW), ""
            )
            yield _Case(one.name, SKIPPED, f"{aside}: {one.detail}", lines)


def _survey(report: Report) -> Iterator[_Case]:
    yield _Case(
        "the survey is complete", ERROR if report.incomplete else "", report.incomplete, (outline.extent(report),)
    )
    for why, whats in outline.gaps(report):
        yield _Case(f"not tested: {why}", SKIPPED, some_of(whats))


def _lines(finding: Finding) -> tuple[str, ...]:
    heading = f"{finding.id} ({outline.qualities(finding)})"
    return (
        heading,
        finding.summary,
        *(f"{label}: {text}" for label, text in outline.rows(finding)),
        *finding.fix.splitlines(),
    )


def _totals(cases: list[_Case]) -> dict[str, str]:
    totals = {name: str(sum(case.outcome == outcome for case in cases)) for name, outcome in TOTALS.items()}
    return {"tests": str(len(cases)), **totals}


def _element(suite: str, case: _Case) -> Element:
    element = Element("testcase", classname=suite, name=printable(case.name), time="0")
    text = "\n".join(map(printable, case.lines))
    if case.outcome:
        # GitLab shows a failure's text, and not its message.
        SubElement(element, case.outcome, message=printable(case.message)).text = text or printable(case.message)
    elif text:
        SubElement(element, "system-out").text = text
    return element
