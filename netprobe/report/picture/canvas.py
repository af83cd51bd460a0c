"""Text, boxes and curves on a matplotlib figure, in pixels from its top left corner."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.patches import Circle, FancyBboxPatch, Patch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from netprobe.report.application.geometry import Point, Rect
from netprobe.report.text import printable

# matplotlib ships the first, and it is wider than those that an SVG viewer may fall back on.
FONTS = ["DejaVu Sans", "sans-serif"]
PIXELS_PER_INCH, PNG_SCALE = 72, 1.5


class Canvas:
    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width / PIXELS_PER_INCH, height / PIXELS_PER_INCH), facecolor="white")
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self._axes.set_axis_off()
        self._transform = self._axes.transData

    @contextmanager
    def from_corner(self, corner: Point) -> Iterator[None]:
        """Measure what is drawn meanwhile from this point."""
        self._transform = Affine2D().translate(*corner) + self._axes.transData
        yield
        self._transform = self._axes.transData

    def text(self, at: Point, text: str, size: float, colour: str, bold: bool = False, **style: Any) -> None:
        """Draw text whose baseline starts at `at`."""
        weight = "bold" if bold else "normal"
        style |= {"size": size, "color": colour, "weight": weight, "family": FONTS, "transform": self._transform}
        self._axes.text(*at, text, parse_math=False, zorder=9, **style)

    def box(self, rect: Rect, radius: float, **style: Any) -> None:
        size, shape = (rect.right - rect.left, rect.bottom - rect.top), f"round,pad=0,rounding_size={radius}"
        self._add(FancyBboxPatch((rect.left, rect.top), *size, boxstyle=shape, **style))

    def line(self, points: Sequence[Point], **style: Any) -> None:
        """Two points make a straight line. Otherwise each three after the first make a Bézier segment."""
        codes = [Path.MOVETO, *[Path.LINETO if len(points) == 2 else Path.CURVE4] * (len(points) - 1)]
        self._add(PathPatch(Path(points, codes), fill=False, **style))

    def shape(self, points: Sequence[Point], **style: Any) -> None:
        self._add(Polygon(points, **style))

    def circle(self, centre: Point, radius: float, **style: Any) -> None:
        self._add(Circle(centre, radius, **style))

    def _add(self, patch: Patch) -> None:
        patch.set_transform(self._transform)
        self._axes.add_artist(patch)

    def saved(self, suffix: str) -> bytes:
        """Return the file's content. It has no date or version, so that the same report gives the same bytes."""
        buffer = io.BytesIO()
        metadata = {"Software": "netprobe"} if suffix == "png" else dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self.figure.savefig(buffer, format=suffix, dpi=PIXELS_PER_INCH * PNG_SCALE, metadata=metadata)
        return buffer.getvalue()


def width_of(text: str, size: float, bold: bool = False) -> float:
    return sum(_advance(letter, bold) for letter in text) * size


def fitted(text: str, room: float, size: float, bold: bool = False) -> str:
    """Shorten text to fit, cutting in the middle: names in a cluster tend to share a prefix and differ at the end."""
    shown = text = printable(text)
    kept = min(len(text), int(room))
    while kept and width_of(shown, size, bold) > room:
        kept -= 1
        shown = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return shown


def wrapped(text: str, room: float, size: float, most: int) -> list[str]:
    lines = [""]
    for word in (fitted(word, room - size, size) for word in text.split(" ")):
        if width_of(joined := f"{lines[-1]} {word}".lstrip(), size) <= room - size:
            lines[-1] = joined
        elif len(lines) == most:
            return [*lines[:-1], f"{lines[-1]}…"]
        else:
            lines.append(word)
    return lines


@cache
def _advance(letter: str, bold: bool) -> float:
    """Return a letter's width in ems. A letter that the font lacks is drawn as a wide box."""
    font = get_font(findfont(FontProperties(family=FONTS[:1], weight="bold" if bold else "normal")))
    if not font.get_char_index(ord(letter)):
        return 1.2
    font.set_size(100, PIXELS_PER_INCH)
    return font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
