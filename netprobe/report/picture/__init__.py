"""The topology as a picture that can stand alone in an incident's channel: the verdict, the map and a key."""

from __future__ import annotations

import warnings

import matplotlib.style
import networkx as nx

from netprobe.model.analysis import Analysis, LinkKind, State
from netprobe.model.report import Report, Severity, Verdict
from netprobe.report import outline
from netprobe.report.picture import lines
from netprobe.report.picture.board import MARGIN, WIDTH, Board
from netprobe.report.picture.canvas import Canvas, Rect, fitted, width_of, wrapped
from netprobe.report.picture.lines import AMBER, GREEN, GREY, INK, QUIET, RED, RULE
from netprobe.report.sketch import Sketch, sketch
from netprobe.report.text import count

VERDICT_COLOURS = {Verdict.HEALTHY: GREEN, Verdict.BROKEN: RED, Verdict.INCONCLUSIVE: QUIET}
SEVERITY_COLOURS = {Severity.ERROR: RED, Severity.WARNING: AMBER, Severity.INFO: QUIET}
# The user's own matplotlibrc is set aside too. In the SVG, text stays text that can be searched.
STYLE = ("default", {"svg.fonttype": "none", "svg.hashsalt": "netprobe", "text.hinting": "none"})
MOST_FINDINGS, LINE, HEADER, FOOTER = 3, 20, 84, 56
ROOM = WIDTH - 2 * MARGIN
Line = tuple[str, str, bool]
"""Its text, its colour, and whether it starts a paragraph in bold."""


def draw(analysis: Analysis, graph: nx.DiGraph[str]) -> dict[str, bytes]:
    """By the file's suffix."""
    with matplotlib.style.context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = compose(analysis.report, sketch(analysis, graph))
        return {suffix: canvas.saved(suffix) for suffix in ("svg", "png")}


def compose(report: Report, drawing: Sketch) -> Canvas:
    story = _story(report)
    top = HEADER + sum(LINE + 8 * bold for *_, bold in story) + 8
    board = Board(drawing, top)
    bottom = board.bottom if drawing.boxes else top
    canvas = Canvas(WIDTH, bottom + FOOTER)
    _draw_verdict(canvas, report)
    y = HEADER - LINE / 2
    for text, colour, bold in story:
        y += LINE + 8 * bold
        canvas.text((MARGIN, y - 8), text, 13.5, colour, bold)
    canvas.line([(MARGIN, top - 8), (WIDTH - MARGIN, top - 8)], edgecolor=RULE, linewidth=0.8)
    if drawing.boxes:
        board.draw(canvas)
        _draw_key(canvas, drawing, bottom + 22)
    return canvas


def _story(report: Report) -> list[Line]:
    def paragraph(heading: str, colour: str, text: str) -> list[Line]:
        return [
            (fitted(heading, ROOM, 13.5, True), colour, True),
            *((line, INK, False) for line in wrapped(text, ROOM, 13.5, 2)),
        ]

    story = []
    for finding in report.findings[:MOST_FINDINGS]:
        heading = f"{finding.cause}  ({finding.severity}, {outline.qualities(finding)})"
        story += paragraph(heading, SEVERITY_COLOURS[finding.severity], finding.summary)
    if rest := report.findings[MOST_FINDINGS:]:
        story.append((f"and {count(len(rest), 'more finding')}, in report.html", QUIET, True))
    if report.incomplete:
        story += paragraph("The survey is incomplete", QUIET, report.incomplete)
    return story or [(outline.headline(report), INK, True)]


def _draw_verdict(canvas: Canvas, report: Report) -> None:
    word = report.verdict.upper()
    right = MARGIN + width_of(word, 17, True) + 28
    canvas.box(Rect(MARGIN, 28, right, 64), 7, facecolor=VERDICT_COLOURS[report.verdict], linewidth=0)
    canvas.text(((MARGIN + right) / 2, 52), word, 17, "white", bold=True, ha="center")
    room = WIDTH - MARGIN - right - 120
    canvas.text((right + 16, 42), fitted(outline.platform(report), room, 11.5), 11.5, QUIET)
    canvas.text((right + 16, 59), outline.extent(report), 11.5, QUIET)
    canvas.text((WIDTH - MARGIN, 51), "netprobe", 13, GREY, bold=True, ha="right")


def _draw_key(canvas: Canvas, drawing: Sketch, y: float) -> None:
    """Only what the map has."""
    wires = list(filter(drawing.is_drawn, drawing.wires))
    heavy = {wire.state for wire in wires if wire.direct} | {stub.state for stub in drawing.stubs if stub.direct}
    heavy |= {State.BROKEN for _ in drawing.splits}
    thin = {stub.state for stub in drawing.stubs if not stub.direct}
    thin |= {wire.state for wire in wires if not wire.direct and wire.kind is LinkKind.CALLS}
    entries = [(state, True, "", outline.STATE_WORDS[state]) for state in State if state in heavy]
    entries += [
        (state, False, "", "fails as a result" if state is State.BROKEN and heavy else outline.STATE_WORDS[state])
        for state in State
        if state in thin and (state is State.BROKEN or state not in heavy)
    ]
    entries += [(State.OK, False, GREY, "is served by")] * any(wire.kind is LinkKind.SERVED_BY for wire in wires)
    x: float = MARGIN
    for state, is_heavy, colour, words in entries:
        lines.link(canvas, [(x, y), (x + 44, y)], state, is_heavy, colour)
        if is_heavy:
            lines.sign(canvas, (x + 22, y), state)
        canvas.text((x + 52, y + 4), words, 11, QUIET)
        x += 52 + width_of(words, 11) + 22
