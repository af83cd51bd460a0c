"""Reads a network namespace's tables of sockets and routes."""

import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from itertools import islice
from typing import NamedTuple

from netprobe.agent.kernel_codes import CLOSE, LISTEN, RTF_REJECT, TIME_WAIT
from netprobe.agent.sockets.procfs import read_file, read_lines

# Of each table. The kernel lists listeners first, and the rest in the order of a hash, so these are a fair sample.
MAX_ROWS = 4000
MAX_ROUTES = 1000
TIME_WAIT_TIMER = b"03"
TIME_WAIT_SECONDS = 60
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
IN_USE = re.compile(rb"^(TCP6?|UDP6?): inuse (\d+)(?: orphan \d+ tw (\d+))?", re.MULTILINE)


class Address(NamedTuple):
    text: str
    is_loopback: bool
    is_global: bool


class Socket(NamedTuple):
    protocol: str
    state: int
    local_port: int
    address: Address
    """The far end's; or the socket's own, if it is a listener."""
    remote_port: int
    identity: int
    """Stays the same throughout a connection's life."""
    retransmits: int
    closed_ago: float | None
    """Seconds since it entered TIME_WAIT."""


@dataclass
class SocketTable:
    listeners: list[Socket] = field(default_factory=list)
    connections: list[Socket] = field(default_factory=list)
    """Those over loopback are left out."""
    is_cut_short: bool = False


def read_sockets(net: str) -> SocketTable:
    """Read the sockets in a process's `net` folder.

    To list a TCP table, the kernel walks a hash table that all namespaces share, which takes milliseconds however few
    sockets the pod has. So a table that `sockstat` shows to be empty isn't opened.
    """
    in_use, closing = _count_sockets(net)
    table = SocketTable()
    # `sockstat` doesn't say which family the closing ones have. It is most likely the one that is in use.
    for name in sorted(("tcp", "tcp6"), key=lambda name: not in_use.get(name)):
        if name in in_use and (in_use[name] or closing > 0):
            closing -= _read_table(f"{net}/{name}", "TCP", table)
    for name in ("udp", "udp6"):
        if in_use.get(name):
            _read_table(f"{net}/{name}", "UDP", table)
    return table


def read_route_prefixes(net: str) -> set[int]:
    """Return the prefix lengths of the routes that lead out of the pod. A default route has 0."""
    lengths = set()
    for line in islice(read_lines(f"{net}/route"), 1, MAX_ROUTES):
        interface, _, _, flags, _, _, _, mask, *_ = line.split()
        if interface != b"*" and not int(flags, 16) & RTF_REJECT:
            lengths.add(int(mask, 16).bit_count())
    if 0 not in lengths:
        with suppress(FileNotFoundError):
            for line in islice(read_lines(f"{net}/ipv6_route"), MAX_ROUTES):
                network, length, *_, flags, interface = line.split()
                if interface != b"lo" and not int(flags, 16) & RTF_REJECT and not network.startswith((b"fe80", b"ff")):
                    lengths.add(int(length, 16))
    return lengths


def _count_sockets(net: str) -> tuple[dict[str, int], int]:
    """Return how many sockets are in use, by table; and how many more TCP keeps only for their timers."""
    text = read_file(f"{net}/sockstat")
    # A kernel may have no IPv6.
    with suppress(FileNotFoundError):
        text += read_file(f"{net}/sockstat6")
    counts = IN_USE.findall(text)
    in_use = {name.decode().lower(): int(count) for name, count, _ in counts}
    return in_use, sum(int(closing or 0) for _, _, closing in counts)


def _read_table(path: str, protocol: str, table: SocketTable) -> int:
    """Add a file's sockets to the table, and return how many of them are kept only for their timers."""
    closing = 0
    for number, line in enumerate(islice(read_lines(path), 1, None)):
        if number == MAX_ROWS:
            table.is_cut_short = True
            break
        _, local, remote, state_code, _, timer, retransmits, _ = line.split(None, 7)
        state = int(state_code, 16)
        is_listener = state == (LISTEN if protocol == "TCP" else CLOSE)
        has_closing_timer = timer.startswith(TIME_WAIT_TIMER)
        closing += has_closing_timer
        address = _address((local if is_listener else remote)[:-5])
        if address.is_loopback and not is_listener:
            continue
        closed_ago = None
        # An orphan in FIN_WAIT2 has the same timer, but with another length, and its peer hasn't closed yet.
        if has_closing_timer and state == TIME_WAIT:
            closed_ago = max(0, TIME_WAIT_SECONDS - int(timer[3:], 16) / TICKS_PER_SECOND)
        ports = int(local[-4:], 16), int(remote[-4:], 16)
        socket = Socket(
            protocol, state, ports[0], address, ports[1], hash(local + remote), int(retransmits, 16), closed_ago
        )
        (table.listeners if is_listener else table.connections).append(socket)
    return closing


@lru_cache(maxsize=512)
def _address(hexadecimal: bytes) -> Address:
    """The kernel prints an address as 32-bit words, each in the machine's own byte order."""
    words = [int(hexadecimal[start : start + 8], 16) for start in range(0, len(hexadecimal), 8)]
    address = ip_address(struct.pack(f"={len(words)}I", *words))
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return Address(str(address), address.is_loopback, address.is_global)
