"""Picks what a map draws boldly. One cause gets one mark where it can, and not a fan of red lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import networkx as nx

from netprobe.graph.topology import Health
from netprobe.model import refs
from netprobe.model.analysis import STATE_RANKS, LinkKind, State, gravity
from netprobe.model.report import Finding
from netprobe.report.sketch.boxes import Box
from netprobe.report.sketch.wires import Bus, Pair, Wire

# More lines than this for one finding are a tangle. They join the bus instead.
MOST_DIRECT = 6


@dataclass(frozen=True)
class Stub:
    """Joins a box to a bus, for all its probes that have no line of their own."""

    box: Box
    bus: Bus
    state: State
    has_failed: bool
    """Whether any of those probes failed."""
    direct: bool = False
    """Whether it stands for the very links that a finding is about."""


class Stressed(NamedTuple):
    wires: tuple[Wire, ...]
    stubs: tuple[Stub, ...]
    splits: dict[Box, str]
    """The boxes below which the bus between nodes is cut in two, each with its finding."""


def at_fault(graph: nx.DiGraph[str], findings: Iterable[Finding]) -> dict[str, list[Pair]]:
    """By finding. Links between nodes are the lowest layer, so where those fail, the others follow from them."""
    failing = defaultdict(list)
    for start, end, edge in graph.edges(data=True):
        for key in edge["findings"]:
            failing[key].append((start, end))
    found = {}
    for finding in findings:
        pairs, where = failing[finding.id], set(finding.where)
        choices = (
            [pair for pair in pairs if refs.kind(pair[1]) == "node" and pair[0] != pair[1]],
            [pair for pair in pairs if where.issuperset(pair)],
            [pair for pair in pairs if graph.edges[pair]["kind"] == LinkKind.PROBES and not where.isdisjoint(pair)],
            [pair for pair in pairs if graph.edges[pair]["kind"] == LinkKind.PROBES],
        )
        found[finding.id] = next(filter(None, choices), pairs)
    return found


def stressed(wires: Sequence[Wire], faults: Mapping[str, list[Pair]], nodes: Sequence[Box]) -> Stressed:
    """`nodes` are in the order in which they are drawn."""
    of_pair = {pair: wire for wire in wires for pair in wire.pairs}
    working = [wire for wire in wires if State.OK in wire.states and _leaves(wire)]
    joined = {(box, wire.bus) for wire in working for box in wire.ends}
    direct, cut, splits = set[Wire](), dict[tuple[Box, Bus], State](), {}
    for key, pairs in faults.items():
        own = list(dict.fromkeys(of_pair[pair] for pair in pairs if pair in of_pair))
        peers = _peers_of_the_blamed(own, key)
        hubs = {stub for stub, boxes in peers.items() if len(boxes) > 2 and stub not in joined}
        rest = [wire for wire in own if not any((box, wire.bus) in hubs for box in wire.ends)]
        if above := _split(rest, working, nodes):
            splits[above], rest = key, []
        elif len({frozenset(wire.ends) for wire in rest}) > MOST_DIRECT:
            hubs, rest = set(peers), []
        direct.update(wire for wire in rest if wire.source is not wire.target)
        hubs.update((wire.source, wire.bus) for wire in rest if wire.bus and wire.source is wire.target)
        cut |= {hub: min((wire.state for wire in own), key=STATE_RANKS.__getitem__) for hub in hubs}
    marked = sorted((replace(wire, direct=wire in direct) for wire in wires), key=lambda wire: wire.direct)
    stubs = (
        replace(stub, state=cut[stub.box, stub.bus], direct=True) if (stub.box, stub.bus) in cut else stub
        for stub in _stubs(marked)
    )
    return Stressed(tuple(marked), tuple(stubs), splits)


def _peers_of_the_blamed(wires: list[Wire], finding: str) -> dict[tuple[Box, Bus], set[Box]]:
    """Each counts as its own peer too."""
    peers = defaultdict[tuple[Box, Bus], set[Box]](set)
    for wire in wires:
        for box in wire.ends:
            if wire.bus and box.health is Health.BLAMED and finding in box.findings:
                peers[box, wire.bus].update(wire.ends)
    return peers


def _split(failing: list[Wire], working: list[Wire], nodes: Sequence[Box]) -> Box | None:
    """The last box above a line that all of those wires cross, and none that works."""
    if len({frozenset(wire.ends) for wire in failing}) < 2 or any(wire.bus is not Bus.MESH for wire in failing):
        return None
    for at, box in enumerate(nodes, 1):
        above = set(nodes[:at])
        crossing = [wire for wire in (*failing, *working) if wire.bus is Bus.MESH and len(above & {*wire.ends}) == 1]
        if [wire for wire in crossing if wire.source is not wire.target] == failing:
            return box
    return None


def _leaves(wire: Wire) -> bool:
    """A pod's probe of its own host crosses no network."""
    return any(start != end for start, end in wire.pairs)


def _stubs(wires: Iterable[Wire]) -> Iterator[Stub]:
    """A node's stub is whole if anything gets through. A Service's shows the worst that anyone meets."""
    of_nodes: dict[tuple[Box, Bus], list[Wire]] = defaultdict(list)
    of_targets: dict[Box, list[Wire]] = defaultdict(list)
    for wire in wires:
        if wire.bus and not wire.direct and _leaves(wire):
            of_nodes[wire.source, wire.bus].append(wire)
            (of_nodes[wire.target, Bus.MESH] if wire.bus is Bus.MESH else of_targets[wire.target]).append(wire)
    for (box, bus), own in of_nodes.items():
        state = State.OK if any(State.OK in wire.states for wire in own) else _gravest(own)
        yield Stub(box, bus, state, has_failed=any(wire.has_failed for wire in own))
    for box, own in of_targets.items():
        yield Stub(box, Bus.PROBES, _gravest(own), has_failed=any(wire.has_failed for wire in own))


def _gravest(wires: list[Wire]) -> State:
    return min(wires, key=lambda wire: gravity(wire.state, wire.has_failed)).state
