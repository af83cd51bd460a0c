"""Finds each call in two runs, however its address is spelt in each, and sorts those that fare otherwise."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from netprobe.model import addresses, refs
from netprobe.model.call_changes import CallChange, CallChanges, ComparedCall, Fate
from netprobe.model.inventory import OBSERVED
from netprobe.model.report import Report

Match = tuple[ComparedCall | None, ComparedCall | None]
Key = Callable[[ComparedCall], Hashable]


def calls_of(report: Report) -> tuple[ComparedCall, ...] | None:
    """None if the report was written before reports listed their calls."""
    sources = (source for reach in report.paths for source in (*reach.open, *reach.broken, *reach.denied))
    if not report.calls and (report.snapshot_format == 1 or any(refs.kind(ref) == "workload" for ref in sources)):
        return None
    return tuple(
        ComparedCall(
            source=call["from"],
            to=call["to"],
            dials=call["dials"],
            protocol=call["protocol"],
            fate=Fate(call["state"]),
            findings=call["findings"],
            is_declared=any(kind not in OBSERVED for kind in call["seen_in"]),
        )
        for call in report.calls
    )


def call_changes(old: Iterable[ComparedCall], new: Iterable[ComparedCall]) -> CallChanges:
    found: dict[str, list[CallChange]] = defaultdict(list)
    for before, after in _matches(list(old), list(new)):
        if after and after.may_be_elsewhere and (not before or before.may_be_elsewhere):
            after = replace(after, fate=Fate.UNKNOWN)
        if before and before.may_be_elsewhere and (not after or after.fate is not Fate.OPEN):
            before = replace(before, fate=Fate.UNKNOWN)
        if before and after and _leaves_its_service(before, after) and after.fate is Fate.OPEN:
            after = replace(after, fate=Fate.UNKNOWN, why="its address was a Service's, and is now none")
        if heading := _heading(before, after):
            found[heading].append(_change(before, after))
    return CallChanges(
        **{
            heading: tuple(sorted(changes, key=lambda change: (change["from"], change["dials"])))
            for heading, changes in found.items()
        }
    )


def changes_since(old: Iterable[ComparedCall], report: Report) -> CallChanges | None:
    """A call that the report lacks hasn't gone if the survey may just have missed it."""
    if (new := calls_of(report)) is None:
        return None
    changes, namespaces = call_changes(old, new), report.cluster.namespaces
    gone: list[CallChange] = []
    missed: list[CallChange] = []
    for change in changes.gone:
        if report.incomplete or (namespaces and refs.split(change["from"])[0] not in namespaces):
            missed += [] if change["was"] is Fate.UNKNOWN else [change | {"now": Fate.UNKNOWN}]
        else:
            gone.append(change)
    return replace(changes, gone=tuple(gone), untested=(*changes.untested, *missed))


def findings_behind(changes: CallChanges | None, report: Report) -> set[str]:
    """The ids of the findings that break a call which wasn't broken before. Each counts as new."""
    # The baseline may just have missed a call that only sockets or a log show.
    sampled = {(call.source, call.dials) for call in calls_of(report) or () if not call.is_declared}
    return {
        finding
        for change in (changes.broke if changes else ())
        if change["was"] is not Fate.ABSENT or (change["from"], change["dials"]) not in sampled
        for finding in change["findings"]
    }


def _heading(before: ComparedCall | None, after: ComparedCall | None) -> str:
    """Name the field of CallChanges that a call belongs in. Empty if it hasn't changed in a way that matters."""
    was, now = (call.fate if call else Fate.ABSENT for call in (before, after))
    if was is now:
        return ""
    if now is Fate.BROKEN:
        return "broke"
    if not before or not after:
        # Sockets and logs are sampled, so a call that only they show comes and goes.
        is_news = was is Fate.BROKEN or any(call and call.is_declared for call in (before, after))
        return ("gone" if before else "added") if is_news else ""
    if now is Fate.OPEN:
        return {Fate.BROKEN: "healed", Fate.DENIED: "opened"}.get(was, "")
    return "closed" if now is Fate.DENIED else "untested"


def _change(before: ComparedCall | None, after: ComparedCall | None) -> CallChange:
    calls = [call for call in (after, before) if call]
    return {
        "from": calls[0].source,
        "to": next((call.to for call in calls if call.to), ""),
        "dials": calls[0].dials,
        "protocol": calls[0].protocol,
        "was": before.fate if before else Fate.ABSENT,
        "now": after.fate if after else Fate.ABSENT,
        "findings": next((call.findings for call in calls if call.findings), ()),
        "why": next((call.why for call in calls if call.why), ""),
    }


def _matches(old: list[ComparedCall], new: list[ComparedCall]) -> Iterator[Match]:
    """Pair the calls off, by the closest likeness first."""
    likenesses: list[tuple[Key, Callable[[ComparedCall, ComparedCall], bool]]] = [
        (lambda call: (call.to, call.dials, call.fate), _always),
        # Its Service has gone, or has come back.
        (lambda call: call.dials, _always),
        # A name in one run, and in the other a longer name, or the ClusterIP that a socket shows.
        (lambda call: call.to and (call.to, _port_of(call)), _always),
        # The address itself was wrong in one of them.
        (_first_label, _one_leads_nowhere),
        (lambda call: call.to, _one_is_broken),
        (lambda call: call.setting, _one_is_broken),
        (lambda call: call.setting, _leaves_its_service),
    ]
    for key, fits in likenesses:
        waiting = defaultdict(list)
        for call in old:
            waiting[call.source, call.protocol, key(call)].append(call)
        unmatched = []
        for call in new:
            alike = waiting[call.source, call.protocol, key(call)] if key(call) else []
            if before := next((before for before in alike if fits(before, call)), None):
                alike.remove(before)
                yield before, call
            else:
                unmatched.append(call)
        old, new = [call for alike in waiting.values() for call in alike], unmatched
    yield from ((call, None) for call in old)
    yield from ((None, call) for call in new)


def _always(_before: ComparedCall, _after: ComparedCall) -> bool:
    return True


def _one_leads_nowhere(before: ComparedCall, after: ComparedCall) -> bool:
    return not before.to or not after.to


def _one_is_broken(before: ComparedCall, after: ComparedCall) -> bool:
    return (before.fate is Fate.BROKEN) != (after.fate is Fate.BROKEN)


def _leaves_its_service(before: ComparedCall, after: ComparedCall) -> bool:
    return bool(before.setting) and refs.kind(before.to) == "service" != refs.kind(after.to)


def _port_of(call: ComparedCall) -> str:
    port = call.dials.rpartition(":")[2]
    return port if port.isdecimal() else ""


def _first_label(call: ComparedCall) -> Hashable:
    host = call.dials.removesuffix(f":{_port_of(call)}").strip("[]")
    is_address = addresses.parse(host)
    return refs.split(call.to)[1] if is_address else host.partition(".")[0], _port_of(call)
