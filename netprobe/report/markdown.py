"""A summary in GitHub's Markdown, for a job's page or a pull request."""

import re
from collections.abc import Iterable, Iterator

from netprobe.model.report import Finding, Mark, Report, Severity, Verdict
from netprobe.report import wording
from netprobe.report.text import printable, some_of

VERDICT_SIGNS = {Verdict.HEALTHY: "✅", Verdict.BROKEN: "❌", Verdict.INCONCLUSIVE: "❔"}
SIGNS = {
    Severity.ERROR: "❌",
    Severity.WARNING: "⚠️",
    Severity.INFO: "\N{INFORMATION SOURCE}\N{VARIATION SELECTOR-16}",
}
MARK_SIGNS = {Mark.PASSED: "✅", Mark.FAILED: "❌", Mark.UNKNOWN: "❔"}
# GitHub drops a job's summary that is over 1 MiB.
MOST_FINDINGS, MOST_ROWS, MOST_LETTERS = 25, 100, 600
MARKUP = re.compile(r"[\\`*_\[\]<|~&$#!]|^[>+=-]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")
# GitHub makes a link, a mention or an emoji of these even when they are escaped, but not inside a code span.
LINKED = re.compile(
    r"""((?:[a-z]+://|www\.|[\w.+-]*@|:[a-z+][\w+-]*:)(?:[^\s`|\\]*[^\s`|\\.,;:)"”])?)""", re.IGNORECASE
)


def to_markdown(report: Report) -> bytes:
    return ("\n\n".join(filter(None, _blocks(report))) + "\n").encode()


def _blocks(report: Report) -> Iterator[str]:
    yield f"## {VERDICT_SIGNS[report.verdict]} netprobe: {report.verdict}"
    yield _text(wording.headline(report))
    if report.incomplete and report.verdict is not Verdict.INCONCLUSIVE:
        yield f"**Incomplete.** {_text(report.incomplete)}"
    for finding in report.findings[:MOST_FINDINGS]:
        yield from _finding(finding)
    if report.findings[MOST_FINDINGS:]:
        yield f"And {len(report.findings) - MOST_FINDINGS:,} more findings, in `report.json`."
    if (gate := report.gate).is_set:
        yield f"### {MARK_SIGNS[gate.result]} Gate {gate.result}: {wording.gate(report)}"
        marked = (
            (f"{MARK_SIGNS[judged.result]} {judged.result}", judged.name, f"{judged.detail} ({judged.basis})")
            for judged in gate.expectations
        )
        yield _table(("Result", "Expectation", "Evidence"), marked)
        yield _table(("Waiver", "State"), ((use.id, wording.waiver(use)) for use in gate.waivers))
    yield _table(("Not tested", "Why"), ((some_of(whats), why) for why, whats in wording.gaps(report)))
    yield _text(". ".join(filter(None, (wording.totals(report), wording.platform(report)))) + ".")


def _finding(finding: Finding) -> Iterator[str]:
    yield f"### {SIGNS[finding.severity]} `{finding.cause}` ({finding.severity}, {wording.qualifiers(finding)})"
    yield _text(finding.summary)
    rows = [*(row for row in wording.rows(finding) if row[0] != wording.NEXT), ("id", finding.id)]
    yield "\n".join(f"- **{_text(label)}** {_text(text)}" for label, text in rows[:MOST_ROWS])
    yield _code("sh", finding.next)
    if finding.fix:
        yield "This manifest would allow the call. netprobe has not applied it."
        yield _code("yaml", finding.fix.splitlines())


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    if not (body := list(rows)):
        return ""
    lines = [headings, ("---",) * len(headings), *(tuple(map(_text, row)) for row in body[:MOST_ROWS])]
    rest = f"\n\nAnd {len(body) - MOST_ROWS:,} more, in `report.json`." if body[MOST_ROWS:] else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + rest


def _code(language: str, lines: Iterable[str]) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""


def _text(text: str) -> str:
    text = printable(text).strip()
    pieces = LINKED.split(text if len(text) <= MOST_LETTERS else f"{text[:MOST_LETTERS]}…")
    return "".join(f"`{piece}`" if odd % 2 else MARKUP.sub(r"\\\g<0>", piece) for odd, piece in enumerate(pieces))
