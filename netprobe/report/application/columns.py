"""Sets a view out in columns: tiles in the even ones, labels in the odd, and a slot wherever a line passes through.

A line so has room of its own in each column, and bends only between two. It never crosses a box or a label.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

from netprobe.report.application import measures
from netprobe.report.application.folding import Arrow, Tile, View
from netprobe.report.application.layers import layers_of


@dataclass(eq=False)
class Slot:
    """The room that a tile, a label or a passing line takes in one column."""

    column: int
    frame: str
    width: int = 0
    height: int = 0
    is_tile: bool = False
    left: list[Slot] = field(default_factory=list)
    right: list[Slot] = field(default_factory=list)
    """With `left`, the slots that lines join it to in the next columns."""


@dataclass(frozen=True)
class Columns:
    columns: list[list[Slot]]
    tiles: dict[Tile, Slot]
    paths: dict[Arrow, list[Slot]]
    """From the caller's tile to the callee's. The last slot before that holds the label."""
    spans: dict[str, range]
    """The columns of each frame."""


def columns_of(view: View) -> Columns:
    layers = layers_of(view)
    first = min(layers.values(), default=0)
    tiles = {}
    for tile in view.tiles:
        *_, width = measures.fitted_tile(tile.title, tile.note)
        tiles[tile] = Slot(2 * (layers[tile] - first), tile.frame, width, measures.TILE_HEIGHT, is_tile=True)
    # A call to oneself turns back in the next column.
    turns = {each: Slot(tiles[each.end].column + 1, each.end.frame) for each in view.arrows if each.start is each.end}
    spans: dict[str, range] = {}
    for slot in (slot for slot in (*tiles.values(), *turns.values()) if slot.frame):
        span = spans.get(slot.frame, range(slot.column, slot.column + 1))
        spans[slot.frame] = range(min(span.start, slot.column), max(span.stop, slot.column + 1))

    paths = {}
    for arrow in view.arrows:
        start, end = tiles[arrow.start], tiles[arrow.end]
        paths[arrow] = path = [start, *([turns[arrow]] if arrow in turns else _passing(start, end, spans)), end]
        if arrow.label:
            path[-2].width, path[-2].height = measures.label_size(arrow.label, arrow.fails)
        for pair in pairwise(path):
            left, right = sorted(pair, key=lambda slot: slot.column)
            left.right.append(right)
            right.left.append(left)

    slots = [*tiles.values(), *(slot for path in paths.values() for slot in path[1:-1])]
    # A frame keeps its place in the columns where it holds nothing.
    taken = {(slot.frame, slot.column) for slot in slots}
    slots += [Slot(column, frame) for frame, span in spans.items() for column in span if (frame, column) not in taken]
    count = max((slot.column + 1 for slot in slots), default=0)
    return Columns([[slot for slot in slots if slot.column == at] for at in range(count)], tiles, paths, spans)


def _passing(start: Slot, end: Slot, spans: dict[str, range]) -> list[Slot]:
    """A line runs inside the frame of its callee or its caller wherever there is one, and so through no other."""
    step = 1 if start.column < end.column else -1
    return [
        Slot(column, next((frame for frame in (end.frame, start.frame) if column in spans.get(frame, ())), ""))
        for column in range(start.column + step, end.column, step)
    ]
