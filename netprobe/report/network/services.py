"""Lists what the nodes' agents probe, and folds what a map has no room for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import LinkKind
from netprobe.report.network.boxes import HEALTH_RANKS, Box, Section, box_of
from netprobe.report.text import count
from netprobe.routes.topology import Health

CORE, OUTSIDE, REST = "Kubernetes itself", "targets and outside hosts", "the rest"


def sections_of(
    graph: nx.DiGraph[str], core: tuple[str, ...], ends: Collection[str], prominent: int, most: int
) -> tuple[Section, ...]:
    """Group the boxes. `core` is the API server and DNS, and `ends` are the ends of faulty links."""
    ranked = sorted(_destinations(graph), key=lambda ref: (_rank(graph, ref, core, ends), ref))
    sections = defaultdict(list)
    for ref in ranked[:most]:
        namespace = graph.nodes[ref]["namespace"]
        sections[CORE if ref in core else f"namespace {namespace}" if namespace else OUTSIDE].append(ref)
    found, hidden = [], set(ranked[prominent:])
    for title in sorted(sections, key=lambda title: (title != CORE, title == OUTSIDE, title)):
        # By name, not by state, so that two runs' pictures can be compared side by side.
        ordered = sorted(sections[title], key=lambda ref: (ref != refs.API_SERVICE, ref))
        boxes = tuple(_box(graph, ref, core) for ref in ordered)
        found.append(Section(title, boxes, frozenset(box for box in boxes if box.members[0] in hidden)))
    if ranked[most:]:
        found.append(Section(REST, tuple(_folded(graph, ranked[most:]))))
    return tuple(found)


def _destinations(graph: nx.DiGraph[str]) -> set[str]:
    """Every Service, and whatever else was probed or was to be. A host that only workloads call isn't among them."""
    ends: dict[str, set[str]] = defaultdict(set)
    for _, end, kind in graph.edges(data="kind", default=""):
        ends[kind].add(end)
    listed = {ref for ref in graph if refs.kind(ref) == "url"} - ends[LinkKind.CALLS]
    listed |= {ref for ref in graph if refs.kind(ref) == "service"}
    return listed | {ref for ref in ends[LinkKind.PROBES] if refs.kind(ref) not in ("node", "edge")}


def _rank(graph: nx.DiGraph[str], ref: str, core: tuple[str, ...], ends: Collection[str]) -> int:
    state = graph.nodes[ref]["state"]
    reasons = (
        state == Health.BLAMED,
        ref in core,
        ref in ends,
        state == Health.AFFECTED,
        refs.kind(ref) == "url",
        any(edge["kind"] == LinkKind.CALLS for edge in graph.pred[ref].values()),
        True,
    )
    return reasons.index(True)


def _box(graph: nx.DiGraph[str], ref: str, core: tuple[str, ...]) -> Box:
    name, detail = graph.nodes[ref]["name"], graph.nodes[ref]["detail"]
    if ref in core:
        name = "API server" if ref == refs.API_SERVICE else f"DNS ({name})"
    elif refs.kind(ref) == "url" and "://" in name:
        scheme, _, rest = name.partition("://")
        name, slash, path = rest.partition("/")
        name, detail = (name, f"{scheme} {slash}{path}".strip()) if name else (rest, scheme)
    return box_of(graph, [ref], name, "its pods' own ports" if refs.kind(ref) in ("workload", "pod") else detail)


def _folded(graph: nx.DiGraph[str], members: list[str]) -> list[Box]:
    """Fold the members into one box for each state, so that untested ones never look healthy."""
    noun = "Service" if all(refs.kind(ref) == "service" for ref in members) else "destination"
    groups = defaultdict(list)
    for ref in sorted(members):
        groups[Health(graph.nodes[ref]["state"])].append(ref)
    boxes = []
    for health, group in sorted(groups.items(), key=lambda item: HEALTH_RANKS[item[0]]):
        title = count(len(group), f"more {noun}")
        boxes.append(box_of(graph, group, title, detail="no fault found" if health is Health.OK else ""))
    return boxes
