"""topology.svg and topology.png: the verdict and the maps, in a picture that can be shared by itself."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import matplotlib.style

from netprobe.model.report import Report, Severity, Verdict
from netprobe.report import wording
from netprobe.report.application.geometry import Rect
from netprobe.report.maps import Maps
from netprobe.report.network import lay_out
from netprobe.report.picture.application import draw_application, height_of
from netprobe.report.picture.canvas import Canvas, fitted, width_of, wrapped
from netprobe.report.picture.lines import AMBER, GREEN, GREY, INK, QUIET, RED, RULE
from netprobe.report.picture.network import Columns
from netprobe.report.text import count

VERDICT_COLOURS = {Verdict.HEALTHY: GREEN, Verdict.BROKEN: RED, Verdict.INCONCLUSIVE: QUIET}
SEVERITY_COLOURS = {Severity.ERROR: RED, Severity.WARNING: AMBER, Severity.INFO: QUIET}
# The user's own matplotlibrc is set aside too. In the SVG, text stays text that can be searched.
STYLE = ("default", {"svg.fonttype": "none", "svg.hashsalt": "netprobe", "text.hinting": "none"})
NARROWEST, MARGIN = 1000, 32
MOST_FINDINGS, LINE, HEADER, PANEL_TITLE = 3, 20, 84, 36
Line = tuple[str, str, bool]
"""Its text, its colour, and whether it starts a paragraph in bold."""


class Panel(NamedTuple):
    title: str
    width: float
    height: float
    draw: Callable[[Canvas], None]


def draw(maps: Maps) -> dict[str, bytes]:
    """Return the picture's content for each file suffix: svg and png."""
    with matplotlib.style.context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = compose(maps)
        return {suffix: canvas.saved(suffix) for suffix in ("svg", "png")}


def compose(maps: Maps) -> Canvas:
    report, panels = maps.analysis.report, _panels(maps)
    width = round(max([NARROWEST, *(panel.width + 2 * MARGIN for panel in panels)]))
    summary = _summary(report, NARROWEST - 2 * MARGIN)
    top: float = HEADER + sum(LINE + 8 * bold for *_, bold in summary)
    canvas = Canvas(width, round(top + sum(PANEL_TITLE + panel.height + 8 for panel in panels) + 16))
    _draw_verdict(canvas, report, width)
    y = HEADER - LINE / 2
    for text, colour, bold in summary:
        y += LINE + 8 * bold
        canvas.text((MARGIN, y - 8), text, 13.5, colour, bold)
    for panel in panels:
        canvas.line([(MARGIN, top), (width - MARGIN, top)], edgecolor=RULE, linewidth=0.8)
        canvas.text((MARGIN, top + 24), panel.title, 11, QUIET, bold=True)
        with canvas.from_corner((MARGIN - 8, top + PANEL_TITLE)):
            panel.draw(canvas)
        top += PANEL_TITLE + panel.height + 8
    return canvas


def _panels(maps: Maps) -> list[Panel]:
    """The application is drawn if it has anything to show, and the nodes' network if it leads or has a fault."""
    panels, drawing = [], maps.overview_drawing
    if drawing.tiles and (drawing.arrows or not maps.leads_with_the_network):
        draw_it = partial(draw_application, application=maps.application, drawing=drawing)
        panels.append(Panel("WHO CALLS WHOM", drawing.width, height_of(drawing), draw_it))
    if maps.leads_with_the_network or maps.has_fault_in_the_network:
        columns = Columns(lay_out(maps.analysis, maps.graph))
        network = Panel("THE NODES' NETWORK", columns.width, columns.height, columns.draw)
        panels.insert(0 if maps.leads_with_the_network else 1, network)
    return panels


def _summary(report: Report, room: float) -> list[Line]:
    def paragraph(heading: str, colour: str, text: str) -> list[Line]:
        return [
            (fitted(heading, room, 13.5, True), colour, True),
            *((line, INK, False) for line in wrapped(text.replace("`", ""), room, 13.5, 2)),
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


def _draw_verdict(canvas: Canvas, report: Report, width: float) -> None:
    word = report.verdict.upper()
    right = MARGIN + width_of(word, 17, True) + 28
    canvas.box(Rect(MARGIN, 28, right, 64), 7, facecolor=VERDICT_COLOURS[report.verdict], linewidth=0)
    canvas.text(((MARGIN + right) / 2, 52), word, 17, "white", bold=True, ha="center")
    room = width - MARGIN - right - 120
    canvas.text((right + 16, 42), fitted(wording.platform(report), room, 11.5), 11.5, QUIET)
    canvas.text((right + 16, 59), fitted(wording.totals(report), room, 11.5), 11.5, QUIET)
    canvas.text((width - MARGIN, 51), "netprobe", 13, GREY, bold=True, ha="right")
