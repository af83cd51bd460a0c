"""Places the map's boxes in three columns (nodes, Services, workloads), and draws them with their links."""

from collections.abc import Iterable, Sequence
from typing import Any

from netprobe.model.analysis import LinkKind, State
from netprobe.report.layout import Layout
from netprobe.report.layout.boxes import Box
from netprobe.report.layout.links import Bus, Link
from netprobe.report.picture import lines
from netprobe.report.picture.canvas import Canvas, Point, Rect, fitted
from netprobe.report.picture.lines import AMBER, GREY, INK, PURPLE, QUIET, RED, RULE
from netprobe.routes.topology import Health

WIDTH, MARGIN = 1200, 32
NODES, SERVICES, WORKLOADS = 150, 580, 926
BOX_WIDTH, BOX_HEIGHT, GAP, PADDING, TITLE = 230, 44, 10, 12, 26
BUSES = {Bus.MESH: NODES - 64, Bus.PROBES: SERVICES - 64}
BUS_TITLES = {Bus.MESH: "node to node", Bus.PROBES: "node to Service"}
# A box's stub and its own lines leave it at different heights.
STUB_DROP, LINK_LIFT = 12, 4
BOXES: dict[Health, dict[str, Any]] = {
    Health.BLAMED: {"facecolor": RED, "edgecolor": RED},
    Health.AFFECTED: {"facecolor": "#fdf0f0", "edgecolor": RED, "linewidth": 1.4},
    Health.DENIED: {"facecolor": "#f6f1fd", "edgecolor": PURPLE, "linewidth": 1.4},
    Health.UNTESTED: {"facecolor": "#f4f5f7", "edgecolor": GREY, "linestyle": (0, (3, 3))},
    Health.OK: {"facecolor": "white", "edgecolor": RULE},
}
MILD_BOXES: dict[Health, dict[str, Any]] = {
    Health.BLAMED: {"facecolor": AMBER, "edgecolor": AMBER},
    Health.AFFECTED: {"facecolor": "#fff6e5", "edgecolor": AMBER, "linewidth": 1.4},
}


class Columns:
    def __init__(self, layout: Layout, top: float) -> None:
        self._layout, self._top = layout, top
        self._places: dict[Box, Rect] = {}
        self._frames: list[tuple[str, Rect]] = []
        zones = ((zone.title, [(box,) for box in zone.boxes]) for zone in layout.zones)
        sections = (
            (section.title, [(row.service, row.workload) for row in section.rows]) for section in layout.sections
        )
        self.bottom = max(self._stack(zones, (NODES,)), self._stack(sections, (SERVICES, WORKLOADS)))

    def _stack(self, groups: Iterable[tuple[str, Sequence[Sequence[Box | None]]]], columns: tuple[int, ...]) -> float:
        y = self._top + TITLE
        for title, rows in groups:
            top, y = y, y + (TITLE if title else PADDING)
            for row in rows:
                placed = zip(row, columns, strict=True)
                self._places |= {box: Rect(x, y, x + BOX_WIDTH, y + BOX_HEIGHT) for box, x in placed if box}
                y += BOX_HEIGHT + GAP
            y += PADDING - GAP
            self._frames.append((title, Rect(columns[0] - PADDING, top, columns[-1] + BOX_WIDTH + PADDING, y)))
            y += PADDING
        return y

    def draw(self, canvas: Canvas) -> None:
        for x, title in ((NODES, "NODES"), (SERVICES, "SERVICES"), (WORKLOADS, "WORKLOADS")):
            canvas.text((x, self._top + 14), title, 11, QUIET, bold=True)
        for title, frame in self._frames:
            canvas.box(frame, 8, facecolor="#f4f6f9", linewidth=0, zorder=1)
            canvas.text((frame.left + PADDING, frame.top + 17), fitted(title, BOX_WIDTH, 11), 11, QUIET)
        for box, place in self._places.items():
            self._draw_box(canvas, box, place)
        for bus in Bus:
            self._draw_bus(canvas, bus)
        drawn = list(filter(self._layout.is_drawn, self._layout.links))
        ways = {(link.source, link.target) for link in drawn if link.bus is Bus.MESH}
        for link in drawn:
            both_ways = (link.target, link.source) in ways
            if not both_ways or self._places[link.source].top < self._places[link.target].top:
                self._draw_link(canvas, link, both_ways)

    def _draw_box(self, canvas: Canvas, box: Box, place: Rect) -> None:
        style = (MILD_BOXES if self._layout.is_mild(box) else BOXES).get(box.health, BOXES[box.health])
        if len(box.members) > 1:
            behind = Rect(place.left + 4, place.top + 4, place.right - 4, place.bottom + 4)
            canvas.box(behind, 6, **style | {"facecolor": "white"}, zorder=7.5)
        canvas.box(place, 6, **style, zorder=8)
        ink, quiet = ("white", "white") if box.health is Health.BLAMED else (INK, QUIET)
        x, room = place.left + 11, BOX_WIDTH - 22
        canvas.text((x, place.top + (19 if box.note else 26)), fitted(box.title, room, 12, True), 12, ink, bold=True)
        canvas.text((x, place.top + 35), fitted(box.note, room, 10.5), 10.5, quiet)

    def _draw_bus(self, canvas: Canvas, bus: Bus) -> None:
        x, stubs = BUSES[bus], [stub for stub in self._layout.stubs if stub.bus is bus]
        if len(stubs) < 2:
            return
        heights = [self._places[stub.box].middle + STUB_DROP for stub in stubs]
        lines.bar(canvas, (x, self._top + TITLE + 4), (x, max(heights) + 8))
        canvas.text((x, self._top + 14), BUS_TITLES[bus], 10.5, QUIET, ha="center")
        for y in (self._places[box].middle + STUB_DROP for box in self._layout.splits if bus is Bus.MESH):
            lines.gap(canvas, (x, (y + min((other for other in heights if other > y), default=y)) / 2))
        for stub, y in zip(stubs, heights, strict=True):
            place = self._places[stub.box]
            colour = AMBER if stub.state is State.BROKEN and self._layout.is_mild(stub.box) else ""
            end = place.left if place.left > x else place.right
            lines.link(canvas, [(x, y), (end, y)], stub.state, stub.direct, colour)
            if stub.direct:
                lines.sign(canvas, ((x + end) / 2, y), stub.state, colour)

    def _draw_link(self, canvas: Canvas, link: Link, both_ways: bool) -> None:
        curve = self._curve(link)
        if link.kind is LinkKind.SERVED_BY:
            lines.link(canvas, curve, link.state, colour=GREY)
            return
        colour = AMBER if link.state is State.BROKEN and self._layout.is_mild(link) else lines.COLOURS[link.state]
        lines.link(canvas, curve, link.state, link.direct, colour)
        for tip, before in ((curve[3], curve[2]), *[(curve[0], curve[1])] * both_ways):
            lines.arrowhead(canvas, tip, before[0] < tip[0], colour, link.direct)
        if link.direct:
            lines.sign(canvas, lines.halfway(curve), link.state, colour)

    def _curve(self, link: Link) -> list[Point]:
        source, target = self._places[link.source], self._places[link.target]
        shift = STUB_DROP if link.kind is LinkKind.SERVED_BY else -LINK_LIFT
        y1, y2 = source.middle + shift, target.middle + shift
        if source.left == target.left:
            # An arc beside the column, which bulges more the further apart its ends are.
            bulge = 55 + 85 * abs(y2 - y1) / (abs(y2 - y1) + 160)
            x, turn = (source.left, source.left - bulge) if link.bus else (source.right, source.right + bulge * 0.7)
            return [(x, y1), (turn, y1), (turn, y2), (x, y2)]
        x1, x2 = (source.right, target.left) if source.left < target.left else (source.left, target.right)
        return [(x1, y1), (x1 + (x2 - x1) * 0.6, y1), (x2 - (x2 - x1) * 0.6, y2), (x2, y2)]
