"""The captured packets, as a file that Wireshark and tcpdump read."""

import io
from collections.abc import Iterable

from netprobe.model.snapshot import Capture

RAW_IP = 101


def to_pcap(captures: Iterable[Capture]) -> bytes:
    """Return the pcap file. A packet appears once for each interface that it crossed, timed by that node's clock."""
    from scapy.utils import RawPcapWriter

    buffer = io.BytesIO()
    writer = RawPcapWriter(buffer, linktype=RAW_IP)
    writer.write_header(None)
    for seen in sorted((seen for capture in captures for seen in capture.sightings), key=lambda seen: seen.time):
        seconds, microseconds = divmod(round(seen.time * 1e6), 10**6)
        writer.write_packet(bytes.fromhex(seen.packet), sec=seconds, usec=microseconds)
    return buffer.getvalue()
