"""Ping, through an unprivileged ping socket or, failing that, a raw one."""

import socket
import struct
import sys

from netprobe.model import addresses
from netprobe.model.probe import Outcome, Phase
from netprobe.probes.attempt import Attempt, Failure
from netprobe.probes.echoes import exchange
from netprobe.probes.resolve import open_socket, resolve

ECHO_REQUEST = {4: 8, 6: 128}
PROTOCOLS = {4: socket.IPPROTO_ICMP, 6: socket.IPPROTO_ICMPV6}
# Linux's ICMP_FILTER and ICMPV6_FILTER, as (level, mask). A set bit drops that type, so only echo replies pass.
ONLY_REPLIES = {4: (255, struct.pack("i", ~1)), 6: (socket.IPPROTO_ICMPV6, struct.pack("8i", *[-1] * 4, ~2, *[-1] * 3))}


async def run(attempt: Attempt) -> None:
    address = (await resolve(attempt, attempt.probe.host))[0]
    attempt.begin(Phase.RESPONSE)
    family = addresses.family(address)
    opened = open_ping_socket(attempt, address, family)
    opened.connect((address, 0))
    await exchange(attempt, opened, lambda number, payload: echo_request(family, number, payload))


def open_ping_socket(attempt: Attempt, address: str, family: int) -> socket.socket:
    try:
        return open_socket(attempt, address, socket.SOCK_DGRAM, PROTOCOLS[family])
    except PermissionError:
        pass
    try:
        raw = open_socket(attempt, address, socket.SOCK_RAW, PROTOCOLS[family])
    except PermissionError as error:
        raise Failure(Outcome.NOT_SENT, "may not ping: needs root, or a group in net.ipv4.ping_group_range") from error
    if sys.platform == "linux":
        # A raw socket hears its own requests to a local address, which would pass for replies.
        level, mask = ONLY_REPLIES[family]
        raw.setsockopt(level, 1, mask)
    return raw


def echo_request(family: int, number: int, payload: bytes) -> bytes:
    def packet(checksum: int) -> bytes:
        return struct.pack("!BBHHH", ECHO_REQUEST[family], 0, checksum, 0, number) + payload

    # For IPv6 the kernel fills in the checksum.
    total = sum(word for (word,) in struct.iter_unpack("!H", packet(0) + bytes(len(payload) % 2))) % 0xFFFF
    return packet(0xFFFF - total if family == 4 else 0)
