"""Records netprobe's own packets on every interface of a host. It needs NET_RAW.

Packets are matched by their pair of ports, at any offset in the headers, so a tunnel doesn't hide them. A BPF filter
in the kernel matches first, so that a busy node's other traffic never reaches this process.
"""

import array
import socket
import struct
from contextlib import suppress

from netprobe.model.messages import Packet

EVERY_PROTOCOL, IP_PROTOCOLS = 0x0003, (0x0800, 0x86DD)
SO_ATTACH_FILTER, SO_TIMESTAMP = 26, 29
SOL_PACKET, PACKET_STATISTICS, PACKET_OUTGOING = 263, 6, 4
# A SYN in an IPv6 tunnel with options is shorter. A packet that carries data seldom is.
LONGEST = 256
FIRST_PORT_OFFSET = 20
LOAD_LENGTH, LOAD_HALF_WORD, IF_ABOVE, IF_EQUAL, RETURN = 0x80, 0x28, 0x25, 0x15, 0x06
INSTRUCTION, TIME = struct.Struct("HBBI"), struct.Struct("ll")
MAX_PACKETS = 2000


class PacketCapture:
    def __init__(self, source_port: int, *ports: int) -> None:
        pairs = [(source_port, port) for port in ports] + [(port, source_port) for port in ports]
        self._marks = {struct.pack("!HH", *pair) for pair in pairs}
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(EVERY_PROTOCOL))
        program = array.array("B", _program(source_port))
        where = struct.pack("HP", len(program) // INSTRUCTION.size, program.buffer_info()[0])
        self._socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, where)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 1024 * 1024)
        self._socket.setblocking(False)
        # Discard the packets that arrived before the filter was attached. Reading the drop counter resets it.
        with suppress(BlockingIOError):
            for _ in range(MAX_PACKETS):
                self._socket.recv(1)
        self._dropped()

    def finish(self) -> tuple[Packet, ...] | None:
        """Return the packets, or None if any were missed: a missed packet would look like one lost on the network."""
        packets = []
        with self._socket, suppress(BlockingIOError):
            if self._dropped():
                return None
            for _ in range(MAX_PACKETS):
                content, notes, _, (interface, protocol, kind, *_) = self._socket.recvmsg(LONGEST, 64)
                if protocol in IP_PROTOCOLS and any(mark in content for mark in self._marks):
                    seconds, microseconds = TIME.unpack(notes[0][2])
                    at = seconds + microseconds / 1e6
                    packets.append(Packet(interface, outgoing=kind == PACKET_OUTGOING, time=at, content=content.hex()))
            return None
        return tuple(packets)

    def _dropped(self) -> int:
        return int(struct.unpack("II", self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))[1])


def _program(port: int) -> bytes:
    """Classic BPF: keep a short packet that has the port at any even offset. A load beyond its end drops it."""
    steps = [(LOAD_LENGTH, 0, 0, 0), (IF_ABOVE, 0, 1, LONGEST), (RETURN, 0, 0, 0)]
    for offset in range(FIRST_PORT_OFFSET, LONGEST, 2):
        steps += [(LOAD_HALF_WORD, 0, 0, offset), (IF_EQUAL, 0, 1, port), (RETURN, 0, 0, LONGEST)]
    return b"".join(INSTRUCTION.pack(*step) for step in (*steps, (RETURN, 0, 0, 0)))
