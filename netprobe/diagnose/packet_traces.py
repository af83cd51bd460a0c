"""How far failing packets came, by traceroutes and captures."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from netprobe.diagnose.case import Case
from netprobe.diagnose.evidence import Facts, found
from netprobe.diagnose.wording import senders
from netprobe.model.snapshot import Capture, Network, Role, Sighting
from netprobe.routes.probe_route import ProbeRoute

MOST_LINES = 2


class Traced(NamedTuple):
    facts: Facts
    verdict: str = ""
    """A sentence with a space before it, or nothing."""
    ruled_out: tuple[str, ...] = ()
    next: tuple[str, ...] = ()
    """To stand in for commands that look at the nodes, if those are cleared."""
    droppers: frozenset[str] = frozenset()
    """The nodes that were seen to drop the packets."""


def trace_packets(case: Case, routes: Iterable[ProbeRoute]) -> Traced:
    checks = {route.check for route in routes}
    captures = [_read(case, capture) for capture in case.snapshot.captures if capture.check in checks]
    ends = {(check.source, check.url, check.service) for check in checks}
    traceroutes = []
    for route in case.probes.of_role(Role.TRACE):
        check, result = route.check, route.results[-1]
        if (check.source, check.url, check.service) in ends and not result.connected and result.answers:
            hop, _, router = result.answers[-1].partition(" ")
            sender = senders(check.source.network, [check.source.node])
            traceroutes.append(f"a trace from {sender} to {check.probe.address} gets as far as {router} (hop {hop})")
    facts = found(*(text for read in captures[:MOST_LINES] for text in read.facts.texts), *traceroutes[:MOST_LINES])
    # With several faults under one finding, one's verdict mustn't speak for all.
    if len({read.ruled_out for read in captures}) != 1:
        return Traced(facts)
    return captures[0]._replace(
        facts=facts,
        verdict="".join(dict.fromkeys(read.verdict for read in captures)),
        droppers=frozenset(node for read in captures for node in read.droppers),
    )


def _read(case: Case, capture: Capture) -> Traced:
    """Nodes' clocks differ, so only the packets of one node are ordered by time."""
    here, there = capture.check.source.node, capture.check.node
    legs = [(here, False), (there, False), (there, True), (here, True)]
    seen = [[packet for packet in capture.sightings if (packet.node, packet.reply) == leg] for leg in legs]
    probe = f"a captured SYN from {here} to {capture.check.probe.address} on {there}"
    reached = max((position for position, packets in enumerate(seen) if packets), default=None)
    if reached is None:
        listeners = " or ".join(capture.watched) or "any node that listened"
        return Traced(found(f"{probe} was seen on no interface of {listeners}"))
    node, is_reply = legs[reached]
    peer, last = there if node == here else here, _last(seen[reached])
    way = f"{'leaving by' if last.outgoing else 'arriving on'} {last.interface} of {node}"
    fact = f"{'the answer to ' if is_reply else ''}{probe} was last seen {way}"
    fact += f", inside {last.tunnel}" if last.tunnel else ""
    verdict = f" A capture shows {node} itself dropping the packets."
    dropped_on_node = Traced(found(fact), verdict, ("a drop in transit",), droppers=frozenset([node]))
    if reached % 2:
        return Traced(found(f"{fact}, on its way into the pod")) if last.outgoing else dropped_on_node
    facts = case.index.facts(node, Network.HOST)
    peer_addresses = case.index.nodes[peer].addresses if peer in case.index.nodes else ()
    uplink = facts.way_to_hosts(peer_addresses) if facts else ""
    if any(packet.outgoing and (packet.tunnel or packet.interface == uplink) for packet in seen[reached]):
        if peer not in capture.watched:
            return Traced(found(f"{fact}; {peer} wasn't listening"))
        verdict = f" A capture shows the packets being lost in transit, between {node} and {peer}: "
        verdict += "look at the security groups, ACLs and switches there."
        command = shlex.join(["tracepath", "-n", peer_addresses[0]]) if peer_addresses else "ip route"
        look = case.commands.on_node(node, command)
        return Traced(found(f"{fact}, and never on {peer}"), verdict, ("the nodes' own firewalls",), (look,))
    # A tunnel that encrypts would hide the packet from here on.
    is_plain = node in case.index.nodes and case.index.nodes[node].tunnel_mac
    return dropped_on_node if is_plain or not last.outgoing else Traced(found(fact))


def _last(packets: list[Sighting]) -> Sighting:
    """The furthest that the packet came. The kernel sends a lost SYN again, and a capture may end amid that."""
    first_at: dict[object, Sighting] = {}
    for packet in sorted(packets, key=lambda packet: packet.time):
        first_at.setdefault((packet.interface, packet.outgoing, packet.tunnel), packet)
    return list(first_at.values())[-1]
