"""The map of the nodes' network: the nodes, what their agents probe, and the links. The page and picture draw it."""

from __future__ import annotations

from dataclasses import dataclass

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import Analysis
from netprobe.model.report import Severity
from netprobe.report.network.boxes import Box, Section, Zone
from netprobe.report.network.highlights import Stub, at_fault, highlight
from netprobe.report.network.links import Link, links_of
from netprobe.report.network.nodes import zones_of
from netprobe.report.network.services import sections_of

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
        return [box for zone in self.zones for box in zone.boxes] + [
            box for each in self.sections for box in each.boxes
        ]

    def is_mild(self, part: Box | Link | Stub) -> bool:
        """Whether it has findings, and none of them is an error."""
        return bool(part.findings) and self.errors.isdisjoint(part.findings)


def lay_out(analysis: Analysis, graph: nx.DiGraph[str], most_rows: int = PROMINENT_ROWS) -> Layout:
    findings = analysis.report.findings
    faults = at_fault(graph, findings)
    core = (refs.API_SERVICE, *(service.ref for service in analysis.snapshot.inventory.services if service.is_dns))
    ends = {ref for pairs in faults.values() for pair in pairs for ref in pair}
    zones, sections = zones_of(graph, MOST_NODE_BOXES), sections_of(graph, core, ends, PROMINENT_ROWS, most_rows)
    boxes = [box for zone in zones for box in zone.boxes] + [box for section in sections for box in section.boxes]
    links = links_of(graph, {ref: box for box in boxes for ref in box.members})
    errors = frozenset(finding.id for finding in findings if finding.severity is Severity.ERROR)
    return Layout(zones, sections, *highlight(links, faults, [box for zone in zones for box in zone.boxes]), errors)
