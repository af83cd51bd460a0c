"""The report's calls as a table for a terminal, the gravest first."""

from collections.abc import Iterator

from rich.text import Text

from netprobe.model import refs
from netprobe.model.analysis import Analysis, TracedCall
from netprobe.report import terminal
from netprobe.report.call_status import Status, statuses_of
from netprobe.report.text import printable

HEADINGS = ("STATE", "FROM", "DIALS", "TO", "SEEN IN")
STYLES = {
    Status.BROKEN: "bold red",
    Status.WOULD_FAIL: "yellow",
    Status.DENIED: "magenta",
    Status.UNKNOWN: "yellow",
    Status.PREDICTED: "",
    Status.SEEN: "green",
}


def render(analysis: Analysis) -> str:
    return terminal.capture(lambda _: _lines(analysis))


def _lines(analysis: Analysis) -> Iterator[Text]:
    judged = sorted(zip(statuses_of(analysis.report), analysis.calls, strict=True), key=lambda pair: pair[0].rank)
    if not judged:
        yield Text("No call is known.\n")
        return
    rows = [("dim", HEADINGS), *((STYLES[status], _row(status, call)) for status, call in judged)]
    widths = [max(len(row[column]) for _, row in rows) for column in range(len(HEADINGS))]
    for style, row in rows:
        state, *others = (cell.ljust(width + 2) for cell, width in zip(row, widths, strict=True))
        yield Text.assemble((state, style), ("".join(others).rstrip(), "dim" if row is HEADINGS else ""))
    yield Text()


def _row(status: Status, call: TracedCall) -> tuple[str, ...]:
    summary = call.summary
    cells = (
        f"{status}, at {call.failing_step}" if call.failing_step else status,
        summary["from"].removeprefix("workload/"),
        f"{summary['dials']}/{summary['protocol']}".removesuffix("/TCP"),
        "outside" if refs.kind(summary["to"]) == "url" else summary["to"] or "nothing",
        ", ".join(summary["seen_in"]),
    )
    return tuple(map(printable, cells))
