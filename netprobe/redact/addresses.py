"""Scrambles addresses so that two share as long a prefix as they did. So containment and overlap stay as they were.

An address is a path down a binary tree, and a keyed hash decides at each fork whether the two branches are swapped.
"""

import hashlib
import re
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_network

from netprobe.model.addresses import METADATA, parse
from netprobe.model.policy_scope import PRIVATE

# Of IPv6's link-local addresses, only those like fe80::1. The rest are often made from a MAC.
UNCHANGED = ("0.0.0.0", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "::/127", "fe80::/112", "ff00::/8", *METADATA)
STAY_INSIDE = (*PRIVATE, "fd00::/8", "2000::/3", "::ffff:0:0/96")
COULD_BE_ONE = re.compile(r"[0-9a-fA-F]*[.:][0-9a-fA-F.:]*")
NO_ONES_MACS = ("00:00:00:00:00:00", "ee:ee:ee:ee:ee:ee", "ff:ff:ff:ff:ff:ff")

Fork = tuple[int, int]
"""The length of a prefix, and its bits."""


class AddressMap:
    def __init__(self, key: bytes) -> None:
        """With an empty key it scrambles nothing. The census only needs to tell an address from a name."""
        self._key = key
        self._swaps = cache(self._swaps_below)
        self.of = cache(self._of)

    def _of(self, text: str) -> str | None:
        """Of an address or a CIDR. None if the text is neither."""
        start, slash, length = text.partition("/")
        address = parse(start) if COULD_BE_ONE.fullmatch(start) else None
        if address is None:
            return None
        width = address.max_prefixlen
        if slash and not (length.isdecimal() and len(length) < 4 and int(length) <= width):
            return None
        number, host_bits = self._number(address), width - int(length or width)
        if not int(address) % (1 << host_bits):
            number = number >> host_bits << host_bits
        return f"{type(address)(number)}{slash}{length}"

    def of_mac(self, mac: str) -> str:
        return mac if mac in NO_ONES_MACS else f"02:{self._hash(mac)[:5].hex(':')}"

    def _number(self, address: IPv4Address | IPv6Address) -> int:
        if not self._key:
            return int(address)
        if isinstance(address, IPv6Address) and (inner := address.ipv4_mapped) is not None:
            return int(address) ^ int(inner) ^ self._number(inner)
        number, width = int(address), address.max_prefixlen
        pinned, unchanged = _forks(width)
        # The first free fork is always swapped, or one subnet in 256 would be shown as it is.
        first = next(depth for depth in range(width + 1) if (depth, number >> (width - depth)) not in pinned)
        if first == width or (first, number >> (width - first)) in unchanged:
            return number
        mask = 1
        for depth in range(first + 1, width):
            prefix, below = number >> (width - depth), depth % 8
            swaps = self._swaps(width, depth - below, prefix >> below)
            mask = (mask << 1) | (swaps >> ((1 << below) + prefix % (1 << below)) & 1)
        return number ^ mask

    def _swaps_below(self, width: int, depth: int, prefix: int) -> int:
        """One hash has a bit for each of the 255 forks of the next byte."""
        return int.from_bytes(self._hash(f"{width} {depth} {prefix}"))

    def _hash(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode(errors="replace"), key=self._key, digest_size=32).digest()


@cache
def _forks(width: int) -> tuple[set[Fork], set[Fork]]:
    """Those on the way to a range that keeps its place, and those at which an unchanged range begins."""
    pinned, unchanged = set[Fork](), set[Fork]()
    for text in (*UNCHANGED, *STAY_INSIDE):
        network = ip_network(text)
        if network.max_prefixlen == width:
            start, length = int(network.network_address), network.prefixlen
            pinned |= {(depth, start >> (width - depth)) for depth in range(length)}
            if text in UNCHANGED:
                unchanged.add((length, start >> (width - length)))
    return pinned, unchanged
