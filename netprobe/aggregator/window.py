"""The sliding window: the latest that is known of each path, for as long as it can be believed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from netprobe.graph.readings import is_amiss, passed
from netprobe.model import refs
from netprobe.model.probe import Outcome, Result
from netprobe.model.report import Finding
from netprobe.model.secrets import masked
from netprobe.model.survey import SIDE_ROLES, Check, Observation
from netprobe.plan.follow_ups import TRIES_IN_DOUBT


@dataclass
class Area:
    """A part of the cluster in which something may have changed."""

    refs: set[str] = field(default_factory=set)

    def add_path(self, check: Check) -> None:
        self.refs |= _ends(check)

    def add_finding(self, finding: Finding) -> None:
        self.refs |= {*finding.where, *finding.explains}

    def holds(self, check: Check) -> bool:
        return not self.refs.isdisjoint(_ends(check))


class Window:
    def __init__(self) -> None:
        self._entries: dict[Check, tuple[Observation, float]] = {}
        self._turned = Area()

    def __contains__(self, check: Check) -> bool:
        return check in self._entries

    def observations(self) -> list[Observation]:
        return [observation for observation, _ in self._entries.values()]

    def failing(self) -> list[Check]:
        return [check for check, (seen, _) in self._entries.items() if is_failing(seen)]

    def note(self, check: Check, results: Iterable[Result], at: float) -> bool:
        """A routine result. True if it is news: a path has turned, or fails at first sight."""
        new = Observation(check, tuple(results))
        known, known_at = self._entries.get(check, (None, at))
        if at < known_at:
            return False
        turned = known is not None and self._turns(known, new)
        # A retest stands for as long as routine results bear it out. Any would bear out a mixed one, so it slides.
        if known and known.again and not turned:
            mixed = len(_states(known)) > 1
            new = replace(new, again=(*known.again, *new.first)[-TRIES_IN_DOUBT:] if mixed else known.again)
        self._entries[check] = new, at
        return turned or (known is None and is_failing(new))

    def note_retest(self, check: Check, results: Iterable[Result], at: float, *, afresh: bool = False) -> None:
        known, _ = self._entries.get(check, (Observation(check), at))
        new = replace(known, again=(*(() if afresh else known.again), *results))
        if afresh:
            self._turns(known, new)
        self._entries[check] = new, at

    def take_turned(self) -> Area:
        """Around the paths that have gone from passing to failing, or back, since the last call."""
        turned, self._turned = self._turned, Area()
        return turned

    def doubt(self, area: Area, planned: Callable[[Check], bool]) -> None:
        """A success from before a fault would clear the very component that has failed, so it has to be earned anew."""
        for check in [check for check in self._entries if area.holds(check)] if area.refs else ():
            seen, at = self._entries.pop(check)
            if is_failing(seen) and planned(check):
                self._entries[check] = Observation(check, seen.results), at

    def keep(self, wanted: Callable[[Observation, float], bool]) -> None:
        self._entries = {check: entry for check, entry in self._entries.items() if wanted(*entry)}

    def _turns(self, known: Observation, new: Observation) -> bool:
        before, after = _states(known), _states(new)
        if turned := bool(before and after and not after <= before):
            self._turned.add_path(known.check)
        return turned


def is_failing(observation: Observation) -> bool:
    return False in _states(observation)


def _states(observation: Observation) -> set[bool]:
    """NOT_SERVING, loss and delay are no failures of the path, but they are as much news as one."""
    if observation.check.role in SIDE_ROLES:
        return {not is_amiss(observation.check, result) for result in observation.results}
    readings = ((passed(observation.check, result), result) for result in observation.results)
    return {
        reading and result.outcome is not Outcome.NOT_SERVING and not is_amiss(observation.check, result)
        for reading, result in readings
        if reading is not None
    }


def _ends(check: Check) -> set[str]:
    ends = {
        check.source.ref,
        check.node and refs.node(check.node),
        check.service,
        check.url and refs.url(masked(check.url)),
    }
    return ends - {""}
