"""The sizes of the map's text, tiles and labels, in pixels."""

import unicodedata
from collections.abc import Sequence

from netprobe.report.text import printable

TITLE_SIZE, NOTE_SIZE, LABEL_SIZE = 13, 10.5, 10.5
TILE_HEIGHT, TILE_PADDING, NARROWEST_TILE, WIDEST_TILE = 44, 10, 104, 220
IDLE_HEIGHT = 24
LABEL_LINE, LABEL_PADDING = 13, 5
BOLD = 1.13
# In ems, by DejaVu Sans, which the picture uses and which is wider than browsers' fonts. Measuring a real font would
# make the layout differ from one machine to the next.
ADVANCES = dict.fromkeys("fijlrtI.,:;|!'()[]/- ·", 0.38) | dict.fromkeys("mwMW@%…", 1.0)


def width_of(text: str, size: float, bold: bool = False) -> float:
    return sum(map(_advance, text)) * size * (BOLD if bold else 1)


def shortened(text: str, size: float, bold: bool = False) -> str:
    """Make text fit the widest tile, cutting in the middle: names tend to share a prefix and differ at the end."""
    shown = text = printable(text)
    kept = min(len(text), WIDEST_TILE // 4)
    while width_of(shown, size, bold) > WIDEST_TILE - 2 * TILE_PADDING:
        kept -= 1
        shown = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return shown


def fitted_tile(title: str, note: str) -> tuple[str, str, int]:
    """Return a tile's title and note as they are drawn, and its width."""
    title, note = shortened(title, TITLE_SIZE, bold=True), shortened(note, NOTE_SIZE)
    text = max(width_of(title, TITLE_SIZE, bold=True), width_of(note, NOTE_SIZE))
    return title, note, max(round(text) + 2 * TILE_PADDING + 1, NARROWEST_TILE)


def label_size(lines: Sequence[str], bold: bool) -> tuple[int, int]:
    width = max(width_of(line, LABEL_SIZE, bold) for line in lines)
    return round(width) + 2 * LABEL_PADDING, len(lines) * LABEL_LINE + (6 if bold else 2)


def _advance(letter: str) -> float:
    if letter.isascii() or letter in ADVANCES:
        return ADVANCES.get(letter, 0.65 if letter.islower() or letter.isdigit() else 0.84)
    return 1.2 if unicodedata.east_asian_width(letter) in "WF" else 0.9
