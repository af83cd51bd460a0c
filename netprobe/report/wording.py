"""The sentences and labels that the terminal, the page, the picture, Markdown and JUnit share."""

from collections import Counter, defaultdict

from netprobe.model import refs
from netprobe.model.analysis import State
from netprobe.model.report import Finding, Mark, Report, Severity, Standing, Verdict, WaiverState, WaiverUse
from netprobe.report.call_status import Status, statuses_of
from netprobe.report.text import count, some_of

HEADINGS = {Severity.ERROR: "BROKEN", Severity.WARNING: "WARNING", Severity.INFO: "NOTE"}
STANDINGS = {Standing.NEW: "", Standing.KNOWN: "in the baseline", Standing.WAIVED: "waived"}
STATE_WORDS = {
    State.BROKEN: "broken",
    State.DENIED: "denied by policy",
    State.PREDICTED: "predicted to fail",
    State.OK: "works",
    State.UNTESTED: "not tested, or some probes failed",
}
NEXT = "next"


def headline(report: Report) -> str:
    """Return the sentence that follows the verdict."""
    if report.verdict is Verdict.INCONCLUSIVE:
        return report.incomplete
    if report.verdict is Verdict.BROKEN:
        errors = [finding for finding in report.findings if finding.severity in (Severity.ERROR, report.gate.fail_on)]
        causes = list(dict.fromkeys(finding.cause for finding in errors))
        return f"{count(len(errors), 'fault')}: {some_of(causes, 3)}."
    if report.findings:
        return "No errors: nothing is known to depend on what was found."
    return "No fault found on the paths that were tested."


def qualifiers(finding: Finding) -> str:
    return ", ".join(filter(None, (finding.basis, STANDINGS[finding.standing])))


def rows(finding: Finding) -> list[tuple[str, str]]:
    """Return a finding's details as (label, text): the evidence first, and the next commands last."""
    found = [line.partition(": ")[::2] for line in finding.evidence]
    if finding.alternatives:
        found.append(("or else", f"{', '.join(finding.alternatives)}: the evidence fits that just as well"))
    found += [("ruled out", item) for item in finding.ruled_out]
    if finding.explains:
        found.append(("explains", some_of(finding.explains)))
    return found + [(NEXT, command) for command in finding.next]


def gaps(report: Report) -> list[tuple[str, list[str]]]:
    """Group what was not tested by the reason, with nodes first."""
    by_reason = defaultdict(list)
    for gap in report.untested:
        by_reason[gap.why].append(gap.what)
    return sorted(by_reason.items(), key=lambda reason: refs.kind(reason[1][0]) != "node")


def gate(report: Report) -> str:
    """Sum up the gate in one line. Empty unless the user has set expectations, waivers or a baseline."""
    result = report.gate
    if not result.is_set:
        return ""
    stopping = sum(map(result.stops, report.findings))
    held = sum(expectation.result is Mark.PASSED for expectation in result.expectations)
    parts = [count(stopping, "new fault") if stopping else "no new fault"]
    parts += [f"{held} of {count(len(result.expectations), 'expectation')} met"] * bool(result.expectations)
    for standing in (Standing.KNOWN, Standing.WAIVED):
        if number := sum(finding.standing is standing for finding in report.findings):
            parts.append(f"{count(number, 'finding')} {STANDINGS[standing]}")
    return "; ".join(parts)


def waiver(use: WaiverUse) -> str:
    if use.state is WaiverState.UNUSED:
        return "matches no finding, and can be removed"
    return f"{'expired on' if use.state is WaiverState.EXPIRED else 'holds until'} {use.expires}: {use.reason}"


def platform(report: Report) -> str:
    cluster = report.cluster
    cni = cluster.cni or ("CNI not recognised" if cluster.nodes else "")
    parts = (cluster.context, cluster.kubernetes, cni, cluster.service_proxy, cluster.mesh)
    return ", ".join(filter(None, (*parts, "redacted" if report.redacted else "")))


def totals(report: Report) -> str:
    cluster = report.cluster
    # An account that has only some namespaces sees their Services, and no node.
    nodes = [count(cluster.nodes, "node")] if cluster.nodes or not cluster.services else []
    counts = (*nodes, count(cluster.services, "Service"), count(cluster.probes, "probe"))
    only = f" (only in {some_of(cluster.namespaces, 3)})" if cluster.namespaces else ""
    return f"{calls(report)}. {', '.join(counts)}, {cluster.seconds:.0f} s{only}"


def calls(report: Report) -> str:
    counts = Counter(statuses_of(report))
    parts = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status] or status is Status.BROKEN)
    return f"{count(len(report.calls), 'call')}: {parts}" if report.calls else "0 calls"
