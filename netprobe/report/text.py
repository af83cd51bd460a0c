"""Small text helpers. `printable` makes text from the cluster or from a probed server safe to show."""

from collections.abc import Mapping, Sequence

MOST_NAMES = 6


def printable(text: str) -> str:
    """Spells out control characters, so that none reaches a terminal as an escape, or makes XML malformed."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def some_of(names: Sequence[str], most: int = MOST_NAMES) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def port_ranges(ports: Mapping[str, Sequence[tuple[int, int]]]) -> str:
    """Write the first and last ports of each protocol's ranges, as in `TCP 80,8000-8080; UDP 53`."""
    if [list(ranges) for ranges in ports.values()] == [[(1, 65535)]] * 3:
        return "every port"
    return "; ".join(
        f"{protocol} {','.join(str(first) if first == last else f'{first}-{last}' for first, last in ranges)}"
        for protocol, ranges in ports.items()
    )
