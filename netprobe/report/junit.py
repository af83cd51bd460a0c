"""JUnit XML, in the dialect that GitHub's reporters, GitLab and Jenkins all read."""

from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from netprobe.model.report import Finding, Mark, Report, Standing, WaiverState
from netprobe.report import wording
from netprobe.report.text import printable, some_of

FAILURE, ERROR, SKIPPED = "failure", "error", "skipped"
TOTALS = {"failures": FAILURE, "errors": ERROR, "skipped": SKIPPED}


def to_junit(report: Report) -> bytes:
    """Return the XML, which has a failure exactly when the gate has failed."""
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
            for case in cases:
                case.set("classname", f"netprobe.{name}")
                suite.append(case)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _findings(report: Report) -> Iterator[Element]:
    expectation_ids = {expectation.id for expectation in report.gate.expectations}
    for finding in (finding for finding in report.findings if finding.id not in expectation_ids):
        if report.gate.stops(finding):
            yield _case(finding.id, FAILURE, finding.summary, _lines(finding))
        else:
            excuse = wording.STANDINGS[finding.standing] or finding.severity
            yield _case(finding.id, SKIPPED, f"{excuse}: {finding.summary}", _lines(finding))


def _expectations(report: Report) -> Iterator[Element]:
    findings = {finding.id: finding for finding in report.findings}
    waived = {waiver.id for waiver in report.gate.waivers if waiver.state is WaiverState.APPLIED}
    for expectation in report.gate.expectations:
        causes = [findings[key] for key in expectation.findings if key in findings]
        lines = (f"{expectation.detail} ({expectation.basis})", *(line for cause in causes for line in _lines(cause)))
        if expectation.result is Mark.PASSED:
            yield _case(expectation.name, lines=lines)
        elif expectation.result is Mark.UNKNOWN:
            yield _case(expectation.name, SKIPPED if expectation.id in waived else ERROR, expectation.detail, lines)
        elif any(map(report.gate.stops, causes)):
            yield _case(expectation.name, FAILURE, expectation.detail, lines)
        else:
            excuses = (wording.STANDINGS[cause.standing] for cause in causes if cause.standing is not Standing.NEW)
            yield _case(expectation.name, SKIPPED, f"{next(excuses, '')}: {expectation.detail}", lines)


def _survey(report: Report) -> Iterator[Element]:
    outcome = ERROR if report.incomplete else ""
    yield _case("the survey is complete", outcome, message=report.incomplete, lines=(wording.totals(report),))
    for why, whats in wording.gaps(report):
        yield _case(f"not tested: {why}", SKIPPED, some_of(whats))


def _lines(finding: Finding) -> tuple[str, ...]:
    heading = f"{finding.id} ({wording.qualifiers(finding)})"
    details = (f"{label}: {text}" for label, text in wording.rows(finding))
    return (heading, finding.summary, *details, *finding.fix.splitlines())


def _totals(cases: list[Element]) -> dict[str, str]:
    totals = {name: str(sum(case.find(outcome) is not None for case in cases)) for name, outcome in TOTALS.items()}
    return {"tests": str(len(cases)), **totals}


def _case(name: str, outcome: str = "", message: str = "", lines: tuple[str, ...] = ()) -> Element:
    """Make a test case, which its suite gives a classname. With no `outcome`, it has passed."""
    case = Element("testcase", classname="", name=printable(name), time="0")
    text = "\n".join(map(printable, lines))
    if outcome:
        # GitLab shows a failure's text, and not its message.
        SubElement(case, outcome, message=printable(message)).text = text or printable(message)
    elif text:
        SubElement(case, "system-out").text = text
    return case
