"""Decodes captured packets, through VXLAN, Geneve and IPIP, and keeps those of one probe."""

from collections.abc import Iterable, Iterator

from scapy.contrib.geneve import GENEVE
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.vxlan import VXLAN
from scapy.packet import Packet as Layer
from scapy.packet import Raw

from netprobe.model import addresses
from netprobe.model.messages import Packet
from netprobe.model.probe import Probe
from netprobe.model.snapshot import Sighting

TUNNELS: dict[type[Layer], str] = {VXLAN: "VXLAN", GENEVE: "Geneve"}
SHORTEST_SYN = 40


def sightings(node: str, packets: Iterable[Packet], probe: Probe) -> Iterator[Sighting]:
    """Find the probe's SYN and the answer to it. Later packets say nothing more about the path."""
    for packet in packets:
        content = bytes.fromhex(packet.content)
        if len(content) < SHORTEST_SYN:
            continue
        layers = list(_layers((IPv6 if content[0] >> 4 == 6 else IP)(content)))
        # An ICMP error quotes the header, and scapy gives the quotation a class of its own.
        headers = [layer for layer in layers if type(layer) in (IP, IPv6)]
        tcp = next((layer for layer in layers if type(layer) is TCP), None)
        if tcp is None or "S" not in tcp.flags:
            continue
        reply, inner = "A" in tcp.flags, headers[-1]
        server, ports = (inner.src, (tcp.dport, tcp.sport)) if reply else (inner.dst, (tcp.sport, tcp.dport))
        if addresses.parse(server) == addresses.parse(probe.host) and ports == (probe.source_port, probe.port):
            tunnels = (TUNNELS[type(layer)] for layer in layers if type(layer) in TUNNELS)
            tunnel = next(tunnels, "IPIP" if len(headers) > 1 else "")
            yield Sighting(node, packet.interface, packet.outgoing, reply, tunnel, packet.time, packet.content)


def _layers(layer: Layer) -> Iterator[Layer]:
    while layer:
        yield layer
        # VXLAN's port is a setting, and scapy knows only the usual ones.
        unknown = type(layer) is UDP and isinstance(layer.payload, Raw) and len(layer.payload) > len(VXLAN())
        layer = VXLAN(bytes(layer.payload)) if unknown else layer.payload
