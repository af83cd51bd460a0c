"""One path for a terminal: its steps in order, and then the cause."""

from collections.abc import Iterator

from rich.text import Text

from netprobe.model.question import StepResult, WhyAnswer, WhyStep
from netprobe.model.report import Basis, Verdict
from netprobe.report import terminal
from netprobe.report.text import printable

MARKS = {
    StepResult.OK: ("ok", "green"),
    StepResult.FAILED: ("FAILED", "bold red"),
    StepResult.UNKNOWN: ("unknown", "yellow"),
    StepResult.UNTESTED: ("untested", "dim"),
}


def render(answer: WhyAnswer) -> str:
    return terminal.capture(lambda width: _lines(answer, width))


def _lines(answer: WhyAnswer, width: int) -> Iterator[Text]:
    yield Text(printable(f"{answer.source} -> {answer.target}"), "bold")
    yield Text(printable(f"probed from {answer.probed_from}"), "dim")
    for step in answer.steps:
        mark, style = MARKS[step.result]
        yield terminal.labelled(f"  {mark:9}{step.name:15}{time_of(step):>10}  ", style, step.detail, width)
    for gap in answer.untested:
        yield terminal.labelled("NOT TESTED  ", "bold", f"{gap.what} ({gap.why})", width)
    for finding in reversed(answer.findings):
        yield Text()
        yield from terminal.finding_lines(finding, width)
    if answer.verdict is Verdict.HEALTHY:
        yield Text()
        yield Text.assemble(("HEALTHY", "bold green"), "  Nothing on this path stops the call.")
    elif answer.verdict is Verdict.INCONCLUSIVE:
        yield Text()
        yield terminal.labelled("INCONCLUSIVE  ", "bold yellow", answer.incomplete, width)


def time_of(step: WhyStep) -> str:
    if step.ms is None:
        return "predicted" if step.basis is Basis.PREDICTED else ""
    return f"{step.ms / 1000:.1f} s" if step.ms >= 1000 else f"{step.ms:.{2 if step.ms < 1 else 1}f} ms"
