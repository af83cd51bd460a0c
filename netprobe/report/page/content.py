"""What goes into the page's map and matrix, within given limits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx

from netprobe.model.analysis import Analysis, State
from netprobe.report.page.links import latency, link_data, milliseconds, words_for
from netprobe.report.sketch import sketch
from netprobe.report.sketch.boxes import Box
from netprobe.report.sketch.nodes import lanes_of
from netprobe.report.sketch.wires import Wire, wires_of
from netprobe.report.text import printable

MOST_IN_MATRIX = 20
MOST_PROBES_OF_ONE = 40
SIGNS = {State.BROKEN: "✕", State.DENIED: "⊘", State.PREDICTED: "◇", State.UNTESTED: "?"}


class Limits(NamedTuple):
    findings: int = 200
    rows: int = 400
    """Of Services and workloads. Those beyond are folded."""
    probes: int = 12_000
    names: int = 20_000
    """Of one folded box's members, which can be searched for."""

    def halved(self) -> Limits:
        return Limits(*(max(limit // 2, 1) for limit in self))


@dataclass(frozen=True)
class Cell:
    link: int
    state: State
    words: str
    text: str
    shade: int
    """From 0 to 3, by latency: under 1 ms, and then each power of ten."""


class Content:
    def __init__(self, analysis: Analysis, graph: nx.DiGraph[str], limits: Limits) -> None:
        self._graph, self._limits = graph, limits
        self.findings = analysis.report.findings[: limits.findings]
        self._numbers = {finding.id: number for number, finding in enumerate(self.findings)}
        self.sketch = sketch(analysis, graph, limits.rows)
        self.lanes = lanes_of(graph, MOST_IN_MATRIX)
        self.axis = [box for lane in self.lanes for box in lane.boxes]
        of_node = {ref: box for box in self.axis for ref in box.members}
        self._between = wires_of(graph, of_node, of_node)
        self.boxes = {box: number for number, box in enumerate((*self.sketch.boxes, *self.axis))}
        first = len(self.sketch.wires)
        self.cells = {(wire.source, wire.target): self._cell(first + at, wire) for at, wire in enumerate(self._between)}
        self.namespaces = sorted({self._namespace(box) for box in self.sketch.boxes} - {""})

    def data(self) -> dict[str, Any]:
        drawing, wires = self.sketch, (*self.sketch.wires, *self._between)
        # Half of the room is kept for the links that aren't well.
        unwell = sum(wire.state is not State.OK for wire in wires)
        shares = {True: self._share(len(wires) - unwell), False: self._share(unwell)}
        return {
            "boxes": [self._box(box) for box in self.boxes],
            "links": [
                link_data(self._graph, wire, self._numbers, shares[wire.state is State.OK])
                | {"from": self.boxes[wire.source], "to": self.boxes[wire.target], "bus": wire.bus}
                | {"drawn": drawing.is_drawn(wire), "direct": wire.direct, "mild": drawing.is_mild(wire)}
                for wire in wires
            ],
            "onMap": len(drawing.wires),
            "splits": [
                [self.boxes[box], self._numbers[key]] for box, key in drawing.splits.items() if key in self._numbers
            ],
            "stubs": [
                {"box": self.boxes[stub.box], "bus": stub.bus, "state": stub.state}
                | {"direct": stub.direct, "mild": drawing.is_mild(stub.box)}
                | {"words": words_for(stub.state, stub.has_failed)}
                for stub in drawing.stubs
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

    def _cell(self, number: int, wire: Wire) -> Cell:
        time = latency(self._graph, wire)
        text = " ".join(filter(None, (SIGNS.get(wire.state), "" if time is None else milliseconds(time)))) or "✓"
        shade = min(int(math.log10(time)) + 1, 3) if time and time >= 1 else 0
        return Cell(number, wire.state, words_for(wire.state, wire.has_failed), text, shade)
