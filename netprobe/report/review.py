"""What `policy --baseline` and `policy --config` make of some manifests, for a terminal and in Markdown."""

from collections.abc import Iterator

from rich.text import Text

from netprobe.model.call_changes import Comparison
from netprobe.model.report import GateResult, Mark, WaiverState
from netprobe.report import call_changes, markdown, terminal
from netprobe.report.markdown_text import document, escaped
from netprobe.report.text import count

FULL_LIST = "--format json"


def render(comparison: Comparison | None, gate: GateResult | None) -> str:
    return terminal.capture(lambda width: _lines(comparison, gate, width))


def as_markdown(comparison: Comparison | None, gate: GateResult | None, result: Mark, notes: list[str]) -> str:
    heading = f"{markdown.MARK_SIGNS[result]} netprobe policy: {result}"
    if result is Mark.UNKNOWN and comparison and comparison.calls and (unjudged := comparison.calls.in_doubt):
        heading = f"{markdown.MARK_SIGNS[Mark.UNKNOWN]} netprobe policy: {count(len(unjudged), 'call')} may break"
    blocks = [f"## {heading}"]
    if comparison:
        blocks += call_changes.markdown_blocks(comparison, FULL_LIST)
    if gate:
        blocks.append(f"### {markdown.MARK_SIGNS[gate.result]} Gate {gate.result}: {_tally(gate)}")
        blocks += markdown.gate_tables(gate, FULL_LIST)
    return document(*blocks, caveat_list(notes), "Predicted from the manifests. Nothing was probed.")


def caveat_list(notes: list[str]) -> str:
    return "\n".join(f"- {escaped(note)}" for note in call_changes.some_lines(notes, FULL_LIST))


def _lines(comparison: Comparison | None, gate: GateResult | None, width: int) -> Iterator[Text]:
    if comparison:
        yield from terminal.section_lines(call_changes.sections(comparison, FULL_LIST), width)
        yield terminal.labelled("", "", call_changes.summary(comparison), width)
    if gate:
        yield from terminal.gate_lines(gate, _tally(gate), width)
        # A waiver has to name the id.
        waived = _waived(gate)
        for each in (each for each in gate.expectations if each.result is gate.result is not Mark.PASSED):
            if each.id not in waived:
                yield terminal.labelled("  stopped by".ljust(terminal.LABEL_WIDTH), "red", each.id, 10_000)


def _tally(gate: GateResult) -> str:
    results = [expectation.result for expectation in gate.expectations]
    parts = [f"{results.count(Mark.PASSED)} of {count(len(results), 'expectation')} met"]
    others = ((results.count(Mark.FAILED), "failed"), (results.count(Mark.UNKNOWN), "can't be judged"))
    parts += [f"{number} {words}" for number, words in (*others, (len(_waived(gate)), "waived")) if number]
    return "; ".join(parts)


def _waived(gate: GateResult) -> set[str]:
    return {use.id for use in gate.waivers if use.state is WaiverState.APPLIED}
