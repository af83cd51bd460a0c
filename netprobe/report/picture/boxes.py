"""How boxes and frames are drawn, on both maps."""

from typing import Any

from netprobe.report.application.geometry import Rect
from netprobe.report.application.measures import NOTE_SIZE, TILE_PADDING, TITLE_SIZE
from netprobe.report.picture.canvas import Canvas, fitted
from netprobe.report.picture.lines import AMBER, GREY, INK, QUIET, RED, RULE
from netprobe.routes.topology import Health

UNTESTED: dict[str, Any] = {"facecolor": "white", "edgecolor": GREY, "linestyle": (0, (3, 3))}
STYLES: dict[Health, dict[str, Any]] = {
    Health.BLAMED: {"facecolor": RED, "edgecolor": RED},
    Health.AFFECTED: {"facecolor": "#fdf0f0", "edgecolor": RED, "linewidth": 1.4},
    Health.DENIED: UNTESTED,
    Health.UNTESTED: UNTESTED,
    Health.OK: {"facecolor": "white", "edgecolor": "#aab3c0"},
}
MILD_STYLES: dict[Health, dict[str, Any]] = {
    Health.BLAMED: {"facecolor": AMBER, "edgecolor": AMBER},
    Health.AFFECTED: {"facecolor": "#fff6e5", "edgecolor": AMBER, "linewidth": 1.4},
}


def draw_frame(canvas: Canvas, place: Rect, title: str) -> None:
    canvas.box(place, 8, facecolor="#f4f6f9", edgecolor=RULE, linewidth=0.5, zorder=1)
    canvas.text(
        (place.left + 12, place.top + 16), fitted(title, place.right - place.left - 16, NOTE_SIZE), NOTE_SIZE, QUIET
    )


def draw_box(
    canvas: Canvas, place: Rect, title: str, note: str, health: Health, *, is_mild: bool, is_stack: bool
) -> None:
    """Draw a box. One that stands for several things looks like a stack of them."""
    style = (MILD_STYLES if is_mild else STYLES).get(health, STYLES[health])
    if is_stack:
        behind = Rect(place.left + 4, place.top + 4, place.right - 4, place.bottom + 4)
        canvas.box(behind, 6, **style | {"facecolor": "white"}, zorder=7.5)
    canvas.box(place, 6, **style, zorder=8)
    ink, quiet = ("white", "white") if health is Health.BLAMED else (INK, QUIET)
    x, room = place.left + TILE_PADDING, place.right - place.left - TILE_PADDING - 3
    canvas.text(
        (x, place.middle + (-3 if note else 4)), fitted(title, room, TITLE_SIZE, True), TITLE_SIZE, ink, bold=True
    )
    canvas.text((x, place.middle + (13 if title else 4)), fitted(note, room, NOTE_SIZE), NOTE_SIZE, quiet)
