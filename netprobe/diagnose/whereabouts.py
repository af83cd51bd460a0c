"""How far failing packets came, by traces and captures."""

import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case
from netprobe.graph.paths import Path
from netprobe.model.snapshot import Capture, Network, Role, Sighting

MOST_LINES = 2


class Whereabouts(NamedTuple):
    lines: list[str]
    verdict: str
    """A sentence with a space before it, or nothing."""
    ruled_out: list[str]
    next: list[str]
    """To stand in for commands that look at the nodes, if those are cleared."""
    droppers: frozenset[str] = frozenset()


class _Reading(NamedTuple):
    fact: str
    verdict: str = ""
    ruled_out: str = ""
    next: str = ""
    dropper: str = ""


def of(case: Case, paths: Iterable[Path]) -> Whereabouts:
    checks = {path.check for path in paths}
    readings = [_read(case, capture) for capture in case.snapshot.captures if capture.check in checks]
    ends = {(check.source, check.url, check.service) for check in checks}
    traces = [
        _trace(evidence.senders(one.check.source.network, [one.check.source.node]), one.check.probe.address, answers)
        for one in case.observed(Role.TRACE)
        if (one.check.source, one.check.url, one.check.service) in ends and not one.results[-1].connected
        if (answers := one.results[-1].answers)
    ]
    lines = evidence.found(*(one.fact for one in readings[:MOST_LINES]), *traces[:MOST_LINES])
    # With several faults under one finding, one's verdict mustn't speak for all.
    if len({one.ruled_out for one in readings}) != 1 or not readings[0].verdict:
        return Whereabouts(lines, "", [], [])
    return Whereabouts(
        lines,
        "".join(dict.fromkeys(f" {one.verdict}" for one in readings)),
        [readings[0].ruled_out],
        [one.next for one in readings[:1] if one.next],
        frozenset(one.dropper for one in readings if one.dropper),
    )


def _trace(sender: str, address: str, answers: tuple[str, ...]) -> str:
    number, _, router = answers[-1].partition(" ")
    return f"a trace from {sender} to {address} gets as far as {router} (hop {number})"


def _read(case: Case, capture: Capture) -> _Reading:
    """Nodes' clocks differ, so only the packets of one node are ordered by time."""
    here, there = capture.check.source.node, capture.check.node
    legs = [(here, False), (there, False), (there, True), (here, True)]
    seen = [[one for one in capture.sightings if (one.node, one.reply) == leg] for leg in legs]
    probe = f"a captured SYN from {here} to {capture.check.probe.address} on {there}"
    reached = max((position for position, sightings in enumerate(seen) if sightings), default=None)
    if reached is None:
        return _Reading(
            f"{probe} was seen on no interface of {' or '.join(capture.watched) or 'any node that listened'}"
        )
    node, reply = legs[reached]
    peer, last = there if node == here else here, _last(seen[reached])
    way = f"{'leaving by' if last.outgoing else 'arriving on'} {last.interface} of {node}"
    fact = f"{'the answer to ' * reply}{probe} was last seen {way}" + (f", inside {last.tunnel}" if last.tunnel else "")
    on_node = _Reading(fact, f"A capture shows {node} itself dropping the packets.", "a drop in transit", dropper=node)
    if reached % 2:
        return _Reading(f"{fact}, on its way into the pod") if last.outgoing else on_node
    facts = case.index.facts(node, Network.HOST)
    uplink = facts.way_to_hosts(case.index.nodes[peer].addresses) if facts and peer in case.index.nodes else ""
    if any(one.outgoing and (one.tunnel or one.interface == uplink) for one in seen[reached]):
        if peer not in capture.watched:
            return _Reading(f"{fact}; {peer} wasn't listening")
        verdict = f"A capture shows the packets being lost in transit, between {node} and {peer}: "
        verdict += "look at the security groups, ACLs and switches there."
        way = (
            shlex.join(["tracepath", "-n", *case.index.nodes[peer].addresses[:1]])
            if peer in case.index.nodes
            else "ip route"
        )
        return _Reading(
            f"{fact}, and never on {peer}", verdict, "the nodes' own firewalls", case.commands.on_node(node, way)
        )
    # A tunnel that encrypts would hide the packet from here on.
    is_plain = node in case.index.nodes and case.index.nodes[node].tunnel_mac
    return on_node if is_plain or not last.outgoing else _Reading(fact)


def _last(sightings: list[Sighting]) -> Sighting:
    return list(_firsts(sorted(sightings, key=lambda one: one.time)))[-1]


def _firsts(sightings: list[Sighting]) -> Iterator[Sighting]:
    """The kernel sends a lost SYN again, and the capture may end in the middle of that."""
    met = set()
    for one in sightings:
        if (place := (one.interface, one.outgoing, one.tunnel)) not in met:
            met.add(place)
            yield one
