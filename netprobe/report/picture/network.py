"""Draws the nodes' network in two columns, the nodes and what they probe, with a key to its lines."""

from collections.abc import Iterable

from netprobe.model.analysis import State
from netprobe.report.application.geometry import Point, Rect
from netprobe.report.network import Layout
from netprobe.report.network.boxes import Box, Section, Zone
from netprobe.report.network.links import Bus, Link
from netprobe.report.picture import lines
from netprobe.report.picture.boxes import draw_box, draw_frame
from netprobe.report.picture.canvas import Canvas, width_of
from netprobe.report.picture.lines import AMBER, QUIET
from netprobe.report.wording import STATE_WORDS

NODES, SERVICES = 150, 700
BOX_WIDTH, BOX_HEIGHT, GAP, PADDING, TITLE, KEY_HEIGHT = 280, 44, 10, 12, 26, 24
BUSES = {Bus.MESH: NODES - 64, Bus.PROBES: SERVICES - 64}
BUS_TITLES = {Bus.MESH: "node to node", Bus.PROBES: "node to Service"}
# A box's stub and its own lines leave it at different heights.
STUB_DROP, LINK_LIFT = 12, 4


class Columns:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._direct = [link for link in layout.links if link.direct]
        self._places: dict[Box, Rect] = {}
        self._frames: list[tuple[str, Rect]] = []
        self.width = SERVICES + BOX_WIDTH + PADDING
        self.height = max(self._stack(layout.zones, NODES), self._stack(layout.sections, SERVICES)) + KEY_HEIGHT

    def _stack(self, groups: Iterable[Zone | Section], x: int) -> float:
        y = TITLE
        for group in groups:
            top, y = y, y + (TITLE if group.title else PADDING)
            for box in group.boxes:
                self._places[box] = Rect(x, y, x + BOX_WIDTH, y + BOX_HEIGHT)
                y += BOX_HEIGHT + GAP
            y += PADDING - GAP
            self._frames.append((group.title, Rect(x - PADDING, top, x + BOX_WIDTH + PADDING, y)))
            y += PADDING
        return y

    def draw(self, canvas: Canvas) -> None:
        for title, frame in self._frames:
            draw_frame(canvas, frame, title)
        for box, place in self._places.items():
            is_mild, is_stack = self._layout.is_mild(box), len(box.members) > 1
            draw_box(canvas, place, box.title, box.note, box.health, is_mild=is_mild, is_stack=is_stack)
        for bus in Bus:
            self._draw_bus(canvas, bus)
        ways = {link.ends for link in self._direct}
        for link in self._direct:
            both_ways = (link.target, link.source) in ways
            if not both_ways or self._places[link.source].top < self._places[link.target].top:
                self._draw_link(canvas, link, both_ways)
        self._draw_key(canvas)

    def _draw_bus(self, canvas: Canvas, bus: Bus) -> None:
        x, stubs = BUSES[bus], [stub for stub in self._layout.stubs if stub.bus is bus]
        if len(stubs) < 2:
            return
        heights = [self._places[stub.box].middle + STUB_DROP for stub in stubs]
        lines.bar(canvas, (x, TITLE + 4), (x, max(heights) + 8))
        canvas.text((x, 14), BUS_TITLES[bus], 10.5, QUIET, ha="center")
        for y in (self._places[box].middle + STUB_DROP for box in self._layout.splits if bus is Bus.MESH):
            lines.gap(canvas, (x, (y + min((other for other in heights if other > y), default=y)) / 2))
        for stub, y in zip(stubs, heights, strict=True):
            place = self._places[stub.box]
            colour = AMBER if stub.state is State.BROKEN and self._layout.is_mild(stub) else ""
            end = place.left if place.left > x else place.right
            lines.link(canvas, [(x, y), (end, y)], stub.state, stub.direct, colour)
            if stub.direct:
                lines.sign(canvas, ((x + end) / 2, y), stub.state, colour)

    def _draw_link(self, canvas: Canvas, link: Link, both_ways: bool) -> None:
        curve = self._curve(link)
        colour = AMBER if link.state is State.BROKEN and self._layout.is_mild(link) else lines.COLOURS[link.state]
        lines.link(canvas, curve, link.state, heavy=True, colour=colour)
        for tip, before in ((curve[3], curve[2]), *[(curve[0], curve[1])] * both_ways):
            lines.arrowhead(canvas, tip, before[0] < tip[0], colour)
        lines.sign(canvas, lines.halfway(curve), link.state, colour)

    def _curve(self, link: Link) -> list[Point]:
        source, target = self._places[link.source], self._places[link.target]
        y1, y2 = source.middle - LINK_LIFT, target.middle - LINK_LIFT
        if link.bus is Bus.MESH:
            # An arc beside the column, which bulges more the further apart its ends are.
            turn = source.left - 55 - 85 * abs(y2 - y1) / (abs(y2 - y1) + 160)
            return [(source.left, y1), (turn, y1), (turn, y2), (source.left, y2)]
        x1, x2 = source.right, target.left
        return [(x1, y1), (x1 + (x2 - x1) * 0.6, y1), (x2 - (x2 - x1) * 0.6, y2), (x2, y2)]

    def _draw_key(self, canvas: Canvas) -> None:
        """Draw a key with only the kinds of line that this map has."""
        stubs = self._layout.stubs
        heavy = {link.state for link in self._direct} | {stub.state for stub in stubs if stub.direct}
        heavy |= {State.BROKEN for _ in self._layout.splits}
        thin = {stub.state for stub in stubs if not stub.direct}
        entries = [(state, True, STATE_WORDS[state]) for state in State if state in heavy]
        entries += [
            (state, False, "fails as a result" if state is State.BROKEN and heavy else STATE_WORDS[state])
            for state in State
            if state in thin and (state is State.BROKEN or state not in heavy)
        ]
        x, y = 8.0, self.height - KEY_HEIGHT / 2
        for state, is_heavy, words in entries:
            lines.link(canvas, [(x, y), (x + 44, y)], state, is_heavy)
            if is_heavy:
                lines.sign(canvas, (x + 22, y), state)
            canvas.text((x + 52, y + 4), words, 11, QUIET)
            x += 52 + width_of(words, 11) + 22
