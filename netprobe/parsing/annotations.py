"""The comma-separated lists in which annotations give ports and address ranges. A wrong entry is skipped."""

import re

from netprobe.model import addresses
from netprobe.model.mesh import Ranges


def port_ranges(text: str | None, port_names: dict[str, int] | None = None) -> Ranges:
    found = []
    for entry in _entries(text):
        if span := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", entry):
            found.append((int(span[1]), int(span[2] or span[1])))
        elif port_names and entry in port_names:
            found.append((port_names[entry], port_names[entry]))
    return tuple(found)


def networks(text: str | None) -> tuple[str, ...]:
    return tuple(filter(addresses.is_range, _entries(text)))


def _entries(text: str | None) -> list[str]:
    return (text or "").replace(" ", "").split(",")
