"""Lays a view out in layers from left to right: where each frame, tile, line and label goes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from netprobe.report.application import measures
from netprobe.report.application.columns import Slot, columns_of
from netprobe.report.application.folding import Arrow, Tile, View, frame_title
from netprobe.report.application.geometry import Point, Rect
from netprobe.report.application.heights import Heights
from netprobe.report.application.ordering import ordered

MARGIN, FRAME_PADDING, FRAME_TITLE_HEIGHT, ARROWHEAD = 8, 12, 26, 8
BETWEEN_TILES, BETWEEN_LINES, BETWEEN_FRAMES, BETWEEN_ENDS = 22, 9, 16, 11
# The gap between two columns grows with the bends in it, so that steep lines can be told apart.
NARROWEST_GAP, WIDEST_GAP, GAP_PER_DROP = 26, 150, 0.17
# A long line bends once, and its label is level with its callee unless that costs more elsewhere.
PULL_AT_CALLER, PULL_AT_CALLEE, PULL_BETWEEN, PULL_OF_A_FRAME = 2, 3, 8, 1
NARROWEST_DRAWING, IDLE_GAP = 760, 6
IDLE_TITLE = "No call on this map"


class PlacedTile(NamedTuple):
    tile: Tile
    title: str
    note: str
    place: Rect


class PlacedArrow(NamedTuple):
    arrow: Arrow
    curve: tuple[Point, ...]
    """From the caller: a point, and then three for each Bézier segment."""
    tip: Point
    label: Rect | None


@dataclass(frozen=True, kw_only=True)
class Drawing:
    width: float
    height: float
    frames: tuple[tuple[str, Rect], ...]
    tiles: tuple[PlacedTile, ...]
    arrows: tuple[PlacedArrow, ...]
    caption: str


def place(view: View) -> Drawing:
    layout = _Layout(view)
    frames, tiles = layout.frames(), list(map(layout.placed_tile, view.tiles))
    width, height = layout.width, layout.height
    if view.idle:
        width, top = max(width, NARROWEST_DRAWING), height + MARGIN * bool(tiles)
        tiles += _in_rows(view.idle, width, top + FRAME_TITLE_HEIGHT)
        height = tiles[-1].place.bottom + FRAME_PADDING
        frames.append((IDLE_TITLE, Rect(MARGIN, top, width - MARGIN, height)))
    arrows = tuple(map(layout.placed_arrow, view.arrows))
    return Drawing(
        width=width, height=height, frames=tuple(frames), tiles=tuple(tiles), arrows=arrows, caption=view.caption
    )


class _Layout:
    def __init__(self, view: View) -> None:
        self._grid = columns_of(view)
        self._columns = ordered(self._grid.columns)
        self._ends = self._spread_ends()
        self._y = self._solve_heights()
        self._sides = self._place_columns()
        self.width = self._sides[-1][1] + FRAME_PADDING + MARGIN if self._sides else 0
        self.height = max(self._y.values(), default=0) + MARGIN

    def _spread_ends(self) -> dict[tuple[Arrow, int], int]:
        """Give the lines at each side of a tile their own heights, by arrow and by the end's index in its path."""
        rows = {slot: row for column in self._columns for row, slot in enumerate(column)}
        by_side = defaultdict(list)
        for arrow, path in self._grid.paths.items():
            for end, beside in ((0, 1), (len(path) - 1, len(path) - 2)):
                by_side[path[end], path[beside].column].append((rows[path[beside]], (arrow, end)))
        offsets = {}
        for ends in by_side.values():
            step = min(BETWEEN_ENDS, (measures.TILE_HEIGHT - 10) / len(ends))
            for number, (_, key) in enumerate(sorted(ends, key=lambda each: each[0])):
                offsets[key] = round((number - (len(ends) - 1) / 2) * step)
        return offsets

    def _solve_heights(self) -> dict[Hashable, float]:
        """Return the height of each slot's middle, and of each frame's top and bottom."""
        heights = Heights()
        for column in self._columns:
            stack = [("top", 0, 0), *_stacked(column), ("bottom", 0, 0)]
            for (upper, upper_half, below), (lower, lower_half, above) in pairwise(stack):
                gap = 0 if upper == "top" or lower == "bottom" else min(below, above)
                heights.keep_apart(upper, lower, upper_half + lower_half + gap)
        for frame in self._grid.spans:
            heights.pull((frame, "top"), (frame, "bottom"), 0, PULL_OF_A_FRAME)
        for arrow, path in self._grid.paths.items():
            for at, (first, second) in enumerate(pairwise(path)):
                strength = PULL_AT_CALLER if at == 0 else PULL_AT_CALLEE if second.is_tile else PULL_BETWEEN
                offset = self._ends.get((arrow, at), 0) - self._ends.get((arrow, at + 1), 0)
                heights.pull(first, second, offset, strength)
        return {thing: MARGIN + height for thing, height in heights.solve().items()}

    def _place_columns(self) -> list[tuple[int, int]]:
        """Return each column's left and right side."""
        widths = [max((slot.width for slot in column), default=0) for column in self._columns]
        for frame, span in self._grid.spans.items():
            title = round(measures.width_of(_frame_text(frame), measures.NOTE_SIZE))
            widths[span.start] = max(widths[span.start], title)
        sides, left = [], MARGIN + FRAME_PADDING
        for column, width in zip(self._columns, widths, strict=True):
            sides.append((left, left + width))
            drops = (self._y[slot] - self._y[other] for slot in column for other in slot.right)
            left += width + min(round(NARROWEST_GAP + GAP_PER_DROP * math.hypot(*drops)), WIDEST_GAP)
        return sides

    def frames(self) -> list[tuple[str, Rect]]:
        frames = []
        for frame, span in self._grid.spans.items():
            left, right = self._sides[span.start][0] - FRAME_PADDING, self._sides[span[-1]][1] + FRAME_PADDING
            frames.append((_frame_text(frame), Rect(left, self._y[frame, "top"], right, self._y[frame, "bottom"])))
        return frames

    def placed_tile(self, tile: Tile) -> PlacedTile:
        slot = self._grid.tiles[tile]
        (left, right), (title, note, _) = self._sides[slot.column], measures.fitted_tile(tile.title, tile.note)
        return PlacedTile(
            tile, title, note, Rect.around(((left + right) / 2, self._y[slot]), right - left, slot.height)
        )

    def placed_arrow(self, arrow: Arrow) -> PlacedArrow:
        path = self._grid.paths[arrow]
        corners: list[Point] = []
        for at, slot in enumerate(path):
            y, (left, right) = self._y[slot] + self._ends.get((arrow, at), 0), self._sides[slot.column]
            beside = path[max(at - 1, 0) : at] + path[at + 1 : at + 2]
            way_in, *way_out = (left if other.column < slot.column else right for other in beside)
            is_turning = way_out == [way_in]
            corners += [(x, y) for x in (way_in, *[(left + right) / 2] * is_turning, *way_out)]
        tip_x, tip_y = tip = corners.pop()
        corners.append((tip_x - ARROWHEAD if corners[-1][0] < tip_x else tip_x + ARROWHEAD, tip_y))
        holder = path[-2]
        centre = (sum(self._sides[holder.column]) / 2, self._y[holder])
        label = Rect.around(centre, holder.width, holder.height) if arrow.label else None
        return PlacedArrow(arrow, tuple(_curve_through(corners)), tip, label)


def _stacked(column: list[Slot]) -> Iterator[tuple[Hashable, int, int]]:
    """Yield a column's slots and frames' edges from the top, each with half its height and the gap that it wants."""
    for frame, slots in groupby(column, lambda slot: slot.frame):
        if frame:
            yield (frame, "top"), 0, BETWEEN_FRAMES
            yield (frame, "title"), FRAME_TITLE_HEIGHT // 2, 0
        for slot in slots:
            yield slot, (slot.height + 1) // 2, BETWEEN_TILES if slot.is_tile else BETWEEN_LINES
        if frame:
            yield (frame, "padding"), FRAME_PADDING // 2, 0
            yield (frame, "bottom"), 0, BETWEEN_FRAMES


def _curve_through(corners: list[Point]) -> Iterator[Point]:
    """Join the corners by curves that leave and arrive level. Level runs become one segment."""
    inner = zip(corners, corners[1:], corners[2:], strict=False)
    kept = [here for before, here, after in inner if not before[1] == here[1] == after[1] or before[0] == after[0]]
    yield corners[0]
    for (x1, y1), (x2, y2) in pairwise([corners[0], *kept, corners[-1]]):
        yield from (((x1 + x2) / 2, y1), ((x1 + x2) / 2, y2), (x2, y2))


def _frame_text(group: str) -> str:
    return measures.shortened(frame_title(group), measures.NOTE_SIZE)


def _in_rows(tiles: tuple[Tile, ...], width: float, top: float) -> Iterator[PlacedTile]:
    """Set the idle tiles in rows, like words on a page."""
    margin = left = MARGIN + FRAME_PADDING
    for tile in tiles:
        name = measures.shortened(f"{tile.frame}/{tile.title}" if tile.frame else tile.title, measures.NOTE_SIZE)
        tile_width = round(measures.width_of(name, measures.NOTE_SIZE)) + 2 * measures.TILE_PADDING + 1
        if left + tile_width > width - margin:
            left, top = margin, top + measures.IDLE_HEIGHT + IDLE_GAP
        yield PlacedTile(tile, "", name, Rect(left, top, left + tile_width, top + measures.IDLE_HEIGHT))
        left += tile_width + IDLE_GAP
