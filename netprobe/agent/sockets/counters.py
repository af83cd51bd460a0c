"""Reads a network namespace's counters. They cost a hundredth of what its socket table does."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from netprobe.agent.sockets.procfs import read_file
from netprobe.model.sockets import FailureCounts

TCP_IN_USE = re.compile(rb"TCP6?: inuse (\d+)")
SNMP_COUNTERS = (
    b"Tcp:ActiveOpens",
    b"Tcp:InSegs",
    b"Tcp:RetransSegs",
    b"Tcp:AttemptFails",
    b"Ip:OutNoRoutes",
    b"Udp:NoPorts",
    b"Tcp:CurrEstab",
    b"Icmp:InDestUnreachs",
    # The rest only show that the pod's sockets may have changed.
    b"Tcp:PassiveOpens",
    b"Tcp:OutRsts",
    b"Udp:OutDatagrams",
)
NETSTAT_COUNTERS = (b"TcpExt:TCPSynRetrans", b"TcpExt:LockDroppedIcmps")


class Counters(NamedTuple):
    connects: int
    segments_received: int
    retransmits: int
    syn_retransmits: int
    failed_connects: int
    no_route: int
    udp_to_closed_port: int
    established: int
    unreachables: int
    rejected_at_once: int
    """Connects that an ICMP error answered before the call had returned, as a REJECT rule on the same node does."""
    activity: tuple[int, ...]
    """While this stays the same, the pod has opened and closed no connection, and resent nothing."""

    @property
    def failures(self) -> tuple[int, int, int, int]:
        """In the order of the fields of `FailureCounts`."""
        failed_connects = self.failed_connects + self.rejected_at_once
        return self.syn_retransmits, failed_connects, self.no_route, self.udp_to_closed_port

    def failures_since(self, earlier: "Counters") -> FailureCounts:
        return FailureCounts(*(max(0, now - then) for now, then in zip(self.failures, earlier.failures, strict=True)))


def read_counters(net: str, previous: Counters | None) -> Counters:
    """Read the counters in a process's `net` folder."""
    values = _values(f"{net}/snmp", SNMP_COUNTERS)
    connects, received, retransmits, failed, no_route, closed_port, established, unreachables, *rest = values
    # What the longer file counts shows in the shorter one too, so it is read only if that has moved.
    if previous and (previous.retransmits, previous.unreachables) == (retransmits, unreachables):
        syn_retransmits, rejected_at_once = previous.syn_retransmits, previous.rejected_at_once
    else:
        syn_retransmits, rejected_at_once = _values(f"{net}/netstat", NETSTAT_COUNTERS)
    return Counters(
        connects=connects,
        segments_received=received,
        retransmits=retransmits,
        syn_retransmits=syn_retransmits,
        failed_connects=failed,
        no_route=no_route,
        udp_to_closed_port=closed_port,
        established=established,
        unreachables=unreachables,
        rejected_at_once=rejected_at_once,
        activity=(connects, established, retransmits, *rest),
    )


def count_tcp_sockets(net: str) -> int:
    """Count the TCP sockets in any state but TIME_WAIT, without reading their table."""
    count = 0
    for name in ("sockstat", "sockstat6"):
        # The second is missing where IPv6 is off.
        with suppress(FileNotFoundError):
            count += sum(map(int, TCP_IN_USE.findall(read_file(f"{net}/{name}"))))
    return count


def _values(path: str, names: tuple[bytes, ...]) -> list[int]:
    """Read a file in which each line of names, such as `Tcp: RtoMin RtoMax`, is followed by one of their values."""
    lines = read_file(path).splitlines()
    # IcmpMsg has a column for each type that the pod has seen, so its headings differ from pod to pod.
    lines = [line for line in lines if not line.startswith(b"IcmpMsg")]
    values = b" ".join(lines[1::2]).split()
    return [int(values[column]) for column in _columns(b"\n".join(lines[::2]), names)]


@lru_cache(maxsize=4)
def _columns(headings: bytes, names: tuple[bytes, ...]) -> list[int]:
    every_name = []
    for line in headings.splitlines():
        words = line.split()
        every_name += [words[0] + word for word in words]
    return [every_name.index(name) for name in names]
