"""Sets each Service beside the workloads that serve it, and folds those that a map has no room for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import networkx as nx

from netprobe.graph.topology import Health
from netprobe.model import refs
from netprobe.model.analysis import LinkKind
from netprobe.report.sketch.boxes import HEALTH_RANKS, Band, Box, Row, box_of

CORE, OUTSIDE, REST = "Kubernetes itself", "targets and outside hosts", "the rest"
MOST_BESIDE_ONE = 3


@dataclass(frozen=True)
class _Unit:
    """What is shown together or not at all."""

    service: str
    workloads: tuple[str, ...]

    @property
    def members(self) -> tuple[str, ...]:
        return (self.service, *self.workloads) if self.service else self.workloads


def bands_of(
    graph: nx.DiGraph[str], core: tuple[str, ...], ends: Collection[str], prominent: int, most: int
) -> tuple[Band, ...]:
    """`core` is the API server and DNS, and `ends` those of the links that findings are about. Limits count rows."""
    units = sorted(_units(graph, core), key=lambda unit: (_rank(graph, unit, core, ends), unit.members))
    bands: dict[str, list[tuple[_Unit, bool]]] = defaultdict(list)
    rows, left_out = 0, []
    for unit in units:
        rows += len(unit.workloads) or 1
        if rows <= most:
            bands[_band(graph, unit, core)].append((unit, rows <= prominent))
        else:
            left_out.append(unit)
    found = [
        Band(
            title,
            tuple(row for unit, shown in _in_order(bands[title], core) for row in _rows(graph, unit, core, shown)),
        )
        for title in sorted(bands, key=lambda title: (title != CORE, title == OUTSIDE, title))
    ]
    if left_out:
        services = _folded(graph, [unit.service for unit in left_out if unit.service], _noun(left_out))
        workloads = _folded(graph, [ref for unit in left_out for ref in unit.workloads], "workload")
        found.append(Band(REST, tuple(Row(*pair) for pair in zip_longest(services, workloads)), is_rest=True))
    return tuple(found)


def _units(graph: nx.DiGraph[str], core: tuple[str, ...]) -> Iterator[_Unit]:
    """A workload whose pods were probed directly stands in both columns."""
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
        yield _Unit(ref, tuple(beside))
    yield from (_Unit("", (ref,)) for ref in unplaced)


def _rank(graph: nx.DiGraph[str], unit: _Unit, core: tuple[str, ...], ends: Collection[str]) -> int:
    states = {graph.nodes[ref]["state"] for ref in unit.members}
    calls = [edge for ref in unit.members for edge in (*graph.pred[ref].values(), *graph.succ[ref].values())]
    reasons = (
        Health.BLAMED in states,
        unit.service in core,
        any(ref in ends for ref in unit.members),
        Health.AFFECTED in states,
        refs.kind(unit.service) == "url" and Health.OK in states,
        Health.DENIED in states,
        any(edge["kind"] == LinkKind.CALLS for edge in calls),
        bool(unit.service),
        True,
    )
    return reasons.index(True)


def _band(graph: nx.DiGraph[str], unit: _Unit, core: tuple[str, ...]) -> str:
    namespace = graph.nodes[unit.members[0]]["namespace"]
    return CORE if unit.service in core else f"namespace {namespace}" if namespace else OUTSIDE


def _in_order(units: list[tuple[_Unit, bool]], core: tuple[str, ...]) -> list[tuple[_Unit, bool]]:
    """By name, and not by state, so that two runs' pictures can be laid side by side."""
    return sorted(units, key=lambda one: (one[0].service not in core[:1], not one[0].service, one[0].members))


def _rows(graph: nx.DiGraph[str], unit: _Unit, core: tuple[str, ...], prominent: bool) -> Iterator[Row]:
    def box(ref: str) -> Box:
        return box_of(graph, [ref], graph.nodes[ref]["name"], graph.nodes[ref]["detail"])

    service = None
    if ref := unit.service:
        name, detail = graph.nodes[ref]["name"], graph.nodes[ref]["detail"]
        if ref in core:
            name = "API server" if ref == refs.API_SERVICE else f"DNS ({name})"
        elif refs.kind(ref) == "url" and "://" in name:
            scheme, _, rest = name.partition("://")
            name, slash, path = rest.partition("/")
            name, detail = (name, f"{scheme} {slash}{path}".strip()) if name else (rest, scheme)
        service = box_of(graph, [ref], name, "its pods' own ports" if refs.kind(ref) in ("workload", "pod") else detail)
    yield from (Row(*pair, prominent) for pair in zip_longest([service], map(box, unit.workloads)))


def _noun(units: list[_Unit]) -> str:
    return "destination" if any(refs.kind(unit.service) == "url" for unit in units) else "Service"


def _folded(graph: nx.DiGraph[str], members: list[str], noun: str) -> list[Box]:
    """One box for each state, so that what is untested never passes for healthy."""
    groups = defaultdict(list)
    for ref in sorted(members):
        groups[Health(graph.nodes[ref]["state"])].append(ref)
    return [
        box_of(
            graph,
            group,
            f"{len(group):,} more {noun}{'s' * (len(group) > 1)}",
            "no fault found" * (health is Health.OK),
        )
        for health, group in sorted(groups.items(), key=lambda item: HEALTH_RANKS[item[0]])
    ]
