"""How much a page holds. All limits are halved until it is small enough."""

from __future__ import annotations

from typing import NamedTuple

from netprobe.report.text import printable

MOST_LETTERS = 400


class Limits(NamedTuple):
    findings: int = 200
    boxes: int = 6000
    calls: int = 8000
    calls_with_steps: int = 2000
    terms: int = 64
    """The names and addresses by which one box can be found."""
    drawings: int = 200
    rows: int = 400
    """Services on the map of the nodes' network. The rest are folded into summary boxes."""
    probes: int = 12_000
    names: int = 20_000
    """How many members of a folded box of that map can be found by searching."""

    def halved(self) -> Limits:
        return Limits(*(max(limit // 2, 1) for limit in self))


def cut(text: str) -> str:
    return printable(text if len(text) <= MOST_LETTERS else f"{text[:MOST_LETTERS]}…")
