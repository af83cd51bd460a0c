"""Moves each label onto its line. dot sets it beside the line, where it could be taken for the next one's."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from netprobe.report.application.geometry import Point, Rect, points_on

GAP, CELL, MOST_TRIES = 2, 8, 40


def onto_their_lines(
    labels: Sequence[Rect | None], curves: Sequence[Sequence[Point]], obstacles: Sequence[Rect]
) -> list[Rect | None]:
    """Take the nearest place on the line that covers no other line, or else one that covers no box or label."""
    points = list(map(points_on, curves))
    lines_in: dict[tuple[int, int], set[int]] = defaultdict(set)
    for number, own in enumerate(points):
        for x, y in own:
            lines_in[int(x // CELL), int(y // CELL)].add(number)
    placed = list(labels)
    for number, label in enumerate(labels):
        if not label:
            continue
        others = [*obstacles, *(other for at, other in enumerate(placed) if other and at != number)]
        best = None
        for place in _free_places(label, points[number], others):
            best = best or place
            if all(lines_in[cell] <= {number} for cell in _cells(place)):
                best = place
                break
        placed[number] = best or label
    return placed


def _free_places(label: Rect, points: Sequence[Point], others: Sequence[Rect]) -> Iterator[Rect]:
    for point in sorted(points, key=lambda point: math.dist(point, label.centre))[:MOST_TRIES]:
        place = label.moved_to(point)
        if min(place.left, place.top) >= 0 and not any(place.is_within(GAP, other) for other in others):
            yield place


def _cells(place: Rect) -> Iterator[tuple[int, int]]:
    left, top, right, bottom = (int(side // CELL) for side in place)
    return product(range(left, right + 1), range(top, bottom + 1))
