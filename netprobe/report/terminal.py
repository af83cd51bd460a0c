"""The report for a terminal: the cause first, then why to believe it, then what to type."""

import textwrap
from collections.abc import Callable, Iterator
from io import StringIO

from rich.console import Console
from rich.text import Text

from netprobe.model.report import Finding, GateResult, Mark, Report, Severity, Verdict, WaiverState
from netprobe.report import call_changes, wording
from netprobe.report.text import printable, some_of

HEADING_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.INFO: "bold blue"}
MARK_STYLES = {Mark.PASSED: "green", Mark.FAILED: "bold red", Mark.UNKNOWN: "yellow"}
LABEL_STYLES = {"fails": "red", "works": "green", "next": "bold cyan", "or else": "yellow"}
LABEL_WIDTH = 13
MOST_GAPS = 8


def render(report: Report, footer: str = "") -> str:
    return capture(lambda width: _lines(report, width, footer))


def capture(lines: Callable[[int], Iterator[Text]]) -> str:
    """Render the lines to text that is coloured and wrapped to suit standard output."""
    console = Console()
    # A log or a pipe gets whole lines, which can be searched.
    width = min(console.width, 140) if console.is_terminal else 10_000
    # Console.capture() would still touch standard output, whose errors the caller has to report.
    page = Console(file=(text := StringIO()), force_terminal=console.is_terminal, no_color=console.no_color)
    for line in lines(width):
        page.print(line, soft_wrap=True)
    return text.getvalue()


def _lines(report: Report, width: int, footer: str) -> Iterator[Text]:
    for finding in report.findings:
        yield from finding_lines(finding, width)
        yield Text()
    if report.verdict is Verdict.HEALTHY:
        yield Text.assemble(("HEALTHY", "bold green"), f"  {wording.headline(report)}")
    elif report.incomplete:
        heading = "INCONCLUSIVE" if report.verdict is Verdict.INCONCLUSIVE else "INCOMPLETE"
        yield labelled(f"{heading}  ", "bold yellow", report.incomplete, width)
    yield from _gaps(report, width)
    if report.changes:
        yield from section_lines(call_changes.sections(report.changes, "report.json"), width)
        yield labelled("BASELINE".ljust(12), "bold", call_changes.summary(report.changes), width)
    yield from _gate(report, width)
    yield Text(printable(wording.platform(report)), "dim")
    yield Text(printable(f"{wording.totals(report)}. {footer}".strip()))


def finding_lines(finding: Finding, width: int) -> Iterator[Text]:
    heading = (wording.HEADINGS[finding.severity], HEADING_STYLES[finding.severity])
    yield Text.assemble(heading, "  ", (finding.cause, "bold"), f"  ({wording.qualifiers(finding)})")
    yield labelled("  ", "", finding.summary, width)
    previous = ""
    for label, text in wording.rows(finding):
        shown = printable(f"  {label if label != previous else ''}").ljust(LABEL_WIDTH)
        # A command is never wrapped, or it couldn't be pasted.
        yield labelled(shown, LABEL_STYLES.get(label, "dim"), text, 10_000 if label == wording.NEXT else width)
        previous = label
    if finding.fix:
        yield labelled("  fix".ljust(LABEL_WIDTH), LABEL_STYLES["next"], "netprobe has not applied this:", width)
        # At the margin, so that it can be pasted.
        yield from (Text(printable(line), "cyan") for line in finding.fix.splitlines())


def _gaps(report: Report, width: int) -> Iterator[Text]:
    reasons = wording.gaps(report)
    for position, (why, whats) in enumerate(reasons[:MOST_GAPS]):
        yield labelled(("" if position else "NOT TESTED").ljust(12), "bold", f"{some_of(whats)} ({why})", width)
    if rest := sum(len(whats) for _, whats in reasons[MOST_GAPS:]):
        yield Text(f"{'':12}and {rest} more, in report.json")


def _gate(report: Report, width: int) -> Iterator[Text]:
    gate = report.gate
    if not gate.is_set:
        return
    yield from gate_lines(gate, wording.gate(report), width)
    # Show the ids, since a waiver has to name one.
    for finding in filter(gate.stops, report.findings):
        yield labelled("  stopped by".ljust(LABEL_WIDTH), "red", finding.id, 10_000)


def gate_lines(gate: GateResult, summary: str, width: int) -> Iterator[Text]:
    yield labelled(f"GATE {gate.result.upper()}  ", f"bold {MARK_STYLES[gate.result]}", summary, width)
    for expectation in gate.expectations:
        yield labelled(
            f"  {expectation.result}".ljust(LABEL_WIDTH), MARK_STYLES[expectation.result], expectation.name, width
        )
        yield labelled(" " * LABEL_WIDTH, "", f"{expectation.detail} ({expectation.basis})", width)
    for use in gate.waivers:
        style = "dim" if use.state is WaiverState.APPLIED else "yellow"
        yield labelled("  waiver".ljust(LABEL_WIDTH), style, f"{use.id} {wording.waiver(use)}", width)


def section_lines(sections: list[call_changes.Section], width: int) -> Iterator[Text]:
    for label, style, rows in sections:
        heading = f"{label} ".ljust(12)
        for position, row in enumerate(rows):
            yield labelled(" " * len(heading) if position else heading, style, row, width)


def labelled(label: str, style: str, text: str, width: int) -> Text:
    lines = textwrap.wrap(printable(text), max(width - len(label), 30), break_long_words=False, break_on_hyphens=False)
    return Text.assemble((label, style), f"\n{' ' * len(label)}".join(lines))
