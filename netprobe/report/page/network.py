"""What goes into the page's map of the nodes' network and its matrix, within given limits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from netprobe.model import refs
from netprobe.model.analysis import State
from netprobe.report.maps import Maps
from netprobe.report.network import lay_out
from netprobe.report.network.boxes import Box
from netprobe.report.network.links import Link, links_of
from netprobe.report.network.nodes import zones_of
from netprobe.report.page.limits import Limits, cut
from netprobe.report.page.probes import latency, link_data, milliseconds, words_for
from netprobe.report.page.search_terms import SearchTerms
from netprobe.report.text import printable

MOST_IN_MATRIX = 20
MOST_PROBES_OF_ONE = 40
SIGNS = {State.BROKEN: "✕", State.DENIED: "⊘", State.PREDICTED: "◇", State.UNTESTED: "?"}


class NetworkData:
    """`findings` numbers those that the page shows."""

    def __init__(self, maps: Maps, findings: Mapping[str, int], terms: SearchTerms, limits: Limits) -> None:
        self._graph, self._findings, self._terms, self._limits = maps.graph, findings, terms, limits
        self.layout = lay_out(maps.analysis, maps.graph, limits.rows)
        self.zones = zones_of(maps.graph, MOST_IN_MATRIX)
        self.axis = [box for zone in self.zones for box in zone.boxes]
        self._between = links_of(maps.graph, {ref: box for box in self.axis for ref in box.members})
        self.boxes = {box: number for number, box in enumerate((*self.layout.boxes, *self.axis))}
        self.cells = {link.ends: self._cell(link) for link in self._between}

    def data(self) -> dict[str, Any]:
        layout = self.layout
        links = [*(("link", link) for link in layout.links), *(("cell", link) for link in self._between)]
        # Half of the probe budget goes to the links that aren't OK.
        not_ok = sum(link.state is not State.OK for _, link in links)
        shares = {True: self._share(len(links) - not_ok), False: self._share(not_ok)}
        return {
            "boxes": [self._box(box, is_on_the_map=number < len(layout.boxes)) for box, number in self.boxes.items()],
            "links": [
                link_data(self._graph, link, self._findings, shares[link.state is State.OK])
                | {"select": _selection(kind, *link.ends), "inMatrix": kind == "cell"}
                | {"from": self.boxes[link.source], "to": self.boxes[link.target], "bus": link.bus}
                | {"direct": link.direct, "mild": layout.is_mild(link)}
                for kind, link in links
            ],
            "splits": [
                [self.boxes[box], *self._numbers([key])] for box, key in layout.splits.items() if key in self._findings
            ],
            "stubs": [
                {"select": _selection(f"{stub.bus}-stub", stub.box), "box": self.boxes[stub.box], "bus": stub.bus}
                | {"state": stub.state, "words": words_for(stub.state, stub.has_failed)}
                | {"direct": stub.direct, "mild": layout.is_mild(stub), "findings": self._numbers(stub.findings)}
                for stub in layout.stubs
            ],
        }

    @staticmethod
    def selection_of(box: Box) -> str:
        return _selection("place", box)

    def _numbers(self, findings: Iterable[str]) -> list[int]:
        return [self._findings[key] for key in findings if key in self._findings]

    def _share(self, links: int) -> int:
        return min(self._limits.probes // 2 // max(links, 1), MOST_PROBES_OF_ONE) or int(self._limits.probes >= links)

    def _box(self, box: Box, is_on_the_map: bool) -> dict[str, Any]:
        members = box.members[: self._limits.names]
        # A Service is found on the application's map, by more terms.
        is_searched = is_on_the_map and refs.kind(members[0]) not in ("service", "workload")
        return {
            "select": self.selection_of(box) if is_on_the_map else "",
            "title": cut(box.title),
            "note": cut(box.note),
            "size": len(box.members),
            "members": list(map(cut, members if is_searched else members[:MOST_PROBES_OF_ONE])),
            "terms": [self._terms.of([ref], self._limits.terms) for ref in members] if is_searched else None,
            "findings": self._numbers(box.findings),
            "untested": cut(self._graph.nodes[members[0]]["untested"]),
        }

    def _cell(self, link: Link) -> dict[str, Any]:
        time = latency(self._graph, link)
        text = " ".join(filter(None, (SIGNS.get(link.state), "" if time is None else milliseconds(time)))) or "✓"
        # From 0 to 3, by latency: under 1 ms, and then each power of ten.
        shade = min(int(math.log10(time)) + 1, 3) if time and time >= 1 else 0
        words = words_for(link.state, link.has_failed)
        return {
            "select": _selection("cell", *link.ends),
            "state": link.state,
            "words": words,
            "text": text,
            "shade": shade,
        }


def _selection(kind: str, *boxes: Box) -> str:
    return f"{kind} {printable('>'.join(box.members[0] for box in boxes))}"
