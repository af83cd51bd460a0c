"""A summary in GitHub's Markdown, for a job's page or a pull request."""

from collections.abc import Iterator

from netprobe.model.report import Finding, GateResult, Mark, Report, Severity, Verdict
from netprobe.report import call_changes, wording
from netprobe.report.application.folding import View
from netprobe.report.markdown_text import MOST_ROWS, code_block, escaped, table
from netprobe.report.mermaid import key_to, to_mermaid
from netprobe.report.text import some_of

VERDICT_SIGNS = {Verdict.HEALTHY: "✅", Verdict.BROKEN: "❌", Verdict.INCONCLUSIVE: "❔"}
SIGNS = {
    Severity.ERROR: "❌",
    Severity.WARNING: "⚠️",
    Severity.INFO: "\N{INFORMATION SOURCE}\N{VARIATION SELECTOR-16}",
}
MARK_SIGNS = {Mark.PASSED: "✅", Mark.FAILED: "❌", Mark.UNKNOWN: "❔"}
# GitHub drops a job's summary that is over 1 MiB.
MOST_FINDINGS = 25


def to_markdown(report: Report, overview: View) -> bytes:
    return ("\n\n".join(filter(None, _blocks(report, overview))) + "\n").encode()


def _blocks(report: Report, overview: View) -> Iterator[str]:
    yield f"## {VERDICT_SIGNS[report.verdict]} netprobe: {report.verdict}"
    yield escaped(wording.headline(report))
    if report.incomplete and report.verdict is not Verdict.INCONCLUSIVE:
        yield f"**Incomplete.** {escaped(report.incomplete)}"
    for finding in report.findings[:MOST_FINDINGS]:
        yield from _finding(finding)
    if report.findings[MOST_FINDINGS:]:
        yield f"And {len(report.findings) - MOST_FINDINGS:,} more findings, in `report.json`."
    if (gate := report.gate).is_set:
        yield f"### {MARK_SIGNS[gate.result]} Gate {gate.result}: {wording.gate(report)}"
        yield from gate_tables(gate, "report.json")
    if report.changes:
        yield "### Since the baseline"
        yield from call_changes.markdown_blocks(report.changes, "report.json")
    if flowchart := to_mermaid(overview):
        yield from ("### Who calls whom", code_block("mermaid", flowchart), escaped(key_to(overview)))
    yield table(("Not tested", "Why"), ((some_of(whats), why) for why, whats in wording.gaps(report)))
    yield escaped(". ".join(filter(None, (wording.totals(report), wording.platform(report)))) + ".")


def gate_tables(gate: GateResult, full_list: str) -> Iterator[str]:
    marked = (
        (f"{MARK_SIGNS[judged.result]} {judged.result}", judged.name, f"{judged.detail} ({judged.basis})")
        for judged in gate.expectations
    )
    yield table(("Result", "Expectation", "Evidence"), marked, full_list)
    yield table(("Waiver", "State"), ((use.id, wording.waiver(use)) for use in gate.waivers), full_list)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"### {SIGNS[finding.severity]} `{finding.cause}` ({finding.severity}, {wording.qualifiers(finding)})"
    yield escaped(finding.summary)
    rows = [*(row for row in wording.rows(finding) if row[0] != wording.NEXT), ("id", finding.id)]
    yield "\n".join(f"- **{escaped(label)}** {escaped(text)}" for label, text in rows[:MOST_ROWS])
    yield code_block("sh", finding.next)
    if finding.fix:
        yield "This manifest would allow the call. netprobe has not applied it."
        yield code_block("yaml", finding.fix.splitlines())
