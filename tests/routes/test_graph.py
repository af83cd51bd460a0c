"""Faults are localised on the graph of routes, and findings keep the probes behind them."""

import pytest

from netprobe.diagnose.case import Case
from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.localise.search import COST, explained, find_faults, victims_of
from netprobe.routes.components import Part
from netprobe.routes.graph import route_graph
from netprobe.routes.segments import Segment
from tests.reports.samples import NAMES, analysed


def graph_of(name):
    case = Case(analysed(name).snapshot)
    return route_graph(case.routes, case.index)


def parts_at_fault(graph):
    return {fault.component.part for fault in find_faults(graph, lambda _: COST)}


def test_routes_share_the_segments_that_they_cross():
    graph = graph_of("tunnel-filtered")
    assert max(graph.in_degree(vertex) for vertex in graph if isinstance(vertex, Segment)) > 3


def test_the_localiser_knows_only_what_the_graph_says():
    graph = graph_of("pool-loses-api-cluster-ip")
    assert parts_at_fault(graph) == {Part.SERVICE_PROXY}
    graph.remove_nodes_from([vertex for vertex in graph if getattr(vertex, "part", None) is Part.SERVICE_PROXY])
    assert Part.SERVICE_PROXY not in parts_at_fault(graph)


def test_a_healthy_cluster_accuses_nothing():
    assert len(graph_of("healthy")) == 0


@pytest.mark.parametrize("name", NAMES)
def test_every_localised_fault_has_a_finding_that_keeps_its_probes(name):
    diagnosis = Diagnosis(Case(analysed(name).snapshot))
    faults = diagnosis.case.localised.faults
    localised = {route.check for route in (*explained(faults), *victims_of(faults))}
    assert diagnosis.blame.probes.keys() <= localised

    # Healthy clusters close these, and a measurement's cause has rules of its own for when it counts.
    to_name = [fault for fault in faults if fault.component.part not in (Part.CLOSED_PORT, Part.EDGE_SITE)]
    connections = {route.check for route in explained(to_name) if not route.tests}
    # A mesh's gateway refuses on the ports that no route uses.
    gateways = {pod.workload for pod in diagnosis.case.index.pods.values() if pod.proxy and pod.proxy.is_gateway}
    unnamed = connections - diagnosis.blame.probes.keys()
    assert {check.service.replace("service/", "workload/") for check in unnamed} <= gateways
