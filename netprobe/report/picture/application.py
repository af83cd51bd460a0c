"""Draws the application's map, as `placing` has laid it out, with a key to its lines."""

import math
from collections.abc import Sequence

from netprobe.report.application.geometry import Point, Rect
from netprobe.report.application.graph import Application
from netprobe.report.application.measures import LABEL_LINE, LABEL_SIZE
from netprobe.report.application.placing import Drawing, PlacedArrow
from netprobe.report.call_status import GRAVEST_FIRST, Status
from netprobe.report.picture.boxes import UNTESTED, draw_box, draw_frame
from netprobe.report.picture.canvas import Canvas, width_of
from netprobe.report.picture.lines import AMBER, GREEN, GREY, HEAVY, PURPLE, QUIET, RED, THIN
from netprobe.routes.topology import Health

# A line with no status shows what serves what.
COLOURS = {
    Status.BROKEN: RED,
    Status.WOULD_FAIL: AMBER,
    Status.DENIED: PURPLE,
    Status.UNKNOWN: QUIET,
    Status.PREDICTED: GREEN,
    Status.SEEN: GREEN,
    None: GREY,
}
DASHES = {
    Status.BROKEN: (7, 4),
    Status.WOULD_FAIL: (3, 3),
    Status.DENIED: (12, 3, 3, 3),
    Status.UNKNOWN: (1.5, 3.5),
    Status.PREDICTED: (5, 4),
}
KEY_HEIGHT, CAPTION_HEIGHT = 34, 18


def height_of(drawing: Drawing) -> float:
    return drawing.height + KEY_HEIGHT * bool(drawing.arrows) + CAPTION_HEIGHT * bool(drawing.caption)


def draw_application(canvas: Canvas, application: Application, drawing: Drawing) -> None:
    for title, place in drawing.frames:
        draw_frame(canvas, place, title)
    for tile, title, note, place in drawing.tiles:
        is_mild = application.is_mild(tile.findings)
        draw_box(canvas, place, title, note, tile.health, is_mild=is_mild, is_stack=tile.is_fold and bool(title))
    for placed in drawing.arrows:
        is_mild = placed.arrow.status is Status.BROKEN and application.is_mild(placed.arrow.findings)
        _draw_arrow(canvas, placed, AMBER if is_mild else COLOURS[placed.arrow.status])
    _draw_key(canvas, drawing)


def _draw_arrow(canvas: Canvas, placed: PlacedArrow, colour: str) -> None:
    arrow, curve, tip, label = placed
    _draw_line(canvas, curve, tip, arrow.status, colour)
    if not label:
        return
    fill = colour if arrow.status is Status.BROKEN else "white"
    canvas.box(label, 5, facecolor=fill, edgecolor=colour, linewidth=1 if arrow.fails else 0.5, zorder=8.5)
    ink = "white" if arrow.status is Status.BROKEN else colour if arrow.fails else QUIET
    first_baseline = label.middle + 4 - LABEL_LINE * (len(arrow.label) - 1) / 2
    for number, line in enumerate(arrow.label):
        at = ((label.left + label.right) / 2, first_baseline + number * LABEL_LINE)
        canvas.text(at, line, LABEL_SIZE, ink, bold=arrow.fails, ha="center")


def _draw_line(canvas: Canvas, curve: Sequence[Point], tip: Point, status: Status | None, colour: str) -> None:
    width = HEAVY if status is Status.BROKEN else THIN
    dashes = (0, [part / width for part in DASHES[status]]) if status and status in DASHES else "solid"
    layer = 4 if status is Status.BROKEN else 2
    canvas.line(curve, edgecolor=colour, linewidth=width, linestyle=dashes, zorder=layer)
    (x, y), (tip_x, tip_y) = curve[-1], tip
    angle, half = math.atan2(tip_y - y, tip_x - x), 2.5 + width
    across = (half * math.sin(angle), -half * math.cos(angle))
    corners = [tip, (x + across[0], y + across[1]), (x - across[0], y - across[1])]
    canvas.shape(corners, facecolor=colour if status else "white", edgecolor=colour, linewidth=0.8, zorder=layer + 1)


def _draw_key(canvas: Canvas, drawing: Drawing) -> None:
    """Draw a key with only the kinds of line that this map has."""
    drawn = {placed.arrow.status for placed in drawing.arrows}
    x, y = 8.0, drawing.height + KEY_HEIGHT / 2
    for status in (status for status in (*GRAVEST_FIRST, None) if status in drawn):
        words = status or "serves"
        _draw_line(canvas, [(x, y), (x + 36, y)], (x + 44, y), status, COLOURS[status])
        canvas.text((x + 52, y + 4), words, 11, QUIET)
        x += 52 + width_of(words, 11) + 22
    if drawing.arrows and any(placed.tile.health is Health.UNTESTED for placed in drawing.tiles):
        canvas.box(Rect(x, y - 7, x + 26, y + 7), 4, **UNTESTED)
        canvas.text((x + 34, y + 4), "not seen to answer or to call", 11, QUIET)
    canvas.text((8, height_of(drawing) - 6), drawing.caption, 11, QUIET)
