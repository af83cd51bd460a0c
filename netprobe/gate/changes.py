"""Compares two reports."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.gate.baseline import as_known, is_new
from netprobe.model import refs
from netprobe.model.changes import DIFF_FORMAT, Changes, Turn
from netprobe.model.report import Mark, Report

STATES = ("open", "broken", "denied")


def changes(old: Report, new: Report) -> Changes:
    before = {one.id: as_known(one, old.gate.expectations) for one in old.findings}
    now, gaps = {one.id for one in new.findings}, {gap.what for gap in new.untested}
    tested = {ref for reach in new.paths if reach.open for ref in (reach.to, *reach.open)}
    met = {one.id for one in new.gate.expectations if one.result is not Mark.UNKNOWN}
    gone = [one for one in old.findings if one.id not in now]
    unverified = [
        one
        for one in gone
        if (new.incomplete and tested.isdisjoint(one.where))
        or any(ref not in tested and (ref in gaps or _is_out_of_sight(ref, new)) for ref in one.where)
        or (one.id in {was.id for was in old.gate.expectations} and one.id not in met)
    ]
    broke = [one for one in new.findings if is_new(as_known(one, new.gate.expectations), before.get(one.id))]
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


def _is_out_of_sight(ref: str, report: Report) -> bool:
    """A target is probed only when it is named, and -n leaves out the other namespaces."""
    if refs.kind(ref) in ("url", "label", "node", "edge"):
        return refs.kind(ref) == "url"
    return bool(report.cluster.namespaces) and refs.split(ref)[0] not in report.cluster.namespaces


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
