"""`--capture`: sends one failing probe of each fault again, while short-lived pods on both of its nodes record."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator

from scapy.contrib.geneve import GENEVE
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.vxlan import VXLAN
from scapy.packet import Packet as Layer
from scapy.packet import Raw

from netprobe.diagnose.case import Case
from netprobe.kube.agents.fleet import Fleet
from netprobe.kube.agents.manifests import Run
from netprobe.kube.agents.temporary import Temporary
from netprobe.kube.client.api import Api
from netprobe.model import addresses, refs
from netprobe.model.inventory import Untested
from netprobe.model.messages import Order, Packet, Request
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Probe, Protocol
from netprobe.model.snapshot import AgentState, Capture, Network, Sighting, Snapshot
from netprobe.plan.captures import worth_capturing

LIFETIME = 90
STARTING_SECONDS = 30
# Above the range that Linux picks from, so that no other connection has it.
SOURCE_PORTS = range(61000, 65535)
TUNNELS: dict[type[Layer], str] = {VXLAN: "VXLAN", GENEVE: "Geneve"}
SHORTEST_SYN = 40


async def capture(api: Api, fleet: Fleet, snapshot: Snapshot, image: str) -> tuple[list[Capture], list[Untested]]:
    case = Case(snapshot)
    faults = case.localised.searched
    checks = worth_capturing(faults, case.index)
    if not checks:
        return [], [Untested("kind/packets", Note(NoteKind.NOTHING_TO_CAPTURE))] if faults else []
    port = secrets.choice(SOURCE_PORTS)
    probes = {check: Probe(Protocol.TCP, check.probe.host, check.probe.port, source_port=port) for check in checks}
    names = sorted({name for check in checks for name in (check.source.node, check.node)})
    run = Run(
        id=secrets.token_hex(4),
        namespace=snapshot.agent_namespace,
        image=image,
        nodes=tuple(names),
        lifetime=LIFETIME,
        captures=True,
    )
    temporary = Temporary(api, run)
    recorders = Fleet(api, temporary, [case.index.nodes[name] for name in names])
    ports = (port, *{check.probe.port for check in checks})
    packets = {}
    try:
        await recorders.start(STARTING_SECONDS, lambda _: None, hosts_only=True)
        ready = [agent.vantage for agent in recorders.agents if agent.state is AgentState.ANSWERED]
        listening = [vantage for vantage in ready if await recorders.ask(vantage, Request(capture=ports))]
        replies = await asyncio.gather(*(fleet.ask(check.source, Request([Order(probes[check])])) for check in checks))
        for vantage in listening:
            if (recorded := await recorders.ask(vantage, Request())) and recorded.packets is not None:
                packets[vantage.node] = recorded.packets
    finally:
        await recorders.close()
        await temporary.remove()
    found = []
    for check, reply in zip(checks, replies, strict=True):
        if reply and not reply.results[0][0].connected:
            watched = tuple(name for name in (check.source.node, check.node) if name in packets)
            seen = (sighting for name in watched for sighting in sightings(name, packets[name], probes[check]))
            found.append(Capture(check, watched, tuple(seen)))
    gaps = []
    for agent in recorders.agents:
        if agent.vantage.network is Network.HOST and agent.vantage.node not in packets:
            cause = agent.detail or Note(NoteKind.CAPTURE_OVERRUN)
            gaps.append(Untested(refs.node(agent.vantage.node), Note(NoteKind.NOT_CAPTURED, cause=cause)))
    return found, gaps


def sightings(node: str, packets: Iterable[Packet], probe: Probe) -> Iterator[Sighting]:
    """Find the probe's SYN and the answer to it, even in a tunnel. Later packets say nothing more about the path."""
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
