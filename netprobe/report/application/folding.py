"""Cuts the application down to a view that can be read, by folding namespaces. What is at fault is folded last."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import networkx as nx

from netprobe.model import refs
from netprobe.model.question import StepKind
from netprobe.report.application.graph import CONTROL_PLANE, OUT_OF_SIGHT, OUTSIDE, Application, Box, Call, findings_of
from netprobe.report.call_status import SIGNS, Status
from netprobe.report.text import count, some_of
from netprobe.routes.topology import Health

# Beyond these, the lines can't be followed by eye, and the layout takes more than a fraction of a second.
MOST_BOXES, MOST_ARROWS = 60, 90
# Once a view has to be folded, it is kept smaller: its lines are longer, and cross more often.
MOST_FOLDS, MOST_TROUBLED, MOST_BESIDE_FOLDS, MOST_ARROWS_WITH_FOLDS = 30, 14, 32, 70
# With this few namespaces, folding each whole would leave next to nothing to see.
FEW_NAMESPACES = 4
MOST_IDLE = 24
MOST_PORTS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Tile:
    """What is drawn: one box, or a fold of several."""

    boxes: tuple[Box, ...]
    title: str
    note: str
    health: Health
    findings: tuple[str, ...]
    frame: str = ""
    """The group whose frame it is drawn in, if any."""
    is_fold: bool = False

    @property
    def is_entry(self) -> bool:
        return any(box.is_entry for box in self.boxes)

    @property
    def key(self) -> str:
        """Names it in a link to the page, and so must outlast a small change in the cluster."""
        if not self.is_fold:
            return self.boxes[0].ref
        return f"others/{self.groups[0]}" if self.groups[1:] else self.groups[0]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(box.group for box in self.boxes))


@dataclass(frozen=True, eq=False)
class Arrow:
    start: Tile
    end: Tile
    calls: tuple[Call, ...]
    """The gravest first. None if the line only shows what serves what."""

    @property
    def status(self) -> Status | None:
        return self.calls[0].status if self.calls else None

    @property
    def fails(self) -> bool:
        return bool(self.status and self.status.fails)

    @property
    def findings(self) -> tuple[str, ...]:
        return findings_of((), self.calls)

    @property
    def label(self) -> tuple[str, ...]:
        return label_of(self.calls, is_folded=self.start.is_fold or self.end.is_fold) if self.calls else ()


@dataclass(frozen=True, kw_only=True)
class View:
    tiles: tuple[Tile, ...]
    arrows: tuple[Arrow, ...]
    idle: tuple[Tile, ...]
    """Those that no line would reach. They are listed below the map."""
    caption: str
    """What is left out."""


def view_of(application: Application, namespace: str = "") -> View:
    """Make the view of the whole application or, given a namespace, of that and its neighbours."""

    def is_own(box: Box) -> bool:
        return not namespace or box.group == namespace

    calls = [call for call in application.calls if is_own(call.caller) or is_own(call.callee)]
    drawn = [call for call in calls if not _is_routine(call)]
    serving = [pair for pair in application.serving if any(map(is_own, pair))]
    pairs = [*((call.caller, call.callee) for call in drawn), *serving]
    own = list(filter(is_own, application.boxes))
    ranked = _by_interest([box for box in own if box.is_troubled], pairs, drawn)

    is_whole = len(ranked) <= MOST_BOXES and len(set(pairs)) <= MOST_ARROWS
    singles = ranked if is_whole else _kept_out_of_folds(ranked, drawn, namespace)
    sizes = Counter(box.group for box in ranked if box not in singles)
    # A fold of one would only hide its name.
    if len(sizes) <= MOST_FOLDS:
        singles = [*singles, *(box for box in ranked if box not in singles and sizes[box.group] == 1)]
    folded = [box for box in ranked if box not in singles]
    # A namespace's fold holds its idle workloads too, so that it stands for all of that namespace.
    linked, groups = set(ranked), {box.group for box in folded}
    folded += [box for box in own if box not in linked and box.group in groups]
    idle = [box for box in own if box not in linked and box.group not in (*groups, CONTROL_PLANE)]

    tiles = [*map(_single, singles), *_folds(folded, singles, drawn)]
    # By name, not by state, so that two runs' pictures can be compared side by side.
    with_entries = {box.group for box in ranked if box.is_entry}
    tiles.sort(key=lambda tile: (tile.groups[0] not in with_entries, tile.groups[0], tile.is_fold, tile.title))
    arrows = _arrows({box: tile for tile in tiles for box in tile.boxes}, drawn, serving)
    kept = _fewest(arrows, MOST_ARROWS if is_whole else MOST_ARROWS_WITH_FOLDS)
    left_out = [call for arrow in arrows if arrow not in kept for call in arrow.calls]
    caption = (
        "A stack stands for several workloads. " * (not is_whole) + _omissions(len(calls) - len(drawn), left_out)
    ).strip()
    return View(tiles=tuple(tiles), arrows=tuple(kept), idle=tuple(_idle_tiles(idle)), caption=caption)


def _is_routine(call: Call) -> bool:
    """Every operator calls the API server. Drawn, those lines would cross the whole map and tell nothing."""
    return call.callee.ref == refs.API_SERVICE and call.status in (Status.SEEN, Status.PREDICTED)


def _by_interest(troubled: list[Box], pairs: Sequence[tuple[Box, Box]], calls: Sequence[Call]) -> list[Box]:
    """Order the boxes: the faults, then what a request from outside passes, nearest first, then the busiest."""
    graph: nx.DiGraph[Box] = nx.DiGraph(pairs)
    busiest = sorted(graph, key=lambda box: (-graph.degree[box], box.ref))
    starts = [box for box in busiest if box.is_entry] or [box for box in busiest if not graph.pred[box]][:1]
    depths = {box: depth for depth, layer in enumerate(nx.bfs_layers(graph, starts)) for box in layer}
    broken = [box for call in calls if call.status is Status.BROKEN for box in (call.caller, call.callee)]
    blamed = [box for box in troubled if box.health is Health.BLAMED]
    reached = sorted(busiest, key=lambda box: depths.get(box, len(graph)))
    return list(dict.fromkeys((*blamed, *broken, *troubled, *reached)))


def _kept_out_of_folds(ranked: list[Box], calls: Sequence[Call], namespace: str) -> list[Box]:
    broken = {box for call in calls if call.status is Status.BROKEN for box in (call.caller, call.callee)}
    kept = [box for box in ranked if box.is_troubled or box in broken][:MOST_TROUBLED]
    sizes = Counter(box.group for box in ranked)
    if namespace or len(sizes) <= FEW_NAMESPACES:
        others = [box for box in ranked if box not in kept and namespace in ("", box.group)]
        kept += others[: MOST_BESIDE_FOLDS - len(kept)]
    return kept


def _single(box: Box) -> Tile:
    return Tile(boxes=(box,), title=box.title, note=box.note, health=box.health, findings=box.findings, frame=box.group)


def _folds(boxes: Sequence[Box], singles: Sequence[Box], calls: Sequence[Call]) -> list[Tile]:
    """Fold the boxes, which come in order of interest, into a tile for each namespace and one for the rest."""
    by_group, made_by = _by_group(boxes), defaultdict[Box, list[Call]](list)
    for call in calls:
        made_by[call.caller].append(call)
    framed = {box.group for box in singles}

    def fold(members: list[Box], title: str, frame: str = "") -> Tile:
        inside = set(members)
        hidden = [call for box in members for call in made_by[box] if call.callee in inside]
        return _fold(members, title, frame, hidden)

    groups = list(by_group)
    first, rest = (groups, []) if len(groups) <= MOST_FOLDS else (groups[: MOST_FOLDS - 1], groups[MOST_FOLDS - 1 :])
    tiles = [
        fold(by_group[group], f"{len(by_group[group]):,} more", group)
        if group in framed
        else fold(by_group[group], group)
        for group in first
    ]
    others = [box for group in rest for box in by_group[group]]
    return [*tiles, fold(others, f"{len(rest):,} more namespaces")] if rest else tiles


def _fold(members: Sequence[Box], title: str, frame: str, hidden: Sequence[Call]) -> Tile:
    """Make a fold. Its note tells of the worst that it hides, so that folding never makes a fault look healthy."""
    troubled = [box for box in members if box.is_troubled]
    statuses = Counter(call.status for call in hidden)
    worst = min(statuses, key=lambda status: status.rank, default=Status.SEEN)
    # Beside single boxes, its title already has its size.
    noun = "host" if members[0].group in (OUTSIDE, OUT_OF_SIGHT) else "workload"
    parts = [f"{members[0].title}, …" if frame else count(len(members), noun)]
    if troubled:
        parts.append(f"{len(troubled):,} affected")
    elif worst not in (Status.SEEN, Status.PREDICTED):
        parts.append(f"{SIGNS[worst]} {count(statuses[worst], 'call')}")
    if troubled or worst is Status.BROKEN:
        health = Health.AFFECTED
    else:
        health = Health.OK if any(box.health is Health.OK for box in members) else Health.UNTESTED
    findings = findings_of(members, hidden)
    note = " · ".join(parts)
    return Tile(
        boxes=tuple(members), title=title, note=note, health=health, findings=findings, frame=frame, is_fold=True
    )


def _idle_tiles(boxes: Sequence[Box]) -> list[Tile]:
    if len(boxes) <= MOST_IDLE:
        return list(map(_single, boxes))
    groups = list(_by_group(boxes).items())
    tiles = [_fold(members, f"{len(members):,} in {group}", "", ()) for group, members in groups[:MOST_IDLE]]
    rest = [box for _, members in groups[MOST_IDLE:] for box in members]
    return [*tiles, _fold(rest, f"{len(rest):,} more", "", ())] if rest else tiles


def _by_group(boxes: Iterable[Box]) -> dict[str, list[Box]]:
    groups = defaultdict(list)
    for box in boxes:
        groups[box.group].append(box)
    return groups


def _arrows(tile_of: Mapping[Box, Tile], calls: Sequence[Call], serving: Sequence[tuple[Box, Box]]) -> list[Arrow]:
    between: dict[tuple[Tile, Tile], list[Call]] = {(tile_of[start], tile_of[end]): [] for start, end in serving}
    for call in sorted(calls, key=lambda call: call.status.rank):
        between.setdefault((tile_of[call.caller], tile_of[call.callee]), []).append(call)
    arrows = [Arrow(*ends, tuple(own)) for ends, own in between.items() if not (ends[0] is ends[1] and ends[0].is_fold)]
    return sorted(arrows, key=lambda arrow: (arrow.start.boxes[0].ref, arrow.end.boxes[0].ref))


def _fewest(arrows: list[Arrow], most: int) -> list[Arrow]:
    """Keep the failing arrows, then each tile's busiest so that none stands alone, then the other busiest."""
    busiest = sorted(arrows, key=lambda arrow: -len(arrow.calls))
    main = {tile: arrow for arrow in reversed(busiest) for tile in (arrow.start, arrow.end)}
    needed = set(main.values())

    def rank(arrow: Arrow) -> tuple[int, bool]:
        return arrow.status.rank if arrow.status and arrow.status.fails else len(Status), arrow not in needed

    kept = set(sorted(busiest, key=rank)[:most])
    return [arrow for arrow in arrows if arrow in kept]


def _omissions(routine: int, left_out: Sequence[Call]) -> str:
    parts = [f"{count(routine, 'working call')} to the API server"] * bool(routine)
    if left_out:
        statuses = Counter(call.status for call in left_out)
        counts = some_of([f"{statuses[status]:,} {status}" for status in Status if statuses[status]])
        parts.append(f"{count(len(left_out), 'call')} for which there is no room ({counts})")
    return f"Not drawn: {', and '.join(parts)}." if parts else ""


def frame_title(group: str) -> str:
    return group if group in (CONTROL_PLANE, OUTSIDE, OUT_OF_SIGHT) else f"namespace {group}"


def label_of(calls: Sequence[Call], is_folded: bool) -> tuple[str, ...]:
    """Return the lines of an arrow's label: the ports, and below them the step that fails, if one does."""
    worst = calls[0]
    shown = [call for call in calls if call.status is worst.status] if worst.status.fails else calls
    ports = list(dict.fromkeys(call.port for call in shown if call.port))
    if len(calls) > 1 and (is_folded or len(ports) > MOST_PORTS):
        text = f"{len(shown)} of " * (len(shown) < len(calls)) + count(len(calls), "call")
    else:
        text = ", ".join(ports)
    sign = SIGNS[worst.status] if worst.status.fails or worst.status is Status.UNKNOWN else ""
    step = "name lookup" if worst.failing_step == StepKind.NAME else worst.failing_step
    return tuple(filter(None, (f"{sign} {text}".strip(), step)))
