"""Compares two reports."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.gate.baseline import as_known, is_new
from netprobe.gate.call_changes import calls_of, changes_since, findings_behind
from netprobe.model import refs
from netprobe.model.call_changes import PairChanges
from netprobe.model.changes import DIFF_FORMAT, Changes, Turn
from netprobe.model.report import Finding, Mark, Report

STATES = ("open", "broken", "denied")


def changes(old: Report, new: Report, pairs: PairChanges | None = None) -> Changes:
    before = {finding.id: as_known(finding, old.gate.expectations) for finding in old.findings}
    remaining, gaps = {finding.id for finding in new.findings}, {gap.what for gap in new.untested}
    tested = {ref for reach in new.paths if reach.open for ref in (reach.to, *reach.open)}
    unjudged = {expectation.id for expectation in old.gate.expectations}
    unjudged -= {expectation.id for expectation in new.gate.expectations if expectation.result is not Mark.UNKNOWN}

    # Other evidence may give one fault another name, and its calls then fail as before.
    broken = {(call["from"], call["dials"]) for call in new.calls if call["state"] == "broken"}
    unjudged.update(key for call in old.calls if (call["from"], call["dials"]) in broken for key in call["findings"])

    def was_retested(finding: Finding) -> bool:
        if finding.id in unjudged or (new.incomplete and tested.isdisjoint(finding.where)):
            return False
        return not any(ref in gaps or _is_out_of_sight(ref, new) for ref in finding.where if ref not in tested)

    gone = [finding for finding in old.findings if finding.id not in remaining]
    old_calls = calls_of(old)
    calls = None if old_calls is None else changes_since(old_calls, new)
    spread = findings_behind(calls, new)
    broke = [
        finding
        for finding in new.findings
        if finding.id in spread or is_new(as_known(finding, new.gate.expectations), before.get(finding.id))
    ]
    turns = list(_turns(old, new))
    return Changes(
        format=DIFF_FORMAT,
        was=old.verdict,
        now=new.verdict,
        broke=tuple(broke),
        healed=tuple(filter(was_retested, gone)),
        unverified=tuple(finding for finding in gone if not was_retested(finding)),
        remaining=tuple(finding for finding in new.findings if finding not in broke),
        opened=tuple(turn for turn in turns if turn.now == "open"),
        closed=tuple(turn for turn in turns if turn.now in ("broken", "denied")),
        untested=tuple(turn for turn in turns if turn.now == "untested"),
        incomplete=new.incomplete,
        calls=calls,
        pairs=pairs,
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
    return {(source, reach.to): state for reach in report.paths for state in STATES for source in getattr(reach, state)}
