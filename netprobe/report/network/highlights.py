"""Picks what the map draws in bold. Where it can, one cause gets one mark rather than a fan of red lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import STATE_RANKS, LinkKind, State, gravity
from netprobe.model.report import Finding
from netprobe.report.network.boxes import Box
from netprobe.report.network.links import Bus, Link, Pair
from netprobe.routes.topology import Health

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
    findings: tuple[str, ...] = ()
    """Those that are about the very links that it stands for."""

    @property
    def direct(self) -> bool:
        return bool(self.findings)


def at_fault(graph: nx.DiGraph[str], findings: Iterable[Finding]) -> dict[str, list[Pair]]:
    """Map each finding's id to the edges to blame. Node-to-node edges come first, since the others depend on them."""
    failing = defaultdict(list)
    for start, end, edge in graph.edges(data=True):
        for key in edge["findings"] if edge["kind"] == LinkKind.PROBES else ():
            failing[key].append((start, end))
    found = {}
    for finding in findings:
        pairs, where = failing[finding.id], set(finding.where)
        choices = (
            [pair for pair in pairs if refs.kind(pair[1]) == "node" and pair[0] != pair[1]],
            [pair for pair in pairs if where.issuperset(pair)],
            [pair for pair in pairs if not where.isdisjoint(pair)],
        )
        found[finding.id] = next(filter(None, choices), pairs)
    return found


def highlight(
    links: Sequence[Link], faults: Mapping[str, list[Pair]], nodes: Sequence[Box]
) -> tuple[tuple[Link, ...], tuple[Stub, ...], dict[Box, str]]:
    """Mark the links, stubs and bus splits that the findings are about. `nodes` are in drawing order."""
    of_pair = {pair: link for link in links for pair in link.pairs}
    working = [link for link in links if State.OK in link.states and _leaves_node(link)]
    joined = {(box, link.bus) for link in working for box in link.ends}
    direct, cut, splits = set[Link](), dict[tuple[Box, Bus], State](), {}
    cut_by = defaultdict[tuple[Box, Bus], list[str]](list)
    for key, pairs in faults.items():
        own = list(dict.fromkeys(of_pair[pair] for pair in pairs if pair in of_pair))
        peers = _peers_of_the_blamed(own, key)
        hubs = {stub for stub, boxes in peers.items() if len(boxes) > 2 and stub not in joined}
        rest = [link for link in own if not any((box, link.bus) in hubs for box in link.ends)]
        if above := _split(rest, working, nodes):
            splits[above], rest = key, []
        elif len({frozenset(link.ends) for link in rest}) > MOST_DIRECT:
            hubs, rest = set(peers), []
        direct.update(link for link in rest if link.source is not link.target)
        hubs.update((link.source, link.bus) for link in rest if link.source is link.target)
        cut |= {hub: min((link.state for link in own), key=STATE_RANKS.__getitem__) for hub in hubs}
        for hub in hubs:
            cut_by[hub].append(key)
    marked = sorted((replace(link, direct=link in direct) for link in links), key=lambda link: link.direct)
    stubs = []
    for stub in _stubs(marked):
        hub = (stub.box, stub.bus)
        stubs.append(replace(stub, state=cut[hub], findings=tuple(cut_by[hub])) if hub in cut else stub)
    return tuple(marked), tuple(stubs), splits


def _peers_of_the_blamed(links: list[Link], finding: str) -> dict[tuple[Box, Bus], set[Box]]:
    """Map each blamed box and bus to the boxes that its failing links reach, itself included."""
    peers = defaultdict[tuple[Box, Bus], set[Box]](set)
    for link in links:
        for box in link.ends:
            if box.health is Health.BLAMED and finding in box.findings:
                peers[box, link.bus].update(link.ends)
    return peers


def _split(failing: list[Link], working: list[Link], nodes: Sequence[Box]) -> Box | None:
    """Find where to cut the bus: the last box above a line that every failing link crosses, and no working one."""
    if len({frozenset(link.ends) for link in failing}) < 2 or any(link.bus is not Bus.MESH for link in failing):
        return None
    for at, box in enumerate(nodes, 1):
        above = set(nodes[:at])
        crossing = [link for link in (*failing, *working) if link.bus is Bus.MESH and len(above & {*link.ends}) == 1]
        if [link for link in crossing if link.source is not link.target] == failing:
            return box
    return None


def _leaves_node(link: Link) -> bool:
    """Whether any of the link's probes leaves its node. A pod's probe of its own host crosses no network."""
    return any(start != end for start, end in link.pairs)


def _stubs(links: Iterable[Link]) -> Iterator[Stub]:
    """Make the stubs. A node's is OK if any probe gets through; a Service's shows the worst state from any node."""
    of_nodes: dict[tuple[Box, Bus], list[Link]] = defaultdict(list)
    of_targets: dict[Box, list[Link]] = defaultdict(list)
    for link in links:
        if not link.direct and _leaves_node(link):
            of_nodes[link.source, link.bus].append(link)
            (of_nodes[link.target, Bus.MESH] if link.bus is Bus.MESH else of_targets[link.target]).append(link)
    for (box, bus), own in of_nodes.items():
        state = State.OK if any(State.OK in link.states for link in own) else _worst_state(own)
        yield Stub(box, bus, state, has_failed=any(link.has_failed for link in own))
    for box, own in of_targets.items():
        yield Stub(box, Bus.PROBES, _worst_state(own), has_failed=any(link.has_failed for link in own))


def _worst_state(links: list[Link]) -> State:
    return min(links, key=lambda link: gravity(link.state, link.has_failed)).state
