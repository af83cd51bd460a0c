"""Reduces the topology to the boxes and links of a map. The page and the picture both draw this layout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import Analysis
from netprobe.model.report import Severity
from netprobe.report.layout.boxes import Box, Section, Zone
from netprobe.report.layout.highlights import Stub, at_fault, highlight
from netprobe.report.layout.links import Link, links_of
from netprobe.report.layout.nodes import zones_of
from netprobe.report.layout.services import sections_of

MOST_NODE_BOXES, PROMINENT_ROWS = 12, 10


@dataclass(frozen=True)
class Layout:
    zones: tuple[Zone, ...]
    sections: tuple[Section, ...]
    links: tuple[Link, ...]
    stubs: tuple[Stub, ...]
    splits: dict[Box, str]
    """The boxes below which the bus between nodes is cut in two, each with its finding."""
    errors: frozenset[str]

    @property
    def boxes(self) -> list[Box]:
        nodes = [box for zone in self.zones for box in zone.boxes]
        return nodes + [box for section in self.sections for row in section.rows for box in row.boxes]

    def is_mild(self, part: Box | Link) -> bool:
        """Whether it has findings, and none of them is an error."""
        return bool(part.findings) and self.errors.isdisjoint(part.findings)

    def is_drawn(self, link: Link) -> bool:
        """Whether the link gets a line of its own, rather than joining a bus."""
        return link.direct or (not link.bus and link.source is not link.target and self._rest.isdisjoint(link.ends))

    @cached_property
    def _rest(self) -> set[Box]:
        return {box for section in self.sections if section.is_rest for row in section.rows for box in row.boxes}


def lay_out(analysis: Analysis, graph: nx.DiGraph[str], most_rows: int = PROMINENT_ROWS) -> Layout:
    findings = analysis.report.findings
    faults = at_fault(graph, findings)
    core = (refs.API_SERVICE, *(service.ref for service in analysis.snapshot.inventory.services if service.is_dns))
    ends = {ref for pairs in faults.values() for pair in pairs for ref in pair}
    zones, sections = zones_of(graph, MOST_NODE_BOXES), sections_of(graph, core, ends, PROMINENT_ROWS, most_rows)
    rows = [row for section in sections for row in section.rows]
    nodes = {ref: box for zone in zones for box in zone.boxes for ref in box.members}
    services = {ref: row.service for row in rows if row.service for ref in row.service.members}
    workloads = {ref: row.workload for row in rows if row.workload for ref in row.workload.members}
    links = links_of(graph, nodes | services | workloads, nodes | workloads | services)
    errors = frozenset(finding.id for finding in findings if finding.severity is Severity.ERROR)
    return Layout(zones, sections, *highlight(links, faults, [box for zone in zones for box in zone.boxes]), errors)
