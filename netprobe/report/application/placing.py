"""Lays a view out in layers from left to right, with Graphviz's dot. Only numbers go to it, and no name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import networkx as nx
import pygraphviz

from netprobe.report.application import measures
from netprobe.report.application.folding import Arrow, Tile, View, frame_title
from netprobe.report.application.geometry import Point, Rect
from netprobe.report.application.labels import onto_their_lines

POINTS_PER_INCH = 72
FRAME_PADDING, FRAME_TITLE_HEIGHT, ARROWHEAD = 12, 14, 18
NARROWEST_DRAWING, IDLE_GAP, IDLE_TITLE_HEIGHT = 760, 6, 28
IDLE_TITLE = "No call on this map"
SETTINGS = """
graph [rankdir=LR, newrank=true, nodesep=0.27, ranksep=0.38, labeljust=l];
node [shape=box, fixedsize=true, label=""];
edge [arrowsize=0.8];
"""


class PlacedTile(NamedTuple):
    tile: Tile
    title: str
    note: str
    place: Rect


class PlacedArrow(NamedTuple):
    arrow: Arrow
    curve: tuple[Point, ...]
    """From the caller: a point, and then three for each Bézier segment."""
    tip: Point
    label: Rect | None


@dataclass(frozen=True, kw_only=True)
class Drawing:
    width: float
    height: float
    frames: tuple[tuple[str, Rect], ...]
    tiles: tuple[PlacedTile, ...]
    arrows: tuple[PlacedArrow, ...]
    caption: str


def place(view: View) -> Drawing:
    layers = _layers(view)
    groups = list(dict.fromkeys(tile.frame for tile in view.tiles if tile.frame))
    with pygraphviz.AGraph(string="\n".join(_dot_lines(view, groups, layers))) as graph:
        laid_out = msgspec.json.decode(graph.draw(format="json0", prog="dot"))
    *_, width, height = map(float, laid_out["bb"].split(","))
    objects = {each["name"]: each for each in laid_out.get("objects", ())}
    edges = {edge["id"]: edge for edge in laid_out.get("edges", ())}

    frames = []
    for number, group in enumerate(groups):
        left, bottom, right, top = map(float, objects[f"cluster{number}"]["bb"].split(","))
        frames.append((_frame_text(group), Rect(left, height - top, right, height - bottom)))
    tiles = []
    for number, tile in enumerate(view.tiles):
        title, note, tile_width = measures.fitted_tile(tile.title, tile.note)
        centre = _point(objects[f"t{number}"]["pos"], height)
        tiles.append(PlacedTile(tile, title, note, Rect.around(centre, tile_width, measures.TILE_HEIGHT)))
    arrows = [_placed_arrow(arrow, edges[f"a{number}"], height) for number, arrow in enumerate(view.arrows)]
    obstacles = [
        *(placed.place for placed in tiles),
        *(Rect.around(placed.tip, ARROWHEAD, ARROWHEAD) for placed in arrows),
        *(_title_place(title, frame) for title, frame in frames),
    ]
    labels = onto_their_lines([placed.label for placed in arrows], [placed.curve for placed in arrows], obstacles)
    arrows = [placed._replace(label=label) for placed, label in zip(arrows, labels, strict=True)]

    if view.idle:
        width, top = max(width, NARROWEST_DRAWING), height + FRAME_PADDING * bool(tiles)
        tiles += _in_rows(view.idle, width, top + IDLE_TITLE_HEIGHT)
        height = tiles[-1].place.bottom + FRAME_PADDING
        frames.append((IDLE_TITLE, Rect(8, top, width - 8, height)))
    return Drawing(
        width=width, height=height, frames=tuple(frames), tiles=tuple(tiles), arrows=tuple(arrows), caption=view.caption
    )


def _layers(view: View) -> dict[Tile, int]:
    """Number each tile's layer. dot would choose its own, and move an entry point right to shorten its line."""
    graph: nx.DiGraph[Tile] = nx.DiGraph()
    graph.add_nodes_from(view.tiles)
    graph.add_edges_from((arrow.start, arrow.end) for arrow in view.arrows if arrow.start is not arrow.end)
    # Searching depth first from the entry points, the call that closes a cycle is the one that points back at them.
    starts = sorted(graph, key=lambda tile: (not tile.is_entry, len(graph.pred[tile]) - len(graph.succ[tile])))
    by_start: nx.DiGraph[Tile] = nx.DiGraph()
    by_start.add_nodes_from(starts)
    by_start.add_edges_from(graph.edges)
    order = list(nx.dfs_postorder_nodes(by_start))[::-1]

    def earliest(starting_at: Mapping[Tile, int]) -> dict[Tile, int]:
        layers: dict[Tile, int] = {}
        for tile in order:
            before = (layers[other] + 1 for other in nx.all_neighbors(graph, tile) if other in layers)
            layers[tile] = max(before, default=starting_at.get(tile, 0))
        return layers

    # Any other tile that nothing calls, such as a worker, goes next to the callees that it shares with others.
    layers = earliest({})
    uncalled = (tile for tile in graph if not tile.is_entry and not graph.pred[tile])
    shared = {tile: [callee for callee in graph.succ[tile] if len(graph.pred[callee]) > 1] for tile in uncalled}
    return earliest({tile: min(layers[each] for each in callees) - 1 for tile, callees in shared.items() if callees})


def _dot_lines(view: View, groups: list[str], layers: Mapping[Tile, int]) -> Iterator[str]:
    names = {tile: f"t{number}" for number, tile in enumerate(view.tiles)}
    nodes = defaultdict(list)
    # dot stacks what comes first at the bottom.
    for tile, name in reversed(names.items()):
        *_, width = measures.fitted_tile(tile.title, tile.note)
        size = f"width={width / POINTS_PER_INCH:.4f}, height={measures.TILE_HEIGHT / POINTS_PER_INCH:.4f}"
        nodes[tile.frame].append(f"{name} [{size}];")
    yield "digraph {" + SETTINGS
    yield from nodes[""]
    for number, group in reversed(list(enumerate(groups))):
        title = _blank(round(measures.width_of(_frame_text(group), measures.NOTE_SIZE)), FRAME_TITLE_HEIGHT)
        yield f"subgraph cluster{number} {{ margin={FRAME_PADDING}; label={title}; {' '.join(nodes[group])} }}"
    for number, arrow in enumerate(view.arrows):
        # A call that points back is given the other way round, so that dot keeps to the layers.
        left, right = sorted((arrow.start, arrow.end), key=layers.__getitem__)
        settings = f"id=a{number}, minlen={layers[right] - layers[left] or 1}"
        settings += ", dir=back" * (left is not arrow.start)
        settings += f", label={_blank(*_label_size(arrow))}" if arrow.label else ""
        yield f"{names[left]} -> {names[right]} [{settings}];"
    yield "}"


def _frame_text(group: str) -> str:
    return measures.shortened(frame_title(group), measures.NOTE_SIZE)


def _title_place(title: str, frame: Rect) -> Rect:
    right = frame.left + FRAME_PADDING + measures.width_of(title, measures.NOTE_SIZE)
    return Rect(frame.left, frame.top, right, frame.top + FRAME_TITLE_HEIGHT + 6)


def _blank(width: int, height: int) -> str:
    """A label that only takes up room, so that no font of this machine has a say in the layout."""
    return f'<<table border="0" fixedsize="true" width="{width}" height="{height}"><tr><td></td></tr></table>>'


def _label_size(arrow: Arrow) -> tuple[int, int]:
    return measures.label_size(arrow.label, bold=bool(arrow.status and arrow.status.fails))


def _placed_arrow(arrow: Arrow, edge: Mapping[str, Any], height: float) -> PlacedArrow:
    """`pos` starts with the arrowhead's tip, marked `s` if that is at the curve's start and `e` if at its end."""
    head, *points = edge["pos"].split()
    side, _, tip = head.partition(",")
    curve = tuple(_point(point, height) for point in (reversed(points) if side == "s" else points))
    label = Rect.around(_point(edge["lp"], height), *_label_size(arrow)) if arrow.label else None
    return PlacedArrow(arrow, curve, _point(tip, height), label)


def _point(text: str, height: float) -> Point:
    """Graphviz measures from the bottom, and a screen from the top."""
    x, y = map(float, text.split(","))
    return round(x, 1), round(height - y, 1)


def _in_rows(tiles: tuple[Tile, ...], width: float, top: float) -> Iterator[PlacedTile]:
    """Set the idle tiles in rows, like words on a page."""
    margin = left = 8.0 + FRAME_PADDING
    for tile in tiles:
        name = measures.shortened(f"{tile.frame}/{tile.title}" if tile.frame else tile.title, measures.NOTE_SIZE)
        tile_width = round(measures.width_of(name, measures.NOTE_SIZE)) + 2 * measures.TILE_PADDING + 1
        if left + tile_width > width - margin:
            left, top = margin, top + measures.IDLE_HEIGHT + IDLE_GAP
        yield PlacedTile(tile, "", name, Rect(left, top, left + tile_width, top + measures.IDLE_HEIGHT))
        left += tile_width + IDLE_GAP
