"""Finds the fewest faulty components that make the successes and failures most likely.

The search is greedy, after Flock (arXiv 2305.03348): keep adding the component that raises the log-likelihood most,
until none gains more than it costs to suppose. Then drop any that the others have made needless, and for each that
stays, note the components that would do as well in its place.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from netprobe.graph.components import OWN_ADDRESS, Component, Crossing, Focus, Part, crossing
from netprobe.graph.paths import Path
from netprobe.model.addresses import family
from netprobe.model.index import Index
from netprobe.model.snapshot import BACKENDS_COMPARED, HOST_ROLES, Check, Role

# The share of probes that fail on a healthy path, and pass on a dead one.
NOISE = 0.01
# One in 100,000 components is taken to be faulty. So three failures in a row make a fault, and two don't.
COST = math.log(1e5)
# Something that a host says of itself makes its component likelier, though not so likely as to need no failures.
HINT = math.log(100)
# A partial fault has a rate to choose as well, so it fits more and has to earn more.
LOSSY_COST = math.log(50)
MIN_LOSS = 0.05
TIE = 0.5


@dataclass(frozen=True)
class Fault:
    component: Component
    loss: float | None
    """The share of probes that it fails, or None if it fails them all."""
    explains: tuple[Path, ...]
    rivals: tuple[Component, ...]
    """The evidence can't tell these from it."""


@dataclass(frozen=True, eq=False)
class _Suspect:
    component: Component
    loss: float | None
    cost: float
    fit: dict[Path, float]
    """The log-likelihood of each path that it bears on, if it is faulty."""
    certain: tuple[Path, ...]
    """The failing paths that must have crossed it."""


def localise(paths: list[Path], index: Index, hinted: Callable[[Component], bool]) -> list[Fault]:
    if not any(path.failures and path.retested for path in paths):
        return []
    search = _Search(_suspects(paths, index, hinted))
    chosen: list[_Suspect] = []
    while best := search.best():
        chosen.append(best[0])
        search.suppose(best[0])
    for suspect in list(chosen):
        search.withdraw(suspect)
        if search.gains[suspect] > 0:
            search.suppose(suspect)
        else:
            chosen.remove(suspect)
    faults = []
    for suspect in chosen:
        search.withdraw(suspect)
        first, *rivals = (equals := search.best()) or [suspect]
        search.suppose(first)
        if equals:
            explains = tuple(path for path in first.fit if path.failures)
            faults.append(Fault(first.component, first.loss, explains, tuple(one.component for one in rivals)))
    return faults


def _suspects(paths: list[Path], index: Index, hinted: Callable[[Component], bool]) -> list[_Suspect]:
    """A component is a suspect only if a path that must cross it failed when it was tested again."""
    failing = [path for path in paths if path.failures and path.retested]
    untried = _with_untried_backends(paths, index)

    def way_of(path: Path, focus: Focus) -> Crossing:
        way = crossing(path.check, path.failures, index, focus)
        proxies = {part for part in way.crosses if part.part is Part.PROXY} if path in untried else None
        if not proxies:
            return way
        return Crossing(way.crosses - proxies, way.may_cross if path.passes else way.may_cross | proxies)

    accused = {part for path in failing for part in way_of(path, Focus(backends=())).crosses}
    nodes = {node for path in failing if path.check.role is not Role.CLUSTER_IP for node in _ends(path)}
    if _hosts_keep_apart(paths):
        accused = {part for part in accused if part.scope != OWN_ADDRESS}
    crossed: dict[Component, list[Path]] = defaultdict(list)
    touched: dict[Component, list[Path]] = defaultdict(list)
    focus = Focus({part.node for part in accused}, nodes)
    for path in paths:
        crosses, may_cross = way_of(path, focus)
        for component in crosses & accused:
            crossed[component].append(path)
        for component in (may_cross - crosses) & accused if path.failures else ():
            touched[component].append(path)
    costs = {part: COST - HINT if hinted(part) else COST for part in sorted(accused)}
    candidates = (_suspect(part, crossed[part], touched[part], cost) for part, cost in costs.items())
    return [suspect for suspect in candidates if suspect]


def _with_untried_backends(paths: list[Path], index: Index) -> set[Path]:
    """Where endpoints are sampled, a ClusterIP may fail by those left out, unless every ClusterIP fails."""
    balanced = [path for path in paths if path.check.role is Role.CLUSTER_IP]
    working = {path.check.source for path in balanced if path.passes}
    sent = (path.check for path in paths if path.check.role is Role.ENDPOINT)
    tried = Counter((one.source, one.service, one.service_port) for one in sent)

    def is_short(check: Check) -> bool:
        backends = index.backends(check.service, check.service_port, check.source.node, family(check.probe.host))
        return 0 < tried[check.source, check.service, check.service_port] < min(len(backends), BACKENDS_COMPARED)

    return {path for path in balanced if path.failures and path.check.source in working and is_short(path.check)}


def _ends(path: Path) -> tuple[str, str]:
    return path.check.source.node, path.check.node


def _hosts_keep_apart(paths: list[Path]) -> bool:
    """Unless most hosts reach another, a host that is shut out is how the cluster was built."""
    tried = [path for path in paths if path.check.role in HOST_ROLES and path.check.node != path.check.source.node]
    reaching = {path.check.source.node for path in tried if path.passes}
    return len(reaching) * 2 <= len({path.check.source.node for path in tried})


def _suspect(component: Component, crossed: list[Path], touched: list[Path], cost: float) -> _Suspect | None:
    # Which way these went is unknown, so any share of failures fits.
    fit = {path: _likelihood(path, len(path.failures) / path.attempts) for path in touched}
    failing = tuple(path for path in crossed if path.failures)
    if not any(path.passes for path in crossed):
        return _Suspect(component, None, cost, fit | {path: _likelihood(path, 1) for path in crossed}, failing)
    loss = sum(len(path.failures) for path in crossed) / sum(path.attempts for path in crossed)
    # Some paths dead and others whole is no loss. It is a smaller part that is dead.
    if loss < MIN_LOSS or sum(bool(path.passes) for path in failing) * 2 < len(failing):
        return None
    return _Suspect(
        component, loss, cost + LOSSY_COST, fit | {path: _likelihood(path, loss) for path in crossed}, failing
    )


def _likelihood(path: Path, loss: float) -> float:
    loss = min(max(loss, NOISE), 1 - NOISE)
    return len(path.failures) * math.log(loss) + path.passes * math.log(1 - loss)


class _Search:
    """Keeps what each suspect would gain if it were supposed faulty beside those that are."""

    def __init__(self, suspects: list[_Suspect]) -> None:
        self._bearing: dict[Path, list[_Suspect]] = defaultdict(list)
        self._fits: dict[Path, list[float]] = defaultdict(list)
        self.gains = {suspect: -suspect.cost for suspect in suspects}
        for suspect in suspects:
            for path in suspect.fit:
                self._bearing[path].append(suspect)
        for path in self._bearing:
            self._count(path, 1)

    def suppose(self, suspect: _Suspect) -> None:
        self._change(suspect, list.append)

    def withdraw(self, suspect: _Suspect) -> None:
        self._change(suspect, list.remove)

    def best(self) -> list[_Suspect]:
        """Those that gain most, led by the one that rests least on what paths only may cross. Empty if none gains."""
        enough = max(max(self.gains.values(), default=0) - TIE, 0)
        equals = [suspect for suspect, gain in self.gains.items() if gain > enough]
        return sorted(equals, key=lambda suspect: -sum(not self._fits[path] for path in suspect.certain))

    def _change(self, suspect: _Suspect, edit: Callable[[list[float], float], None]) -> None:
        for path, fit in suspect.fit.items():
            self._count(path, -1)
            edit(self._fits[path], fit)
            self._count(path, 1)

    def _count(self, path: Path, sign: int) -> None:
        fits = self._fits[path]
        present = max(fits) if fits else _likelihood(path, 0)
        for suspect in self._bearing[path]:
            gain = suspect.fit[path] - present
            if gain > 0 or not fits:
                self.gains[suspect] += sign * gain
