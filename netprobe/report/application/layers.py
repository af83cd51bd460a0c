"""Chooses each tile's layer: the entry points first, and each callee after its callers."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count

import networkx as nx

from netprobe.report.application.folding import Tile, View

# Folding joins calls into long chains that no request takes, and which would stretch the map past any screen.
MOST_LAYERS_WITH_FOLDS = 9


def layers_of(view: View) -> dict[Tile, int]:
    """Number the layers from the left. Two tiles that an arrow joins never share one."""
    numbers = {tile: number for number, tile in enumerate(view.tiles)}
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(numbers.values())
    graph.add_edges_from((numbers[each.start], numbers[each.end]) for each in view.arrows if each.start is not each.end)
    entries = [number for tile, number in numbers.items() if tile.is_entry]
    order = _callers_first(graph, entries)

    def earliest(starting_at: Mapping[int, int]) -> dict[int, int]:
        layers: dict[int, int] = {}
        for tile in order:
            before = (layers[other] + 1 for other in nx.all_neighbors(graph, tile) if other in layers)
            layers[tile] = max(before, default=starting_at.get(tile, 0))
        return layers

    # Any other tile that nothing calls, such as a worker, goes next to the callees that it shares with others.
    layers = earliest({})
    uncalled = (tile for tile in graph if tile not in entries and not graph.pred[tile])
    shared = {tile: [callee for callee in graph.succ[tile] if len(graph.pred[callee]) > 1] for tile in uncalled}
    layers = earliest({tile: min(layers[each] for each in callees) - 1 for tile, callees in shared.items() if callees})
    if any(tile.is_fold for tile in view.tiles) and max(layers.values()) >= MOST_LAYERS_WITH_FOLDS:
        layers = _nearest_layers(graph, order, entries)
    return {tile: layers[number] for tile, number in numbers.items()}


def _nearest_layers(graph: nx.DiGraph[int], order: list[int], entries: list[int]) -> dict[int, int]:
    """Put each tile just after its first caller, not its last. There are fewer layers, and some calls point back."""
    layers: dict[int, int] = {}
    for tile in order:
        taken = {layers[other] for other in nx.all_neighbors(graph, tile) if other in layers}
        callers = () if tile in entries else (layers[caller] for caller in graph.pred[tile] if caller in layers)
        layers[tile] = next(layer for layer in count(min(callers, default=-1) + 1) if layer not in taken)
    return layers


def _callers_first(graph: nx.DiGraph[int], entries: list[int]) -> list[int]:
    """Order the tiles so that calls point forwards. Within a cycle, what is nearer to its way in comes first."""
    cycles, order = nx.condensation(graph), []
    for cycle in nx.topological_sort(cycles):
        members = cycles.nodes[cycle]["members"]
        by_outward_calls = sorted(members, key=lambda tile: (len(graph.pred[tile]) - len(graph.succ[tile]), tile))
        ways_in = [tile for tile in by_outward_calls if tile in entries or not members.issuperset(graph.pred[tile])]
        for layer in nx.bfs_layers(graph.subgraph(members), ways_in or by_outward_calls[:1]):
            order += sorted(layer, key=by_outward_calls.index)
    return order
