"""topology.svg and topology.png: the verdict, the map and a key, in a picture that can be shared by itself."""

from __future__ import annotations

import warnings

import matplotlib.style
import networkx as nx

from netprobe.model.analysis import Analysis, LinkKind, State
from netprobe.model.report import Report, Severity, Verdict
from netprobe.report import wording
from netprobe.report.layout import Layout, lay_out
from netprobe.report.picture import lines
from netprobe.report.picture.canvas import Canvas, Rect, fitted, width_of, wrapped
from netprobe.report.picture.columns import MARGIN, WIDTH, Columns
from netprobe.report.picture.lines import AMBER, GREEN, GREY, INK, QUIET, RED, RULE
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
    """Return the picture's content for each file suffix: svg and png."""
    with matplotlib.style.context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = compose(analysis.report, lay_out(analysis, graph))
        return {suffix: canvas.saved(suffix) for suffix in ("svg", "png")}


def compose(report: Report, layout: Layout) -> Canvas:
    summary = _summary(report)
    top = HEADER + sum(LINE + 8 * bold for *_, bold in summary) + 8
    columns = Columns(layout, top)
    bottom = columns.bottom if layout.boxes else top
    canvas = Canvas(WIDTH, bottom + FOOTER)
    _draw_verdict(canvas, report)
    y = HEADER - LINE / 2
    for text, colour, bold in summary:
        y += LINE + 8 * bold
        canvas.text((MARGIN, y - 8), text, 13.5, colour, bold)
    canvas.line([(MARGIN, top - 8), (WIDTH - MARGIN, top - 8)], edgecolor=RULE, linewidth=0.8)
    if layout.boxes:
        columns.draw(canvas)
        _draw_key(canvas, layout, bottom + 22)
    return canvas


def _summary(report: Report) -> list[Line]:
    def paragraph(heading: str, colour: str, text: str) -> list[Line]:
        return [
            (fitted(heading, ROOM, 13.5, True), colour, True),
            *((line, INK, False) for line in wrapped(text, ROOM, 13.5, 2)),
        ]

    summary = []
    for finding in report.findings[:MOST_FINDINGS]:
        heading = f"{finding.cause}  ({finding.severity}, {wording.qualifiers(finding)})"
        summary += paragraph(heading, SEVERITY_COLOURS[finding.severity], finding.summary)
    if rest := report.findings[MOST_FINDINGS:]:
        summary.append((f"and {count(len(rest), 'more finding')}, in report.html", QUIET, True))
    if report.incomplete:
        summary += paragraph("The survey is incomplete", QUIET, report.incomplete)
    return summary or [(wording.headline(report), INK, True)]


def _draw_verdict(canvas: Canvas, report: Report) -> None:
    word = report.verdict.upper()
    right = MARGIN + width_of(word, 17, True) + 28
    canvas.box(Rect(MARGIN, 28, right, 64), 7, facecolor=VERDICT_COLOURS[report.verdict], linewidth=0)
    canvas.text(((MARGIN + right) / 2, 52), word, 17, "white", bold=True, ha="center")
    room = WIDTH - MARGIN - right - 120
    canvas.text((right + 16, 42), fitted(wording.platform(report), room, 11.5), 11.5, QUIET)
    canvas.text((right + 16, 59), wording.totals(report), 11.5, QUIET)
    canvas.text((WIDTH - MARGIN, 51), "netprobe", 13, GREY, bold=True, ha="right")


def _draw_key(canvas: Canvas, layout: Layout, y: float) -> None:
    """Draw a key with only the kinds of line that this map has."""
    links = list(filter(layout.is_drawn, layout.links))
    heavy = {link.state for link in links if link.direct} | {stub.state for stub in layout.stubs if stub.direct}
    heavy |= {State.BROKEN for _ in layout.splits}
    thin = {stub.state for stub in layout.stubs if not stub.direct}
    thin |= {link.state for link in links if not link.direct and link.kind is LinkKind.CALLS}
    entries = [(state, True, "", wording.STATE_WORDS[state]) for state in State if state in heavy]
    entries += [
        (state, False, "", "fails as a result" if state is State.BROKEN and heavy else wording.STATE_WORDS[state])
        for state in State
        if state in thin and (state is State.BROKEN or state not in heavy)
    ]
    entries += [(State.OK, False, GREY, "is served by")] * any(link.kind is LinkKind.SERVED_BY for link in links)
    x: float = MARGIN
    for state, is_heavy, colour, words in entries:
        lines.link(canvas, [(x, y), (x + 44, y)], state, is_heavy, colour)
        if is_heavy:
            lines.sign(canvas, (x + 22, y), state)
        canvas.text((x + 52, y + 4), words, 11, QUIET)
        x += 52 + width_of(words, 11) + 22
