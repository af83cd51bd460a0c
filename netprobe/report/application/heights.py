"""Solves for heights that keep things apart and make lines as level as they can be.

This is the linear program of Gansner and others, "A Technique for Drawing Directed Graphs" (1993). Its dual is a
minimum-cost flow, which NetworkX solves, and the heights are the distances in what that flow leaves over.
"""

from __future__ import annotations

from collections.abc import Hashable

import networkx as nx


class Heights:
    def __init__(self) -> None:
        self._arcs: nx.MultiDiGraph[Hashable] = nx.MultiDiGraph()

    def keep_apart(self, upper: Hashable, lower: Hashable, distance: int) -> None:
        self._arcs.add_edge(upper, lower, weight=-distance)

    def pull(self, first: Hashable, second: Hashable, offset: int, strength: int) -> None:
        """Charge `strength` for each pixel by which `second` isn't `offset` below `first`."""
        self._arcs.add_edge(first, second, weight=-offset, capacity=strength)
        self._arcs.add_edge(second, first, weight=offset, capacity=strength)

    def solve(self) -> dict[Hashable, float]:
        """Return the heights, from zero. Of the best solutions it takes the middle one, which centres a caller."""
        if not self._arcs:
            return {}
        _, flows = nx.network_simplex(self._arcs)
        left_over: nx.MultiDiGraph[Hashable] = nx.MultiDiGraph()
        left_over.add_nodes_from(self._arcs)
        for start, end, key, arc in self._arcs.edges(keys=True, data=True):
            flow = flows[start][end][key]
            if flow < arc.get("capacity", flow + 1):
                left_over.add_edge(start, end, weight=arc["weight"])
            if flow > 0:
                left_over.add_edge(end, start, weight=-arc["weight"])
        from_top, from_bottom = _distances(left_over.copy()), _distances(left_over.reverse())
        heights = {thing: (from_bottom[thing] - from_top[thing]) / 2 for thing in self._arcs}
        top = min(heights.values())
        return {thing: height - top for thing, height in heights.items()}


def _distances(graph: nx.MultiDiGraph[Hashable]) -> dict[Hashable, float]:
    """Return each vertex's distance from whichever vertex is nearest, itself included."""
    source = object()
    graph.add_edges_from([(source, vertex) for vertex in graph], weight=0)
    return dict(nx.single_source_bellman_ford_path_length(graph, source))
