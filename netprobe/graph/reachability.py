"""Builds the graph. Its vertices are references, and each edge has a `kind`:

- `probe`, from a node or an edge host to what its agent probed, with the `observation` and its `tally`;
- `depends`, from a workload, or the API server's Service, to what it calls;
- `backs`, from a pod to its Service; `owns`, from a workload to its pod; `hosts`, from a node to its pod.
"""

from __future__ import annotations

import networkx as nx

from netprobe.graph.readings import tally
from netprobe.model import refs
from netprobe.model.snapshot import Check, Network, Snapshot


def reachability(snapshot: Snapshot) -> nx.MultiDiGraph[str]:
    inventory, graph = snapshot.inventory, probed(snapshot)
    for pod in inventory.pods:
        graph.add_edge(pod.workload, pod.ref, kind="owns")
        if pod.node:
            graph.add_edge(refs.node(pod.node), pod.ref, kind="hosts")
    for service in inventory.services:
        for backend in sorted({endpoint.pod for port in service.ports for endpoint in port.endpoints} - {""}):
            graph.add_edge(backend, service.ref, kind="backs")
    for client, server in dict.fromkeys((edge.client, edge.server) for edge in inventory.dependencies):
        graph.add_edge(client, server, kind="depends")
    return graph


def probed(snapshot: Snapshot) -> nx.MultiDiGraph[str]:
    """With the `probe` edges alone. On a large cluster the others are most of the graph."""
    inventory, changed = snapshot.inventory, set(snapshot.changed)
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from(refs.node(node.name) for node in inventory.nodes)
    graph.add_nodes_from(agent.vantage.ref for agent in snapshot.agents if agent.vantage.network is Network.EDGE)
    graph.add_nodes_from(service.ref for service in inventory.services)
    graph.add_nodes_from(map(refs.url, snapshot.targets))
    for observation in snapshot.observations:
        check, counted = observation.check, tally(observation)
        source = check.source.ref
        if counted.attempts and not (
            counted.failures and changed & {source, refs.node(check.node), destination(check)}
        ):
            graph.add_edge(source, destination(check), kind="probe", observation=observation, tally=counted)
    return graph


def destination(check: Check) -> str:
    return check.pod or check.service or (refs.url(check.url) if check.url else refs.node(check.node))
