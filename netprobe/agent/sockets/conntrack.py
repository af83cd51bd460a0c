"""Follows the UDP entries of the node's connection table. It takes group 0, and a kernel that has the file."""

import re
import time
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from netprobe.agent.sockets.procfs import read_lines
from netprobe.model import addresses
from netprobe.model.probe import POD_ECHO_PORT
from netprobe.model.sockets import MAX_UDP_FLOWS, UdpFlow

MAX_LINES = 20_000
MAX_ENTRIES = 4000
LIVE_SECONDS = 10
# The seconds left; the original direction; counters and flags; and the source of the replies.
UDP_ENTRY = re.compile(rb"ipv[46] +\d+ udp +17 (\d+) src=(\S+) dst=(\S+) sport=(\d+) dport=(\d+) (.*?)src=(\S+)")


class Timer(NamedTuple):
    expires_by: float
    """Unless another datagram comes."""
    refreshed_at: float = -float("inf")


class UdpFlows:
    def __init__(self, path: str) -> None:
        self._path = path
        self._timers: dict[int, Timer] = {}
        self.flows: tuple[UdpFlow, ...] = ()
        """The most telling first."""

    def read(self) -> None:
        timers: dict[int, Timer] = {}
        states: dict[tuple[bytes, bytes, bytes, bytes], set[tuple[bool, bool]]] = {}
        began = time.monotonic()
        with suppress(OSError):
            matches = map(UDP_ENTRY.match, islice(read_lines(self._path), MAX_LINES))
            for entry in islice(filter(None, matches), MAX_ENTRIES):
                left, client, dialled, client_port, port, flags, leads_to = entry.groups()
                identity = hash((client, client_port, dialled, port, leads_to))
                timer = timers[identity] = _updated(self._timers.get(identity), int(left), began)
                is_live = began - timer.refreshed_at < LIVE_SECONDS
                states.setdefault((client, dialled, port, leads_to), set()).add((is_live, b"[UNREPLIED]" not in flags))
        self._timers = timers
        flows = (_flow(*ends, seen) for ends, seen in states.items())
        self.flows = tuple(sorted(filter(None, flows), key=_rank, reverse=True)[:MAX_UDP_FLOWS])


def _updated(timer: Timer | None, seconds_left: int, began: float) -> Timer:
    """Each datagram restarts an entry's timer. The kernel rounds what is left down, and wrote it after `began`."""
    expires_by = time.monotonic() + seconds_left + 1
    if not timer:
        return Timer(expires_by)
    # The kernel's clock ticks as rarely as every 10 ms.
    if began + seconds_left > timer.expires_by + 0.02:
        return Timer(expires_by, refreshed_at=began)
    return Timer(min(expires_by, timer.expires_by), timer.refreshed_at)


def _flow(
    client: bytes, dialled: bytes, port: bytes, leads_to: bytes, states: set[tuple[bool, bool]]
) -> UdpFlow | None:
    """Sum up the entries that differ only in their source port. Each state is a pair: is live, is answered."""
    source, destination, endpoint = (addresses.parse(text.decode()) for text in (client, dialled, leads_to))
    # A globally routable client may be an end user.
    if not source or not destination or source.is_global or source.is_loopback or int(port) == POD_ECHO_PORT:
        return None
    live = [is_answered for is_live, is_answered in states if is_live]
    return UdpFlow(
        client=str(source),
        dialled=str(destination),
        port=int(port),
        leads_to=str(endpoint),
        is_live=bool(live),
        is_answered=all(live) if live else (False, True) in states,
    )


def _rank(flow: UdpFlow) -> tuple[bool, bool, bool]:
    return flow.is_live, not flow.is_answered, flow.dialled != flow.leads_to
