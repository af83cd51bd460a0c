"""Points, rectangles and curves, in pixels from the top left corner."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

STEPS_ON_A_SEGMENT = 32
_ALONG = [step / STEPS_ON_A_SEGMENT for step in range(STEPS_ON_A_SEGMENT + 1)]
_WEIGHTS = [((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3) for t in _ALONG]
Point = tuple[float, float]


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> Rect:
        x, y = centre
        return cls(*(round(side, 1) for side in (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, self.middle

    def moved_to(self, centre: Point) -> Rect:
        return Rect.around(centre, self.right - self.left, self.bottom - self.top)

    def is_within(self, gap: float, other: Rect) -> bool:
        """Whether the two overlap, or have less than `gap` between them."""
        across = self.left - gap < other.right and other.left - gap < self.right
        return across and self.top - gap < other.bottom and other.top - gap < self.bottom


def points_on(curve: Sequence[Point]) -> list[Point]:
    """Sample a curve that is given as a point, and then three for each Bézier segment."""
    segments = (zip(*curve[at : at + 4], strict=True) for at in range(0, len(curve) - 1, 3))
    return [(sum(map(mul, weights, xs)), sum(map(mul, weights, ys))) for xs, ys in segments for weights in _WEIGHTS]
