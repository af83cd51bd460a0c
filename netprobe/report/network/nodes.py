"""Groups nodes into few enough boxes to fit the map, dropping the least useful distinctions first."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import networkx as nx

from netprobe.model import refs
from netprobe.report.network.boxes import Box, Zone, box_of
from netprobe.report.text import count, some_of
from netprobe.routes.topology import EDGE_ZONE, Health

# Groupings to try, the finest first. Each has the attributes to group troubled nodes by, and those for the others.
STEPS = (
    (("zone", "kind", "name"), ("zone", "kind", "name")),
    (("zone", "kind", "name"), ("zone", "pool")),
    (("zone", "kind", "name"), ("zone",)),
    (("zone", "findings", "pool"), ("zone", "pool")),
    (("zone", "findings"), ("zone",)),
    (("kind", "name"), ()),
    (("findings",), ()),
    ((), ()),
)


def zones_of(graph: nx.DiGraph[str], most: int) -> tuple[Zone, ...]:
    nodes = sorted((ref for ref in graph if refs.kind(ref) in ("node", "edge")), key=_natural)
    for troubled, others in STEPS:
        groups = defaultdict(list)
        for ref in nodes:
            groups[_key(graph.nodes[ref], troubled, others)].append(ref)
        if len(groups) <= most:
            break
    zones = defaultdict(list)
    for members in groups.values():
        zones[graph.nodes[members[0]]["zone"] if "zone" in others else None].append(_box(graph, members))
    names = sorted(zones, key=lambda zone: (zone == EDGE_ZONE, not zone, zone))
    return tuple(
        Zone(_title(zone, len(names)), tuple(sorted(zones[zone], key=lambda box: len(box.members) > 1)))
        for zone in names
    )


def _key(vertex: Mapping[str, Any], troubled: tuple[str, ...], others: tuple[str, ...]) -> tuple[object, ...]:
    kept = troubled if vertex["state"] in (Health.BLAMED, Health.AFFECTED) else others
    return (vertex["state"], *(vertex[name] for name in kept))


def _box(graph: nx.DiGraph[str], members: list[str]) -> Box:
    vertices = [graph.nodes[ref] for ref in members]
    pools = sorted({vertex["pool"] for vertex in vertices})
    pool = f"pool {pools[0]}" if len(pools) == 1 and pools[0] else ""
    if len(members) == 1:
        # There is room for its state or for its address.
        address = vertices[0]["detail"] if vertices[0]["state"] == Health.OK or not pool else ""
        detail = "edge host" if vertices[0]["kind"] == "edge" else address
        return box_of(graph, members, vertices[0]["name"], " · ".join(filter(None, (pool, detail))))
    names = [vertex["name"] for vertex in vertices]
    title = count(len(members), "node") + (f" in {pool}" if pool else "")
    return box_of(graph, members, title, some_of(names, 2) if vertices[0]["state"] == Health.OK else "")


def _title(zone: str | None, zones: int) -> str:
    if zone is None:
        return "all zones"
    if not zone:
        return "no zone" if zones > 1 else ""
    return "edge" if zone == EDGE_ZONE else zone if zone.lower().startswith("zone") else f"zone {zone}"


def _natural(ref: str) -> list[tuple[int, str]]:
    """Return a sort key under which node-9 comes before node-10."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", ref)]
