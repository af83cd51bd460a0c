"""Finds the fewest faulty components that make the successes and failures in a graph of routes most likely.

The search is greedy, after Flock (arXiv 2305.03348): keep adding the component that raises the log-likelihood most,
until none gains more than it costs to suppose. Then drop any that the others have made needless, and for each that
stays, note the components that would do as well in its place.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import networkx as nx

from netprobe.routes.components import Component
from netprobe.routes.graph import Vertex
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.segments import Segment

# The share of probes that fail on a healthy route, and pass on a dead one.
NOISE = 0.01
# One in 100,000 components is taken to be faulty. So three failures in a row make a fault, and two don't.
COST = math.log(1e5)
# Something that a host says of itself makes its component likelier, though not so likely as to need no failures.
HINTED_COST = COST - math.log(100)
# A partial fault has a rate to choose as well, so it fits more and has to earn more.
LOSSY_COST = math.log(50)
# A measurement has been repeated already, so one is enough. A whole node costs more, and so needs two bad pairs.
MEASURED_COST, MEASURED_NODE_COST = 1, 2
# The share of a node's pairs that must measure badly for the fault to be the node's.
MOST_PAIRS = 0.6
TIE = 0.5


@dataclass(frozen=True, eq=False)
class Fault:
    component: Component
    explains: tuple[ProbeRoute, ...]
    loss: float | None = None
    """The share of probes that it fails, or None if it fails them all."""
    rivals: tuple[Component, ...] = ()
    """The components that the evidence can't tell from it."""
    victims: tuple[ProbeRoute, ...] = ()
    """The clients' own connections that it fails."""


@dataclass(frozen=True, eq=False)
class _Suspect:
    component: Component
    cost: float
    fit: dict[ProbeRoute, float]
    """The log-likelihood of each route that it bears on, if it is faulty."""
    accusers: list[ProbeRoute]
    """The failing routes that require it."""
    loss: float | None = None


def explained(faults: Iterable[Fault]) -> list[ProbeRoute]:
    return list(dict.fromkeys(route for fault in faults for route in fault.explains))


def victims_of(faults: Iterable[Fault]) -> list[ProbeRoute]:
    return list(dict.fromkeys(route for fault in faults for route in fault.victims))


def find_faults(graph: nx.DiGraph[Vertex], cost_of: Callable[[Component], float]) -> list[Fault]:
    components = sorted(vertex for vertex in graph if isinstance(vertex, Component))
    tallies = {vertex: _tally(graph, vertex) for vertex in graph if isinstance(vertex, Segment)}
    suspects = (_suspect(graph, tallies, component, cost_of(component)) for component in components)
    search = _Search([suspect for suspect in suspects if suspect])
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

    order = {vertex: position for position, vertex in enumerate(graph)}
    faults = []
    for suspect in chosen:
        search.withdraw(suspect)
        equals = search.best()
        first, *rivals = equals or [suspect]
        search.suppose(first)
        if equals:
            failing = sorted((route for route in first.fit if route.failures), key=order.__getitem__)
            faults.append(
                Fault(first.component, tuple(failing), first.loss, tuple(rival.component for rival in rivals))
            )
    return faults


def _tally(graph: nx.DiGraph[Vertex], segment: Segment) -> tuple[list[ProbeRoute], int]:
    """The failing routes through a segment, and the attempts of all that cross it. Thousands may share one."""
    routes = _routes_through(graph, [segment])
    return [route for route in routes if route.failures], sum(route.attempts for route in routes)


def _routes_through(graph: nx.DiGraph[Vertex], segments: Iterable[Vertex]) -> list[ProbeRoute]:
    return cast(list[ProbeRoute], [route for segment in segments for route in graph.predecessors(segment)])


def _suspect(
    graph: nx.DiGraph[Vertex], tallies: Mapping[Any, tuple[list[ProbeRoute], int]], component: Component, cost: float
) -> _Suspect | None:
    """How well a fault of the component would fit the routes that lead to it. None if too few measure badly."""
    requiring = [segment for segment, edge in graph.pred[component].items() if edge["required"]]
    accusers = [route for segment in requiring for route in tallies[segment][0]]
    if accusers[0].tests:
        return _measured_suspect(component, _routes_through(graph, requiring), accusers)

    share = sum(len(route.failures) for route in accusers) / sum(tallies[segment][1] for segment in requiring)
    # Which way the other routes went is unknown, so any share of failures fits them.
    failing = (route for segment in graph.predecessors(component) for route in tallies[segment][0])
    fit = {route: _likelihood(route, len(route.failures) / route.attempts) for route in failing}
    fit |= {route: _likelihood(route, share) for route in _routes_through(graph, requiring)}
    if share == 1:
        return _Suspect(component, cost, fit, accusers)
    return _Suspect(component, cost + LOSSY_COST, fit, accusers, loss=share)


def _measured_suspect(component: Component, routes: list[ProbeRoute], accusers: list[ProbeRoute]) -> _Suspect | None:
    """A measurement can miss a fault by chance, so a few good pairs don't clear a node."""
    if len({route.ends for route in accusers}) < MOST_PAIRS * len({route.ends for route in routes}):
        return None
    cost = MEASURED_COST if component.what else MEASURED_NODE_COST
    return _Suspect(component, cost, {route: _likelihood(route, 1) for route in accusers}, accusers)


def _likelihood(route: ProbeRoute, loss: float) -> float:
    loss = min(max(loss, NOISE), 1 - NOISE)
    return len(route.failures) * math.log(loss) + route.passes * math.log(1 - loss)


class _Search:
    """Keeps what each suspect would gain if it were supposed faulty beside those that are."""

    def __init__(self, suspects: list[_Suspect]) -> None:
        self._suspects_of: dict[ProbeRoute, list[_Suspect]] = defaultdict(list)
        self._supposed_fits: dict[ProbeRoute, list[float]] = defaultdict(list)
        self.gains = {suspect: -suspect.cost for suspect in suspects}
        for suspect in suspects:
            for route in suspect.fit:
                self._suspects_of[route].append(suspect)
        for route in self._suspects_of:
            self._count(route, 1)

    def suppose(self, suspect: _Suspect) -> None:
        self._change(suspect, list.append)

    def withdraw(self, suspect: _Suspect) -> None:
        self._change(suspect, list.remove)

    def best(self) -> list[_Suspect]:
        """The suspects that gain most, led by the one that most unexplained failures require. Empty if none gains."""
        enough = max(max(self.gains.values(), default=0) - TIE, 0)
        equals = [suspect for suspect, gain in self.gains.items() if gain > enough]
        return sorted(equals, key=lambda suspect: -sum(not self._supposed_fits[route] for route in suspect.accusers))

    def _change(self, suspect: _Suspect, edit: Callable[[list[float], float], None]) -> None:
        for route, fit in suspect.fit.items():
            self._count(route, -1)
            edit(self._supposed_fits[route], fit)
            self._count(route, 1)

    def _count(self, route: ProbeRoute, sign: int) -> None:
        fits = self._supposed_fits[route]
        present = max(fits) if fits else _likelihood(route, 0)
        for suspect in self._suspects_of[route]:
            gain = suspect.fit[route] - present
            if gain > 0 or not fits:
                self.gains[suspect] += sign * gain
