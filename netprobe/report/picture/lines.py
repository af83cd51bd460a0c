"""How links are drawn. Each state has its own dashes and sign, so that colour is never the only cue."""

from collections.abc import Sequence
from typing import Any

from netprobe.model.analysis import State
from netprobe.report.application.geometry import Point
from netprobe.report.picture.canvas import Canvas

INK, QUIET, RULE = "#1c2330", "#5b6575", "#c5ccd6"
RED, AMBER, PURPLE, GREEN, GREY = "#c9252d", "#a86400", "#7440c4", "#2e8555", "#8a93a1"
BAR, PALE_GREEN = "#d5dae2", "#62a880"
COLOURS = {State.BROKEN: RED, State.DENIED: PURPLE, State.PREDICTED: AMBER, State.OK: PALE_GREEN, State.UNTESTED: GREY}
DASHES = {State.BROKEN: (7, 4), State.DENIED: (12, 3, 3, 3), State.PREDICTED: (3, 3), State.UNTESTED: (1.5, 3.5)}
THIN, HEAVY, SIGN = 1.3, 2.6, 8


def link(canvas: Canvas, points: Sequence[Point], state: State, heavy: bool = False, colour: str = "") -> None:
    width = HEAVY if heavy else THIN
    dashes = (0, [part / width for part in DASHES[state]]) if state in DASHES else "solid"
    canvas.line(points, edgecolor=colour or COLOURS[state], linewidth=width, linestyle=dashes, zorder=2 + 2 * heavy)


def bar(canvas: Canvas, top: Point, bottom: Point) -> None:
    """Draw a bus. It covers the ends of its stubs, so that two which face each other aren't read as one line."""
    canvas.line([top, bottom], edgecolor=BAR, linewidth=8, capstyle="round", zorder=3)


def gap(canvas: Canvas, centre: Point) -> None:
    x, y = centre
    canvas.line([(x, y - 17), (x, y + 17)], edgecolor="white", linewidth=10, capstyle="butt", zorder=3.5)
    link(canvas, [(x, y - 17), (x, y + 17)], State.BROKEN, heavy=True)
    sign(canvas, centre, State.BROKEN)


def arrowhead(canvas: Canvas, tip: Point, rightwards: bool, colour: str) -> None:
    (x, y), size = tip, 10
    back = x - size if rightwards else x + size
    canvas.shape([tip, (back, y - size / 2), (back, y + size / 2)], facecolor=colour, linewidth=0, zorder=5)


def sign(canvas: Canvas, centre: Point, state: State, colour: str = "") -> None:
    (x, y), colour = centre, colour or COLOURS[state]
    hollow: dict[str, Any] = {"facecolor": "white", "edgecolor": colour, "linewidth": 2, "zorder": 6}
    if state is State.BROKEN:
        canvas.circle(centre, SIGN + 1, facecolor=colour, edgecolor="white", linewidth=1.5, zorder=6)
        for way in (3.2, -3.2):
            canvas.line(
                [(x - 3.2, y - way), (x + 3.2, y + way)], edgecolor="white", linewidth=2, capstyle="round", zorder=7
            )
    elif state is State.DENIED:
        canvas.circle(centre, SIGN - 1, **hollow)
        canvas.line([(x - 5, y + 5), (x + 5, y - 5)], edgecolor=colour, linewidth=2, zorder=7)
    elif state is State.PREDICTED:
        canvas.shape([(x - SIGN, y), (x, y - SIGN), (x + SIGN, y), (x, y + SIGN)], **hollow)


def halfway(curve: Sequence[Point]) -> Point:
    x, y = ((a + 3 * b + 3 * c + d) / 8 for a, b, c, d in zip(*curve, strict=True))
    return x, y
