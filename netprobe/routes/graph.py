"""The graph of routes, on which faults are localised.

    probe's route ──> segment ──> component

Routes that cross the same stretch of the cluster share its vertex. Each edge to a component says whether that is
`required`. A component that no failure accuses, or that successes clear, can't be at fault. It is left out, which keeps
the graph small.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import networkx as nx

from netprobe.model.index import Index
from netprobe.model.snapshot import BACKENDS_COMPARED, Role
from netprobe.routes.client_segments import client_segments
from netprobe.routes.components import Component, Part
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.segments import Focus, Segment, segments_of

Vertex = ProbeRoute | Segment | Component

# The least share of probes that a lossy component drops.
MIN_LOSS = 0.05


def route_graph(routes: list[ProbeRoute], index: Index) -> nx.DiGraph[Vertex]:
    graph: nx.DiGraph[Vertex] = nx.DiGraph()
    failing = [route for route in routes if route.failures]
    if not any(route.retested for route in failing):
        return graph
    undersampled = _with_untried_backends(routes, index)

    def segments(route: ProbeRoute, focus: Focus) -> Iterator[Segment]:
        for segment in (client_segments if route.check.client else segments_of)(route, index, focus):
            # Such a ClusterIP may fail by an endpoint that wasn't tried, so it doesn't accuse the Service proxy.
            if route not in undersampled or not any(needed.part is Part.SERVICE_PROXY for needed in segment.required):
                yield segment
            elif not route.passes:
                yield segment.as_optional()

    accused = _Accused((route, segment) for route in failing for segment in segments(route, Focus(has_backends=False)))
    direct = (route for route in failing if route.retested and route.check.role is not Role.CLUSTER_IP)
    backend_nodes = {node for route in direct for node in route.ends}
    # The focus narrows as successes clear components, since `accused` updates that counter in place.
    focus = Focus(places=accused.places, backend_nodes=backend_nodes)

    # A success says nothing of what the probe could have done without, so only what it required counts.
    successes: list[tuple[ProbeRoute, Segment]] = []
    for route in routes:
        for segment in () if route.failures else segments(route, focus):
            accused.count_success(segment.required, route.attempts)
            if still_accused := accused.among(segment.required):
                successes.append((route, Segment(still_accused)))
    # No Service proxy lies beyond a ClusterIP, so its backends matter only while something else is accused.
    focus = focus._replace(has_backends=any(part is not Part.SERVICE_PROXY for part, _ in accused.places))
    failures = ((route, segment) for route in failing for segment in segments(route, focus))
    for route, (required, optional) in chain(failures, successes):
        _add_segment(graph, route, Segment(accused.among(required), accused.among(optional)))
    return graph


def _add_segment(graph: nx.DiGraph[Vertex], route: ProbeRoute, segment: Segment) -> None:
    if not segment.required and not segment.optional:
        return
    if segment not in graph:
        graph.add_edges_from(((segment, component) for component in segment.optional), required=False)
        graph.add_edges_from(((segment, component) for component in segment.required), required=True)
    graph.add_edge(route, segment)


class _Accused:
    """The components that a retested failure accuses, and that successes haven't cleared yet."""

    def __init__(self, failures: Iterable[tuple[ProbeRoute, Segment]]) -> None:
        accusers: dict[Component, list[ProbeRoute]] = defaultdict(list)
        for route, segment in failures:
            for component in segment.required:
                accusers[component].append(route)
        self._tolerated: dict[Component, float] = {}
        """How many more successes each can have, and still be at fault."""
        for component, routes in accusers.items():
            tolerated = _successes_tolerated(routes) - sum(route.passes for route in routes)
            if tolerated >= 0 and any(route.retested for route in routes):
                self._tolerated[component] = tolerated
        self.places = Counter((component.part, component.node) for component in self._tolerated)

    def among(self, components: frozenset[Component]) -> frozenset[Component]:
        return frozenset(filter(self._tolerated.__contains__, components))

    def count_success(self, required: frozenset[Component], attempts: int) -> None:
        for component in self.among(required):
            self._tolerated[component] -= attempts
            if self._tolerated[component] < 0:
                del self._tolerated[component]
                place = component.part, component.node
                self.places[place] -= 1
                if not self.places[place]:
                    del self.places[place]


def _successes_tolerated(accusers: list[ProbeRoute]) -> float:
    """How many probes may get through a component that is at fault for these routes' failures."""
    if accusers[0].tests:
        # A measurement can miss a fault by chance.
        return math.inf
    # Some routes dead and others whole is no loss. It is a smaller part that is dead.
    if sum(bool(route.passes) for route in accusers) * 2 < len(accusers):
        return 0
    failures = sum(len(route.failures) for route in accusers)
    return failures / MIN_LOSS - failures


def _with_untried_backends(routes: list[ProbeRoute], index: Index) -> set[ProbeRoute]:
    """The failing ClusterIPs of which only some endpoints were tried, unless every ClusterIP fails for that agent."""
    to_cluster_ips = [route for route in routes if route.check.role is Role.CLUSTER_IP]
    working = {route.check.source for route in to_cluster_ips if route.passes}
    to_endpoints = (route.check for route in routes if route.check.role is Role.ENDPOINT)
    tried = Counter((check.source, check.service, check.service_port) for check in to_endpoints)
    found = set()
    for route in to_cluster_ips:
        check = route.check
        if route.failures and check.source in working:
            backends = index.backends_of(check)
            if 0 < tried[check.source, check.service, check.service_port] < min(len(backends), BACKENDS_COMPARED):
                found.add(route)
    return found
