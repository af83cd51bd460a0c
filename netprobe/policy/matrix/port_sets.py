"""Sets of ports of all protocols, as ranges on one line of numbers: TCP's ports, then UDP's, then SCTP's."""

from collections.abc import Iterable
from functools import lru_cache

from netprobe.policy.reading.network import PROTOCOLS

LAST_PORT = 65535
# Port 0 is left between two protocols, so that no range runs from one into the next.
STRIDE = LAST_PORT + 1

Span = tuple[int, int]
"""The first and the last position."""
PortSet = tuple[Span, ...]
"""In order, and with a gap between any two."""


def position_of(protocol: str, port: int) -> int:
    return PROTOCOLS.index(protocol) * STRIDE + port


def port_at(position: int) -> tuple[str, int]:
    return PROTOCOLS[position // STRIDE], position % STRIDE


EVERY_PORT: PortSet = tuple((position_of(protocol, 1), position_of(protocol, LAST_PORT)) for protocol in PROTOCOLS)


def merged(spans: Iterable[Span]) -> PortSet:
    found: list[Span] = []
    for first, last in sorted(spans):
        if found and first <= found[-1][1] + 1:
            found[-1] = found[-1][0], max(found[-1][1], last)
        else:
            found.append((first, last))
    return tuple(found)


def shared(one: PortSet, other: PortSet) -> PortSet:
    overlaps = ((max(first, start), min(last, end)) for first, last in one for start, end in other)
    return tuple((first, last) for first, last in overlaps if first <= last)


def without(ports: PortSet, taken: PortSet) -> PortSet:
    starts = (0, *(last + 1 for _, last in taken))
    ends = (*(first - 1 for first, _ in taken), EVERY_PORT[-1][1])
    return shared(ports, tuple(zip(starts, ends, strict=True)))


def has(ports: PortSet, position: int) -> bool:
    return any(first <= position <= last for first, last in ports)


@lru_cache(maxsize=4096)
def by_protocol(ports: PortSet) -> dict[str, tuple[Span, ...]]:
    """Return the ranges of real port numbers, as the output shows them."""
    found: dict[str, tuple[Span, ...]] = {}
    for first, last in ports:
        protocol, number = port_at(first)
        found[protocol] = (*found.get(protocol, ()), (number, number + last - first))
    return found
