"""Bundles the links between boxes, and picks the few that a map draws one by one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import STATE_RANKS, LinkKind, State
from netprobe.model.report import Finding
from netprobe.report.sketch.boxes import Box

# More lines than this for one finding are a tangle. They join the bus instead.
MOST_DIRECT = 16
Pair = tuple[str, str]


class Bus(StrEnum):
    MESH = "mesh"
    """Between nodes."""
    PROBES = "probes"
    """From nodes to Services and targets."""


@dataclass(frozen=True)
class Wire:
    source: Box
    target: Box
    kind: LinkKind
    pairs: tuple[Pair, ...]
    """The gravest first."""
    states: tuple[State, ...]
    """Of each pair."""
    findings: tuple[str, ...]
    direct: bool = False
    """Whether it is the very link that a finding is about, and not one that suffers from it."""

    @property
    def state(self) -> State:
        return self.states[0]

    @property
    def bus(self) -> Bus | None:
        if self.kind is not LinkKind.PROBES:
            return None
        return Bus.MESH if refs.kind(self.pairs[0][1]) == "node" else Bus.PROBES


@dataclass(frozen=True)
class Stub:
    """Joins a box to a bus, for all its probes that have no line of their own."""

    box: Box
    bus: Bus
    state: State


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


def wires_of(
    graph: nx.DiGraph[str], leaving: Mapping[str, Box], arriving: Mapping[str, Box], faults: Mapping[str, list[Pair]]
) -> tuple[Wire, ...]:
    """The two mappings differ only for a workload that has a box in both columns."""
    groups: dict[tuple[Box, Box, LinkKind], list[tuple[State, Pair]]] = defaultdict(list)
    keys = {}
    for start, end, edge in graph.edges(data=True):
        kind = LinkKind(edge["kind"])
        sources, targets = (arriving, leaving) if kind is LinkKind.SERVED_BY else (leaving, arriving)
        if start in sources and end in targets:
            keys[start, end] = key = (sources[start], targets[end], kind)
            groups[key].append((State(edge["state"]), (start, end)))
    direct = set()
    for pairs in faults.values():
        own = {keys[pair] for pair in pairs if pair in keys}
        if len({frozenset(key[:2]) for key in own}) <= MOST_DIRECT:
            direct |= {key for key in own if key[0] is not key[1]}
    wires = []
    for key, group in groups.items():
        states, pairs_in_order = zip(*sorted(group, key=lambda one: (STATE_RANKS[one[0]], one[1])), strict=True)
        findings = tuple(dict.fromkeys(name for pair in pairs_in_order for name in graph.edges[pair]["findings"]))
        wires.append(Wire(*key, pairs_in_order, states, findings, key in direct))
    return tuple(sorted(wires, key=lambda wire: (wire.direct, wire.pairs[0])))


def stubs_of(wires: Iterable[Wire]) -> Iterator[Stub]:
    """A node's stub is whole if anything gets through. A Service's shows the worst that anyone meets."""
    of_nodes: dict[tuple[Box, Bus], set[State]] = defaultdict(set)
    of_targets: dict[Box, set[State]] = defaultdict(set)
    for wire in wires:
        if wire.bus and not wire.direct and wire.pairs[0][0] != wire.pairs[0][1]:
            of_nodes[wire.source, wire.bus].update(wire.states)
            (of_nodes[wire.target, Bus.MESH] if wire.bus is Bus.MESH else of_targets[wire.target]).update(wire.states)
    for (box, bus), states in of_nodes.items():
        yield Stub(box, bus, State.OK if State.OK in states else min(states, key=STATE_RANKS.__getitem__))
    yield from (Stub(box, Bus.PROBES, min(states, key=STATE_RANKS.__getitem__)) for box, states in of_targets.items())
