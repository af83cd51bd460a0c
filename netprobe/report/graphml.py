"""The topology as GraphML, which holds only text and numbers."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

import networkx as nx

from netprobe.report.text import printable


def to_graphml(graph: nx.DiGraph[str]) -> bytes:
    plain: nx.DiGraph[str] = nx.DiGraph(**_scalars(graph.graph))
    plain.add_nodes_from((printable(ref), _scalars(vertex)) for ref, vertex in graph.nodes(data=True))
    plain.add_edges_from(
        (printable(start), printable(end), _scalars(edge)) for start, end, edge in graph.edges(data=True)
    )
    buffer = io.BytesIO()
    nx.write_graphml_xml(plain, buffer)
    return buffer.getvalue()


def _scalars(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Empty ones are left out. Findings' ids are joined by spaces."""
    flat = {key: " ".join(value) if key in ("findings", "blamed_by") else value for key, value in attributes.items()}
    return {
        key: printable(value) if isinstance(value, str) else value
        for key, value in flat.items()
        if key != "observations" and value != ""
    }
