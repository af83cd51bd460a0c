"""The captured packets, as a file that Wireshark and tcpdump read."""

import io
from collections.abc import Iterable

from netprobe.model.snapshot import Capture

RAW_IP = 101


def to_pcap(captures: Iterable[Capture]) -> bytes:
    """A packet stands once for each interface that it crossed, at the time by that node's clock."""
    from scapy.utils import RawPcapWriter

    buffer = io.BytesIO()
    writer = RawPcapWriter(buffer, linktype=RAW_IP)
    writer.write_header(None)
    for one in sorted((one for capture in captures for one in capture.sightings), key=lambda one: one.time):
        seconds, microseconds = divmod(round(one.time * 1e6), 10**6)
        writer.write_packet(bytes.fromhex(one.packet), sec=seconds, usec=microseconds)
    return buffer.getvalue()
