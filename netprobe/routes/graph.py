"""The graph of routes, on which faults are localised.

    probe's route ──> segment ──> component

Routes that cross the same stretch of the cluster share its vertex. Each edge to a component says whether that is
`required`. A component that no failure accuses can't be at fault, so it is left out, which keeps the graph small.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import networkx as nx

from netprobe.model.index import Index
from netprobe.model.snapshot import BACKENDS_COMPARED, Role
from netprobe.routes.components import Component, Part
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.segments import Focus, Segment, segments_of

Vertex = ProbeRoute | Segment | Component


def route_graph(routes: list[ProbeRoute], index: Index) -> nx.DiGraph[Vertex]:
    graph: nx.DiGraph[Vertex] = nx.DiGraph()
    failing = [route for route in routes if route.failures and route.retested]
    if not failing:
        return graph
    undersampled = _with_untried_backends(routes, index)

    def segments(route: ProbeRoute, focus: Focus) -> Iterator[Segment]:
        for segment in segments_of(route, index, focus):
            # Such a ClusterIP may fail by an endpoint that wasn't tried, so it doesn't accuse the Service proxy.
            if route not in undersampled or not any(needed.part is Part.SERVICE_PROXY for needed in segment.required):
                yield segment
            elif not route.passes:
                yield segment.as_optional()

    accused: set[Component] = set()
    for route in failing:
        accused.update(*(segment.required for segment in segments(route, Focus(backend_nodes=()))))
    focus = Focus(
        nodes={component.node for component in accused},
        backend_nodes={node for route in failing if route.check.role is not Role.CLUSTER_IP for node in route.ends},
    )
    for route in routes:
        for required, optional in segments(route, focus):
            # A success says nothing of what the probe could have done without.
            segment = Segment(required & accused, optional & accused if route.failures else frozenset())
            if not segment.required and not segment.optional:
                continue
            if segment not in graph:
                graph.add_edges_from(((segment, component) for component in segment.optional), required=False)
                graph.add_edges_from(((segment, component) for component in segment.required), required=True)
            graph.add_edge(route, segment)
    return graph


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
