"""Finds the fewest faulty components that make the successes and failures most likely.

The search is greedy, after Flock (arXiv 2305.03348): keep adding the component that raises the log-likelihood most,
until none gains more than it costs to suppose. Then drop any that the others have made needless, and for each that
stays, note the components that would do as well in its place.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from netprobe.graph.components import OWN_ADDRESS, Component, crossing
from netprobe.graph.paths import Path
from netprobe.model.index import Index
from netprobe.model.survey import HOST_ROLES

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


@dataclass(frozen=True)
class _Suspect:
    component: Component
    loss: float | None
    cost: float
    fit: dict[Path, float]
    """The log-likelihood of each path that it bears on, if it is faulty."""
    certain: tuple[Path, ...]
    """The failing paths that must have crossed it."""


def localise(paths: list[Path], index: Index, hinted: Callable[[Component], bool]) -> list[Fault]:
    if not any(path.failures for path in paths):
        return []
    suspects = _suspects(paths, index, hinted)
    chosen: list[_Suspect] = []
    while best := _best(suspects, _fits(chosen)):
        chosen.append(best[0])
    for suspect in list(chosen):
        others = [other for other in chosen if other is not suspect]
        if _gain(suspect, _fits(others)) <= 0:
            chosen = others
    faults = []
    for position in range(len(chosen)):
        others = chosen[:position] + chosen[position + 1 :]
        if equals := _best(suspects, _fits(others)):
            chosen[position] = first = equals[0]
            explains = tuple(path for path in first.fit if path.failures)
            faults.append(Fault(first.component, first.loss, explains, tuple(rival.component for rival in equals[1:])))
    return faults


def _suspects(paths: list[Path], index: Index, hinted: Callable[[Component], bool]) -> list[_Suspect]:
    """A component is a suspect only if a path that must cross it failed when it was tested again."""
    crossings = {path: crossing(path.check, path.failures, index) for path in paths}
    accused = {part for path in paths if path.failures and path.retested for part in crossings[path].crosses}
    if _hosts_keep_apart(paths):
        accused = {part for part in accused if part.scope != OWN_ADDRESS}
    crossed: dict[Component, list[Path]] = defaultdict(list)
    touched: dict[Component, list[Path]] = defaultdict(list)
    for path, (crosses, may_cross) in crossings.items():
        for component in crosses & accused:
            crossed[component].append(path)
        for component in (may_cross - crosses) & accused if path.failures else ():
            touched[component].append(path)
    costs = {part: COST - HINT if hinted(part) else COST for part in sorted(accused)}
    candidates = (_suspect(part, crossed[part], touched[part], cost) for part, cost in costs.items())
    return [suspect for suspect in candidates if suspect]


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


def _fits(chosen: Iterable[_Suspect]) -> dict[Path, float]:
    fits: dict[Path, float] = {}
    for suspect in chosen:
        for path, fit in suspect.fit.items():
            fits[path] = max(fit, fits.get(path, -math.inf))
    return fits


def _gain(suspect: _Suspect, fits: dict[Path, float]) -> float:
    gains = (
        max(fit - fits[path], 0) if path in fits else fit - _likelihood(path, 0) for path, fit in suspect.fit.items()
    )
    return sum(gains) - suspect.cost


def _best(suspects: list[_Suspect], fits: dict[Path, float]) -> list[_Suspect]:
    """Those that gain most, led by the one that rests least on what paths only may cross. Empty if none gains."""
    gains = [_gain(suspect, fits) for suspect in suspects]
    most = max(gains, default=0)
    equals = [suspect for suspect, gain in zip(suspects, gains, strict=True) if gain > max(most - TIE, 0)]
    return sorted(equals, key=lambda suspect: -sum(path not in fits for path in suspect.certain))
