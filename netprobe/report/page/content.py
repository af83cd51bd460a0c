"""What goes into the page's map and matrix, within given limits."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import networkx as nx

from netprobe.model.analysis import Analysis, State
from netprobe.report.layout import lay_out
from netprobe.report.layout.boxes import Box
from netprobe.report.layout.links import Link, links_of
from netprobe.report.layout.nodes import zones_of
from netprobe.report.page.links import latency, link_data, milliseconds, words_for
from netprobe.report.text import printable

MOST_IN_MATRIX = 20
MOST_PROBES_OF_ONE = 40
SIGNS = {State.BROKEN: "✕", State.DENIED: "⊘", State.PREDICTED: "◇", State.UNTESTED: "?"}


class Limits(NamedTuple):
    findings: int = 200
    rows: int = 400
    """Rows of Services and workloads. The rest are folded into summary boxes."""
    probes: int = 12_000
    names: int = 20_000
    """How many members of a folded box can be found by searching."""

    def halved(self) -> Limits:
        return Limits(*(max(limit // 2, 1) for limit in self))


class Content:
    def __init__(self, analysis: Analysis, graph: nx.DiGraph[str], limits: Limits) -> None:
        self._graph, self._limits = graph, limits
        self.findings = analysis.report.findings[: limits.findings]
        self._numbers = {finding.id: number for number, finding in enumerate(self.findings)}
        self.layout = lay_out(analysis, graph, limits.rows)
        self.zones = zones_of(graph, MOST_IN_MATRIX)
        self.axis = [box for zone in self.zones for box in zone.boxes]
        of_node = {ref: box for box in self.axis for ref in box.members}
        self._between = links_of(graph, of_node, of_node)
        self.boxes = {box: number for number, box in enumerate((*self.layout.boxes, *self.axis))}
        first = len(self.layout.links)
        self.cells = {(link.source, link.target): self._cell(first + at, link) for at, link in enumerate(self._between)}
        self.namespaces = sorted({self._namespace(box) for box in self.layout.boxes} - {""})

    def data(self) -> dict[str, Any]:
        layout, links = self.layout, (*self.layout.links, *self._between)
        # Half of the probe budget goes to the links that aren't OK.
        not_ok = sum(link.state is not State.OK for link in links)
        shares = {True: self._share(len(links) - not_ok), False: self._share(not_ok)}
        return {
            "boxes": [self._box(box) for box in self.boxes],
            "links": [
                link_data(self._graph, link, self._numbers, shares[link.state is State.OK])
                | {"from": self.boxes[link.source], "to": self.boxes[link.target], "bus": link.bus}
                | {"drawn": layout.is_drawn(link), "direct": link.direct, "mild": layout.is_mild(link)}
                for link in links
            ],
            "onMap": len(layout.links),
            "splits": [
                [self.boxes[box], self._numbers[key]] for box, key in layout.splits.items() if key in self._numbers
            ],
            "stubs": [
                {"box": self.boxes[stub.box], "bus": stub.bus, "state": stub.state}
                | {"direct": stub.direct, "mild": layout.is_mild(stub.box)}
                | {"words": words_for(stub.state, stub.has_failed)}
                for stub in layout.stubs
            ],
        }

    def _share(self, links: int) -> int:
        return min(self._limits.probes // 2 // max(links, 1), MOST_PROBES_OF_ONE) or int(self._limits.probes >= links)

    def _namespace(self, box: Box) -> str:
        return "" if box.members[1:] else printable(self._graph.nodes[box.members[0]]["namespace"])

    def _box(self, box: Box) -> dict[str, Any]:
        return {
            "title": printable(box.title),
            "note": printable(box.note),
            "size": len(box.members),
            "members": [printable(ref) for ref in box.members[: self._limits.names]],
            "namespace": self._namespace(box),
            "findings": [self._numbers[key] for key in box.findings if key in self._numbers],
            "untested": printable(self._graph.nodes[box.members[0]]["untested"]),
        }

    def _cell(self, number: int, link: Link) -> dict[str, Any]:
        time = latency(self._graph, link)
        text = " ".join(filter(None, (SIGNS.get(link.state), "" if time is None else milliseconds(time)))) or "✓"
        # From 0 to 3, by latency: under 1 ms, and then each power of ten.
        shade = min(int(math.log10(time)) + 1, 3) if time and time >= 1 else 0
        words = words_for(link.state, link.has_failed)
        return {"link": number, "state": link.state, "words": words, "text": text, "shade": shade}
