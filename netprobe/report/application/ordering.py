"""Orders each column so that few lines cross, by the barycentre method, and keeps each frame's slots together."""

import random
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from statistics import fmean

from netprobe.report.application.columns import Slot

SWEEPS, MOST_STARTS = 6, 12
# The result depends on the order that it starts from. A small view can afford to try several.
SLOTS_FOR_ALL_STARTS = 1000
Order = list[list[Slot]]


def ordered(columns: Order) -> Order:
    """Return the best order that was found. The same columns always give the same one."""
    chance, slots = random.Random(0), sum(map(len, columns))
    best, fewest = columns, None
    for start in range(min(SLOTS_FOR_ALL_STARTS // max(slots, 1) + 1, MOST_STARTS)):
        order = [chance.sample(column, len(column)) if start else list(column) for column in columns]
        for sweep in range(SWEEPS):
            order = _swept(order, is_rightwards=sweep % 2 == 0)
            _swap_neighbours(order)
            crossings = sum(_crossings(left, right) for left, right in pairwise(order))
            if fewest is None or crossings < fewest:
                best, fewest = order, crossings
            if not fewest:
                return best
    return best


def _swept(order: Order, is_rightwards: bool) -> Order:
    swept: Order = []
    for column in order if is_rightwards else reversed(order):
        swept.append(_sorted_by(column, swept[-1] if swept else [], is_rightwards))
    return swept if is_rightwards else swept[::-1]


def _sorted_by(column: Sequence[Slot], previous: Sequence[Slot], is_rightwards: bool) -> list[Slot]:
    """Sort a column by where its slots' neighbours are in the previous one. One with none follows the slot above."""
    rows = {slot: row for row, slot in enumerate(previous)}
    scores, score = {}, -1.0
    for slot in column:
        if neighbours := slot.left if is_rightwards else slot.right:
            score = fmean(rows[neighbour] for neighbour in neighbours)
        scores[slot] = score
    blocks: dict[str | Slot, list[Slot]] = defaultdict(list)
    for slot in column:
        blocks[slot.frame or slot].append(slot)
    # A frame is a rectangle, so two that are in both columns keep their order.
    continued = {frame: fmean(map(rows.__getitem__, own)) for frame, own in groupby(previous, lambda slot: slot.frame)}

    def score_of(block: list[Slot]) -> float:
        frame = block[0].frame
        return continued[frame] if frame and frame in continued else fmean(scores[slot] for slot in block)

    return [slot for block in sorted(blocks.values(), key=score_of) for slot in sorted(block, key=scores.__getitem__)]


def _swap_neighbours(order: Order) -> None:
    """Swap two slots of a frame, or of none, wherever that uncrosses their lines."""
    rows = {slot: row for column in order for row, slot in enumerate(column)}
    for column in order:
        for row in range(len(column) - 1):
            upper, lower = column[row : row + 2]
            if upper.frame == lower.frame and _crossings_of(lower, upper, rows) < _crossings_of(upper, lower, rows):
                column[row : row + 2] = lower, upper
                rows[lower], rows[upper] = row, row + 1


def _crossings_of(upper: Slot, lower: Slot, rows: Mapping[Slot, int]) -> int:
    sides = ((upper.left, lower.left), (upper.right, lower.right))
    return sum(rows[first] > rows[second] for firsts, seconds in sides for first in firsts for second in seconds)


def _crossings(left: Sequence[Slot], right: Sequence[Slot]) -> int:
    rows = {slot: row for row, slot in enumerate(right)}
    crossings, ends = 0, list[int]()
    for slot in left:
        for row in sorted(rows[neighbour] for neighbour in slot.right):
            crossings += len(ends) - bisect_right(ends, row)
            insort(ends, row)
    return crossings
