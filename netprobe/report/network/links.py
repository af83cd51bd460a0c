"""Merges the graph's edges of probes into one link for each pair of boxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import LinkKind, State, gravity
from netprobe.report.network.boxes import Box

Pair = tuple[str, str]


class Bus(StrEnum):
    """A shared line that probes join, so that the map needs no line for each pair of boxes."""

    MESH = "mesh"
    """Between nodes."""
    PROBES = "probes"
    """From nodes to Services and targets."""


@dataclass(frozen=True, eq=False)
class Link:
    source: Box
    target: Box
    pairs: tuple[Pair, ...]
    """The graph's edges that it stands for, the worst first."""
    states: tuple[State, ...]
    """The state of each of those edges."""
    findings: tuple[str, ...]
    has_failed: bool
    """Whether any of its probes failed."""
    direct: bool = False
    """Whether a finding blames this link itself, rather than a fault elsewhere."""

    @property
    def state(self) -> State:
        return self.states[0]

    @property
    def ends(self) -> tuple[Box, Box]:
        return self.source, self.target

    @property
    def bus(self) -> Bus:
        return Bus.MESH if refs.kind(self.pairs[0][1]) == "node" else Bus.PROBES


def links_of(graph: nx.DiGraph[str], box_of: Mapping[str, Box]) -> list[Link]:
    groups: dict[tuple[Box, Box], list[tuple[State, Pair]]] = defaultdict(list)
    for start, end, edge in graph.edges(data=True):
        if edge["kind"] == LinkKind.PROBES and start in box_of and end in box_of:
            groups[box_of[start], box_of[end]].append((State(edge["state"]), (start, end)))
    links = []
    for key, group in groups.items():
        failing = {pair for _, pair in group if graph.edges[pair]["failed"]}
        ranked = sorted((gravity(state, pair in failing), pair, state) for state, pair in group)
        _, pairs, states = zip(*ranked, strict=True)
        findings = tuple(dict.fromkeys(name for pair in pairs for name in graph.edges[pair]["findings"]))
        links.append(Link(*key, pairs=pairs, states=states, findings=findings, has_failed=bool(failing)))
    return sorted(links, key=lambda link: link.pairs[0])
