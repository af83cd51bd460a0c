"""Sets each Service beside the workloads that serve it, and folds those that a map has no room for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import LinkKind
from netprobe.report.layout.boxes import HEALTH_RANKS, Box, Row, Section, box_of
from netprobe.report.text import count
from netprobe.routes.topology import Health

CORE, OUTSIDE, REST = "Kubernetes itself", "targets and outside hosts", "the rest"
MOST_BESIDE_ONE = 3


@dataclass(frozen=True)
class _Group:
    """A Service and the workloads that serve it, which are shown together or not at all."""

    service: str
    workloads: tuple[str, ...]

    @property
    def members(self) -> tuple[str, ...]:
        return (self.service, *self.workloads) if self.service else self.workloads


def sections_of(
    graph: nx.DiGraph[str], core: tuple[str, ...], ends: Collection[str], prominent: int, most: int
) -> tuple[Section, ...]:
    """Group the rows. `core` is the API server and DNS; `ends` are the ends of faulty links; the limits count rows."""
    groups = sorted(_groups(graph, core), key=lambda group: (_rank(graph, group, core, ends), group.members))
    sections: dict[str, list[tuple[_Group, bool]]] = defaultdict(list)
    rows, left_out = 0, []
    for group in groups:
        rows += len(group.workloads) or 1
        if rows <= most:
            sections[_section(graph, group, core)].append((group, rows <= prominent))
        else:
            left_out.append(group)
    found = []
    for title in sorted(sections, key=lambda title: (title != CORE, title == OUTSIDE, title)):
        ordered = _in_order(sections[title], core)
        found.append(Section(title, tuple(row for group, shown in ordered for row in _rows(graph, group, core, shown))))
    if left_out:
        services = _folded(graph, [group.service for group in left_out if group.service], _noun(left_out))
        workloads = _folded(graph, [ref for group in left_out for ref in group.workloads], "workload")
        found.append(Section(REST, tuple(Row(*pair) for pair in zip_longest(services, workloads)), is_rest=True))
    return tuple(found)


def _groups(graph: nx.DiGraph[str], core: tuple[str, ...]) -> Iterator[_Group]:
    """Pair each destination with its workloads. A workload whose pods were probed directly is in both columns."""
    kinds = {ref: vertex["kind"] for ref, vertex in graph.nodes(data=True)}
    unplaced = {ref for ref, kind in kinds.items() if kind == "workload"}
    probed = {end for _, end, kind in graph.edges(data="kind", default="") if kind == LinkKind.PROBES}
    reached = (
        ref for ref, kind in kinds.items() if kind not in ("node", "edge") and (ref not in unplaced or ref in probed)
    )
    for ref in sorted(reached, key=lambda ref: (ref not in core, kinds[ref] != "service", ref)):
        serving = {end for end, edge in graph.succ[ref].items() if edge["kind"] == LinkKind.SERVED_BY} | {ref}
        beside = sorted(serving & unplaced)[:MOST_BESIDE_ONE]
        unplaced -= set(beside)
        yield _Group(ref, tuple(beside))
    yield from (_Group("", (ref,)) for ref in unplaced)


def _rank(graph: nx.DiGraph[str], group: _Group, core: tuple[str, ...], ends: Collection[str]) -> int:
    states = {graph.nodes[ref]["state"] for ref in group.members}
    calls = [edge for ref in group.members for edge in (*graph.pred[ref].values(), *graph.succ[ref].values())]
    reasons = (
        Health.BLAMED in states,
        group.service in core,
        any(ref in ends for ref in group.members),
        Health.AFFECTED in states,
        refs.kind(group.service) == "url" and Health.OK in states,
        Health.DENIED in states,
        any(edge["kind"] == LinkKind.CALLS for edge in calls),
        bool(group.service),
        True,
    )
    return reasons.index(True)


def _section(graph: nx.DiGraph[str], group: _Group, core: tuple[str, ...]) -> str:
    namespace = graph.nodes[group.members[0]]["namespace"]
    return CORE if group.service in core else f"namespace {namespace}" if namespace else OUTSIDE


def _in_order(groups: list[tuple[_Group, bool]], core: tuple[str, ...]) -> list[tuple[_Group, bool]]:
    """Sort by name, not by state, so that two runs' pictures can be compared side by side."""
    return sorted(groups, key=lambda pair: (pair[0].service not in core[:1], not pair[0].service, pair[0].members))


def _rows(graph: nx.DiGraph[str], group: _Group, core: tuple[str, ...], prominent: bool) -> Iterator[Row]:
    def box(ref: str) -> Box:
        return box_of(graph, [ref], graph.nodes[ref]["name"], graph.nodes[ref]["detail"])

    service = None
    if ref := group.service:
        name, detail = graph.nodes[ref]["name"], graph.nodes[ref]["detail"]
        if ref in core:
            name = "API server" if ref == refs.API_SERVICE else f"DNS ({name})"
        elif refs.kind(ref) == "url" and "://" in name:
            scheme, _, rest = name.partition("://")
            name, slash, path = rest.partition("/")
            name, detail = (name, f"{scheme} {slash}{path}".strip()) if name else (rest, scheme)
        service = box_of(graph, [ref], name, "its pods' own ports" if refs.kind(ref) in ("workload", "pod") else detail)
    yield from (Row(*pair, prominent) for pair in zip_longest([service], map(box, group.workloads)))


def _noun(groups: list[_Group]) -> str:
    return "destination" if any(refs.kind(group.service) == "url" for group in groups) else "Service"


def _folded(graph: nx.DiGraph[str], members: list[str], noun: str) -> list[Box]:
    """Fold the members into one box for each state, so that untested ones never look healthy."""
    groups = defaultdict(list)
    for ref in sorted(members):
        groups[Health(graph.nodes[ref]["state"])].append(ref)
    boxes = []
    for health, group in sorted(groups.items(), key=lambda item: HEALTH_RANKS[item[0]]):
        title = count(len(group), f"more {noun}")
        boxes.append(box_of(graph, group, title, detail="no fault found" if health is Health.OK else ""))
    return boxes
