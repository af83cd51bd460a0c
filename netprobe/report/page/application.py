"""What the page's script is given of the application: its boxes, its calls, and a drawing of each view."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from netprobe.model.question import UntestedStep, WhyStep
from netprobe.report.application.folding import label_of, view_of
from netprobe.report.application.graph import Box
from netprobe.report.application.measures import fitted_tile, label_size
from netprobe.report.application.placing import Drawing, PlacedArrow, PlacedTile, place
from netprobe.report.call_status import Status
from netprobe.report.maps import Maps
from netprobe.report.page.limits import Limits, cut
from netprobe.report.page.search_terms import SearchTerms
from netprobe.report.text import printable
from netprobe.report.why import time_of

# Each namespace's view is laid out beforehand, since the page has no layout library. This bounds the time for that.
MOST_TILES = 800
OVERVIEW = ""


def drawings_of(maps: Maps) -> dict[str, Drawing]:
    """Lay out the overview and as many namespaces as there is time for: those with a fault, and then the busiest."""
    application = maps.application
    calls = Counter(box.group for call in application.calls for box in (call.caller, call.callee))
    troubled = {box.group for box in application.boxes if box.is_troubled}
    groups = sorted(
        {box.group for box in application.boxes}, key=lambda name: (name not in troubled, -calls[name], name)
    )
    drawings, tiles = {OVERVIEW: maps.overview_drawing}, 0
    for group in groups:
        if tiles > MOST_TILES:
            break
        drawings[group] = place(view_of(application, group))
        tiles += len(drawings[group].tiles) + 1
    return drawings


class ApplicationData:
    """Within the limits, it holds what is at fault first. `findings` numbers those that the page shows."""

    def __init__(self, maps: Maps, findings: Mapping[str, int], terms: SearchTerms, limits: Limits) -> None:
        self._maps, self._findings, self._terms, self._limits = maps, findings, terms, limits
        application = maps.application
        calls = sorted(application.calls, key=lambda call: call.status.rank)
        wanted = (
            *(box for box in application.boxes if box.is_troubled),
            *(tile.boxes[0] for tile in maps.overview.tiles),
            *(box for call in calls for box in (call.caller, call.callee)),
            *application.boxes,
        )
        self._boxes = {box: number for number, box in enumerate(list(dict.fromkeys(wanted))[: limits.boxes])}
        calls = [call for call in calls if call.caller in self._boxes and call.callee in self._boxes]
        self._calls = {call: number for number, call in enumerate(calls[: limits.calls])}

    def data(self, drawings: Mapping[str, Drawing]) -> dict[str, Any]:
        application = self._maps.application
        serving = (pair for pair in application.serving if all(box in self._boxes for box in pair))
        return {
            "boxes": list(map(self._box, self._boxes)),
            "calls": list(self._call_rows()),
            "serving": [[self._boxes[box] for box in pair] for pair in serving],
            "drawings": [[printable(name), self._drawing(drawing)] for name, drawing in drawings.items()],
            "isPartial": len(self._boxes) < len(application.boxes) or len(self._calls) < len(application.calls),
        }

    def _marks(self, findings: tuple[str, ...]) -> dict[str, Any]:
        numbers = [self._findings[key] for key in findings if key in self._findings]
        return {"findings": numbers, "mild": self._maps.application.is_mild(findings)}

    def _box(self, box: Box) -> dict[str, Any]:
        vertices = (self._maps.graph.nodes[ref] for ref in box.members if ref in self._maps.graph)
        return self._marks(box.findings) | {
            "select": f"box {printable(box.ref)}",
            "title": cut(box.title),
            "note": cut(box.note),
            "fitted": fitted_tile(box.title, box.note),
            "group": cut(box.group),
            "health": box.health,
            "members": list(map(cut, box.members)),
            "terms": self._terms.of(box.members, self._limits.terms),
            "untested": list(dict.fromkeys(cut(vertex["untested"]) for vertex in vertices if vertex["untested"])),
        }

    def _call_rows(self) -> Iterator[dict[str, Any]]:
        taken = defaultdict[str, int](int)
        for call, number in self._calls.items():
            key = printable(f"{call.made_by}>{call.dials}")
            taken[key] += 1
            label = label_of((call,), is_folded=False)
            yield self._marks(call.findings) | {
                "select": f"call {key}" + f"~{taken[key]}" * (taken[key] > 1),
                "from": self._boxes[call.caller],
                "to": self._boxes[call.callee],
                "madeBy": cut(call.made_by),
                "dials": cut(call.dials),
                "status": _class_of(call.status),
                "label": label,
                "labelSize": label_size(label or ("",), bold=call.status.fails),
                "seenIn": call.seen_in,
                "why": cut(call.why),
                "steps": list(map(_step, call.steps)) if number < self._limits.calls_with_steps else None,
            }

    def _drawing(self, drawing: Drawing) -> dict[str, Any]:
        return {
            "width": drawing.width,
            "height": drawing.height,
            "caption": drawing.caption,
            "frames": drawing.frames,
            "tiles": list(map(self._tile, drawing.tiles)),
            "arrows": list(map(self._arrow, drawing.arrows)),
        }

    def _tile(self, placed: PlacedTile) -> dict[str, Any]:
        tile = placed.tile
        return self._marks(tile.findings) | {
            "select": f"{'fold' if tile.is_fold else 'box'} {printable(tile.key)}",
            "title": placed.title,
            "note": placed.note,
            "place": placed.place,
            "health": tile.health,
            "size": len(tile.boxes),
            "boxes": [self._boxes[box] for box in tile.boxes if box in self._boxes],
            "opens": printable(tile.groups[0]) if tile.is_fold and not tile.groups[1:] else "",
        }

    def _arrow(self, placed: PlacedArrow) -> dict[str, Any]:
        arrow = placed.arrow
        return self._marks(arrow.findings) | {
            "ends": [f"{'fold' if end.is_fold else 'box'} {printable(end.key)}" for end in (arrow.start, arrow.end)],
            "title": f"{cut(arrow.start.title)} → {cut(arrow.end.title)}",
            "status": _class_of(arrow.status),
            "calls": [self._calls[call] for call in arrow.calls if call in self._calls],
            "label": arrow.label,
            "place": placed.label,
            "curve": placed.curve,
            "tip": placed.tip,
        }


def _class_of(status: Status | None) -> str:
    return f"is-{status.name.lower().replace('_', '-')}" if status else "serves"


def _step(step: WhyStep) -> list[str]:
    to_test = step.to_test if isinstance(step, UntestedStep) else ""
    return [step.name, step.result, cut(step.detail), time_of(step), cut(to_test)]


STATUS_CLASSES = {_class_of(status): status for status in sorted(Status, key=lambda status: status.rank)}
