"""Compares two reports."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.gate.decision import is_new
from netprobe.model.changes import DIFF_FORMAT, Changes, Turn
from netprobe.model.gate import Known
from netprobe.model.report import Report

STATES = ("open", "broken", "denied")


def changes(old: Report, new: Report) -> Changes:
    before = {one.id: Known(one.id, one.severity, one.where) for one in old.findings}
    now, gaps = {one.id for one in new.findings}, {gap.what for gap in new.untested}
    tested = {ref for reach in new.paths if reach.open for ref in (reach.to, *reach.open)}
    gone = [one for one in old.findings if one.id not in now]
    unverified = [
        one
        for one in gone
        if (new.incomplete and tested.isdisjoint(one.where))
        or any(ref not in tested and (ref in gaps or ref.startswith("url/")) for ref in one.where)
    ]
    broke = [one for one in new.findings if is_new(one, before.get(one.id))]
    turns = list(_turns(old, new))
    return Changes(
        DIFF_FORMAT,
        old.verdict,
        new.verdict,
        tuple(broke),
        tuple(one for one in gone if one not in unverified),
        tuple(unverified),
        tuple(one for one in new.findings if one not in broke),
        tuple(one for one in turns if one.now == "open"),
        tuple(one for one in turns if one.now in ("broken", "denied")),
        tuple(one for one in turns if one.now == "untested"),
        new.incomplete,
    )


def _turns(old: Report, new: Report) -> Iterator[Turn]:
    """A path that the old report lacks has neither opened nor closed: nodes and Services come and go."""
    after = _states(new)
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for (source, target), was in _states(old).items():
        if (now := after.get((source, target), "untested")) != was:
            groups[target, was, now].append(source)
    return (Turn(target, tuple(sorted(sources)), was, now) for (target, was, now), sources in sorted(groups.items()))


def _states(report: Report) -> dict[tuple[str, str], str]:
    return {(source, one.to): state for one in report.paths for state in STATES for source in getattr(one, state)}
