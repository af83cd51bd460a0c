"""Cuts the topology down to a map: nodes by zone, Services and workloads. Page and picture both draw it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import Analysis
from netprobe.model.report import Severity
from netprobe.report.sketch.boxes import Band, Box, Lane
from netprobe.report.sketch.nodes import lanes_of
from netprobe.report.sketch.services import bands_of
from netprobe.report.sketch.stress import Stub, at_fault, stressed
from netprobe.report.sketch.wires import Wire, wires_of

MOST_NODE_BOXES, PROMINENT_ROWS = 12, 10


@dataclass(frozen=True)
class Sketch:
    lanes: tuple[Lane, ...]
    bands: tuple[Band, ...]
    wires: tuple[Wire, ...]
    stubs: tuple[Stub, ...]
    splits: dict[Box, str]
    errors: frozenset[str]

    @property
    def boxes(self) -> list[Box]:
        nodes = [box for lane in self.lanes for box in lane.boxes]
        return nodes + [box for band in self.bands for row in band.rows for box in row.boxes]

    def is_mild(self, part: Box | Wire) -> bool:
        """Whether all that is said against it are warnings."""
        return bool(part.findings) and self.errors.isdisjoint(part.findings)

    def is_drawn(self, wire: Wire) -> bool:
        """By a line of its own."""
        return wire.direct or (not wire.bus and wire.source is not wire.target and self._rest.isdisjoint(wire.ends))

    @cached_property
    def _rest(self) -> set[Box]:
        return {box for band in self.bands if band.is_rest for row in band.rows for box in row.boxes}


def sketch(analysis: Analysis, graph: nx.DiGraph[str], most_rows: int = PROMINENT_ROWS) -> Sketch:
    findings = analysis.report.findings
    faults = at_fault(graph, findings)
    core = (refs.API_SERVICE, *(one.ref for one in analysis.snapshot.inventory.services if one.is_dns))
    ends = {ref for pairs in faults.values() for pair in pairs for ref in pair}
    lanes, bands = lanes_of(graph, MOST_NODE_BOXES), bands_of(graph, core, ends, PROMINENT_ROWS, most_rows)
    rows = [row for band in bands for row in band.rows]
    nodes = {ref: box for lane in lanes for box in lane.boxes for ref in box.members}
    services = {ref: row.service for row in rows if row.service for ref in row.service.members}
    workloads = {ref: row.workload for row in rows if row.workload for ref in row.workload.members}
    wires = wires_of(graph, nodes | services | workloads, nodes | workloads | services)
    errors = frozenset(one.id for one in findings if one.severity is Severity.ERROR)
    return Sketch(lanes, bands, *stressed(wires, faults, [box for lane in lanes for box in lane.boxes]), errors)
