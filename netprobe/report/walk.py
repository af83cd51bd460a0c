"""One path for a terminal: its steps in order, and then the cause."""

from collections.abc import Iterator

from rich.text import Text

from netprobe.model.question import StepResult, Walk, WalkStep
from netprobe.model.report import Basis, Verdict
from netprobe.report import terminal
from netprobe.report.text import printable

MARKS = {
    StepResult.OK: ("ok", "green"),
    StepResult.FAILED: ("FAILED", "bold red"),
    StepResult.UNKNOWN: ("unknown", "yellow"),
    StepResult.UNTESTED: ("untested", "dim"),
}


def render(walk: Walk) -> str:
    return terminal.capture(lambda width: _lines(walk, width))


def _lines(walk: Walk, width: int) -> Iterator[Text]:
    yield Text(printable(f"{walk.source} -> {walk.target}"), "bold")
    yield Text(printable(f"probed from {walk.probed_from}"), "dim")
    for step in walk.steps:
        mark, style = MARKS[step.result]
        yield terminal.labelled(f"  {mark:9}{step.name:15}{_time(step):>10}  ", style, step.detail, width)
    for gap in walk.untested:
        yield terminal.labelled("NOT TESTED  ", "bold", f"{gap.what} ({gap.why})", width)
    for finding in reversed(walk.findings):
        yield Text()
        yield from terminal.finding_lines(finding, width)
    if walk.verdict is Verdict.HEALTHY:
        yield Text()
        yield Text.assemble(("HEALTHY", "bold green"), "  Nothing on this path stops the call.")
    elif walk.verdict is Verdict.INCONCLUSIVE:
        yield Text()
        yield terminal.labelled("INCONCLUSIVE  ", "bold yellow", walk.incomplete, width)


def _time(step: WalkStep) -> str:
    if step.ms is None:
        return "predicted" if step.basis is Basis.PREDICTED else ""
    return f"{step.ms / 1000:.1f} s" if step.ms >= 1000 else f"{step.ms:.{2 if step.ms < 1 else 1}f} ms"
