"""Cuts the outside addresses into ranges that the policies treat alike."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address, summarize_address_range
from itertools import groupby
from typing import TypeVar

from netprobe.model.network_policy import Rule
from netprobe.model.policy_scope import network
from netprobe.model.rules import Rules

T = TypeVar("T")
Start = tuple[int, int]
"""The IP version, and the first address of a range. It lasts until the next one starts."""
Ranges = list[tuple[Start, T]]

SIZES = {4: 2**32, 6: 2**128}
ANY_ADDRESS = "cidr/0.0.0.0/0"


def blocks_in(rules: Iterable[Rule]) -> Iterator[str]:
    for rule in rules:
        for block in (peer.block for peer in rule.every_peer() if peer.block):
            yield from (block.cidr, *block.excepted)


def names_ipv6(rules: Rules) -> bool:
    """IPv6 is listed only if some policy names it."""
    blocks = blocks_in(rule for policy in rules.network for rule in policy.every_rule())
    return any(":" in cidr for cidr in (*blocks, *(cidr for each in rules.address_sets for cidr in each.ranges)))


def starts_of(cidrs: Iterable[str]) -> set[Start]:
    """Find where each range starts, and where the addresses after it do."""
    starts: set[Start] = set()
    for cidr in map(network, cidrs):
        edges = (0, int(cidr.network_address), int(cidr.broadcast_address) + 1)
        starts.update((cidr.version, edge) for edge in edges if edge < SIZES[cidr.version])
    return starts


def address_at(start: Start) -> IPv4Address | IPv6Address:
    return IPv4Address(start[1]) if start[0] == 4 else IPv6Address(start[1])


def side_by_side(one: Ranges[T], other: Ranges[T]) -> Ranges[tuple[T, T]]:
    """Cut both where either has a range start. They must cover the same IP versions."""
    left, right = dict(one), dict(other)
    found, values = [], (one[0][1], other[0][1])
    for start in sorted(left | right):
        values = left.get(start, values[0]), right.get(start, values[1])
        found.append((start, values))
    return found


def as_cidrs(ranges: Ranges[T]) -> Iterator[tuple[str, T]]:
    """Join the neighbours that have the same value, and name each run by the fewest references."""
    runs = [next(run) for _, run in groupby(ranges, key=lambda entry: (entry[0][0], entry[1]))]
    for position, (start, value) in enumerate(runs):
        version, following = start[0], runs[position + 1][0] if position + 1 < len(runs) else (0, 0)
        last = (following[1] if following[0] == version else SIZES[version]) - 1
        for cidr in summarize_address_range(address_at(start), address_at((version, last))):
            yield f"cidr/{cidr}", value
