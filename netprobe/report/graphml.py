"""The topology as GraphML, which holds only text and numbers.

NetworkX's own writer builds the whole tree first, which for 5,000 nodes takes longer than the diagnosis.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from html import escape
from typing import Any

import networkx as nx

from netprobe.report.text import printable

TYPES = {str: "string", int: "long", float: "double"}
HEAD = '<?xml version="1.0" encoding="utf-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'


def to_graphml(graph: nx.DiGraph[str]) -> bytes:
    keys: dict[tuple[str, str], str] = {}

    def data(owner: str, attributes: Mapping[str, Any]) -> str:
        """Return a <data> element for each attribute that isn't empty. Findings' ids are joined by spaces."""
        parts = []
        for name, given in attributes.items():
            if name != "observations" and given not in ("", ()):
                value = " ".join(given) if isinstance(given, tuple) else given
                keys[owner, name] = TYPES.get(type(value), "string")
                parts.append(f'<data key="{owner}-{name}">{_text(value) if isinstance(value, str) else value}</data>')
        return "".join(parts)

    body = [
        f'<graph edgedefault="directed">{data("graph", graph.graph)}',
        *(f'<node id="{_text(ref)}">{data("node", vertex)}</node>' for ref, vertex in graph.nodes(data=True)),
        *(
            f'<edge source="{_text(start)}" target="{_text(end)}">{data("edge", edge)}</edge>'
            for start, end, edge in graph.edges(data=True)
        ),
    ]
    declared = (
        f'<key id="{owner}-{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>'
        for (owner, name), kind in keys.items()
    )
    return "\n".join((HEAD, *declared, *body, "</graph>", "</graphml>", "")).encode()


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    return escape(printable(text))
