"""The map's boxes, and the groups that they are drawn in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx

from netprobe.routes.topology import Health

HEALTH_RANKS = {health: rank for rank, health in enumerate(Health)}
HEALTH_WORDS = {Health.AFFECTED: "affected", Health.DENIED: "closed to the agents", Health.UNTESTED: "not tested"}


@dataclass(frozen=True, eq=False)
class Box:
    title: str
    note: str
    health: Health
    members: tuple[str, ...]
    """The vertices that it stands for."""
    findings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Zone:
    """The nodes of one zone."""

    title: str
    boxes: tuple[Box, ...]


@dataclass(frozen=True)
class Section:
    """A titled group of what the agents probe, usually one namespace's Services."""

    title: str
    boxes: tuple[Box, ...]
    hidden: frozenset[Box] = frozenset()
    """Those that the page shows only when asked to."""


def box_of(graph: nx.DiGraph[str], members: Sequence[str], title: str, detail: str) -> Box:
    """Make one box for these vertices. Its note spells out its state, so that colour is never the only cue."""
    vertices = [graph.nodes[ref] for ref in members]
    health = min((Health(vertex["state"]) for vertex in vertices), key=HEALTH_RANKS.__getitem__)
    findings = tuple(dict.fromkeys(key for vertex in vertices for key in vertex["findings"]))
    if health is Health.BLAMED:
        blames = (key.partition(":")[0] for vertex in vertices for key in vertex["blamed_by"])
        note = ", ".join(dict.fromkeys(blames))
    else:
        note = " · ".join(filter(None, (HEALTH_WORDS.get(health), detail)))
    return Box(title=title, note=note, health=health, members=tuple(members), findings=findings)
