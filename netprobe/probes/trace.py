"""A TCP traceroute that takes no privilege: connects with a rising hop limit, and reads who complained."""

import asyncio
import socket
import struct
import sys
from typing import NamedTuple

from netprobe.model import addresses
from netprobe.model.probe import Outcome, Phase
from netprobe.probes.attempt import Attempt, Failure
from netprobe.probes.resolve import open_socket, resolve

MAX_HOPS = 20
HEAD_START = 0.05
MARGIN = 0.05
# Linux's level, hop limit and IP_RECVERR for each family, and its ICMP type for a hop limit that ran out.
OPTIONS = {4: (socket.IPPROTO_IP, socket.IP_TTL, 11, 11), 6: (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, 25, 3)}
# struct sock_extended_err with the ICMP type, and the sockaddr that follows it.
COMPLAINTS = {4: struct.Struct("5xB10x4x4s"), 6: struct.Struct("5xB10x8x16s")}


class Hop(NamedTuple):
    address: str
    last: bool = False
    error: OSError | None = None


async def run(attempt: Attempt) -> None:
    """Each answer is a hop's number and address. Hops that stay silent are left out."""
    if sys.platform != "linux":
        raise Failure(Outcome.NOT_SENT, "tracing a path needs Linux")
    address = (await resolve(attempt, attempt.probe.host))[0]
    attempt.begin(Phase.CONNECT)
    tasks: list[asyncio.Task[Hop]] = []

    def heard() -> list[tuple[int, Hop]]:
        hops = [(number, task.result()) for number, task in enumerate(tasks, 1) if task.done()]
        return hops[: next((position + 1 for position, (_, hop) in enumerate(hops) if hop.last), len(hops))]

    try:
        while attempt.remaining > HEAD_START + MARGIN and not any(hop.last for _, hop in heard()):
            if len(tasks) < MAX_HOPS:
                tasks.append(asyncio.create_task(_try(attempt, address, len(tasks) + 1)))
                await asyncio.wait(tasks[-1:], timeout=HEAD_START)
            else:
                await asyncio.sleep(HEAD_START)
        hops = heard()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    attempt.note(answers=tuple(f"{number} {hop.address}" for number, hop in hops if hop.address))
    if not hops or not hops[-1][1].last:
        raise TimeoutError
    if error := hops[-1][1].error:
        raise error
    attempt.note(connected=True)


async def _try(attempt: Attempt, address: str, limit: int) -> Hop:
    family = addresses.family(address)
    level, hop_limit, receive_errors, expired = OPTIONS[family]
    opened = open_socket(attempt, address, socket.SOCK_STREAM)
    opened.setsockopt(level, hop_limit, limit)
    opened.setsockopt(level, receive_errors, 1)
    try:
        await asyncio.get_running_loop().sock_connect(opened, (address, attempt.probe.port))
    except OSError as error:
        try:
            complaint = opened.recvmsg(0, 512, socket.MSG_ERRQUEUE)[1][0][2]
        except (OSError, IndexError):
            return Hop(address if isinstance(error, ConnectionRefusedError) else "", True, error)
        kind, sender = COMPLAINTS[family].unpack_from(complaint)
        return Hop(socket.inet_ntop(opened.family, sender), kind != expired, error)
    return Hop(address, True)
