"""Puts every failing probe down to a faulty component, or to none.

Some faults make probes of every kind fail in no fixed pattern, and would pass for several others. So they come first,
and take the failures that fit them out of the graph: those known from Leases, addresses and hosts' facts, and then
those that measurements show. The search over the remaining routes finds the rest.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from netprobe.localise.address_conflicts import find_conflicts
from netprobe.localise.client_faults import pods_that_stand_out, unplaced, with_victims
from netprobe.localise.clues import Clue, find_clues
from netprobe.localise.edge_sites import closed_by_design
from netprobe.localise.search import COST, HINTED_COST, Fault, explained, find_faults, victims_of
from netprobe.model.index import Index
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import HOST_ROLES, Network, Role, Snapshot
from netprobe.routes.clients import is_failing
from netprobe.routes.components import OWN_ADDRESS, Component, Part
from netprobe.routes.graph import route_graph
from netprobe.routes.ingress.evidence import IngressEvidence
from netprobe.routes.measurements import link_measurements, starved_nodes, wrong_answers
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.probes import Probes
from netprobe.routes.segments import nodes_on

# The kernel makes room by dropping the entries of unanswered connections, so a full table hovers below its limit.
FULL_CONNTRACK = 0.99
# At 50% loss, this many fail in a row once in 4,000 times.
TOO_MANY_FOR_CHANCE = 12


class Localisation:
    def __init__(
        self, snapshot: Snapshot, index: Index, probes: Probes, of_clients: list[ProbeRoute], ingress: IngressEvidence
    ) -> None:
        self._index = index
        self.faults: list[Fault] = []
        self.routes = probes.admissible
        """The routes from nodes that were left for the search."""
        self.disturbed_nodes: set[str] = set()
        """The nodes with a fault that can fail any probe, or silence an agent."""

        self._take_stale_nodes(snapshot)
        self._take(Component(Part.EDGE_SITE), closed_by_design(self.routes, index))
        self._take_nodes_without_endpoint(ingress)
        self.conflicts = find_conflicts(index, self.routes, set(snapshot.changed))
        self._take_conflicts()
        full = [Fault(Component(Part.CONNTRACK, node), ()) for node in index.nodes if self._is_conntrack_full(node)]
        self._take_through_nodes(full, _went_unanswered)

        self.starved_nodes = starved_nodes(probes)
        self.measurements = {
            part: [route for route in routes if not route.ends & self.disturbed_nodes]
            for part, routes in link_measurements(probes, index, self.starved_nodes).items()
        }
        for part, routes in self.measurements.items():
            self._take_through_nodes(find_faults(route_graph(routes, index), lambda _: COST), SYMPTOMS[part])

        self.clues = find_clues(snapshot, index)
        # With no agents' probes to clear anything, the search would accuse components by guesswork.
        searchable = [] if index.inventory.confined_to else list(filter(self._may_be_searched, of_clients))
        answers = [*wrong_answers(probes, snapshot), *ingress.failures()]
        graph = route_graph([*self.routes, *searchable, *probes.from_edge, *answers], index)
        self.searched = list(map(with_victims, find_faults(graph, self._costs(searchable)))) if graph else []
        """The faults that the last search found."""
        accounted = set(explained(self.searched))
        self.unexplained = [route for route in self.routes if route.failures and route not in accounted]
        self.faults += self.searched
        self._add(Component(Part.UNKNOWN), [route for route in self.unexplained if route.always_fails])
        placed = set(victims_of(self.searched))
        self.faults += unplaced([route for route in of_clients if route not in placed], self.routes, index)

    def _may_be_searched(self, route: ProbeRoute) -> bool:
        """A client's route is left out if it is in doubt, or if a policy or one of the earlier faults may fail it."""
        if not route.failures:
            return True
        # With no backend for it, a Service proxy is right to fail the call.
        if route.check.role is Role.CLUSTER_IP and not self._index.backends_of(route.check):
            return False
        return is_failing(route) and not route.blocked_by and not nodes_on(route, self._index) & self.disturbed_nodes

    def _costs(self, of_clients: list[ProbeRoute]) -> Callable[[Component], float]:
        """How much evidence it takes to suppose each component faulty."""
        clues_on: dict[str, list[Clue]] = defaultdict(list)
        for clue in self.clues:
            clues_on[clue.node].append(clue)
        hosts_keep_apart, suspect_pods = _hosts_keep_apart(self.routes), pods_that_stand_out(of_clients, self.routes)

        def cost_of(component: Component) -> float:
            if hosts_keep_apart and component.scope == OWN_ADDRESS:
                return math.inf
            if component.part is Part.CLIENT and component.what not in suspect_pods:
                return math.inf
            if component.part is Part.HAIRPIN and (facts := self._index.facts(component.node, Network.HOST)):
                return HINTED_COST if facts.hairpin_off else COST
            return HINTED_COST if any(clue.points_at(component) for clue in clues_on[component.node]) else COST

        return cost_of

    def _take_stale_nodes(self, snapshot: Snapshot) -> None:
        faults = [
            Fault(Component(Part.LEASE, name), ())
            for name, node in self._index.nodes.items()
            if name in snapshot.quiet_nodes and node.looks_stale(self._index.inventory.taken) and not node.is_virtual
        ]
        self._take_through_nodes(faults, lambda _: True)

    def _take_nodes_without_endpoint(self, ingress: IngressEvidence) -> None:
        """Such a node drops only what comes from other hosts, which would pass for a fault of theirs."""
        for url, entry in ingress.entries.items():
            if node := ingress.index.unserved_node(entry):
                failing = [route for route in self.routes if route.failures and route.check.url == url]
                self._take(Component(Part.LOCAL_ENDPOINT, node, url), failing)

    def _take_conflicts(self) -> None:
        nodes = sorted({node for conflict in self.conflicts if not conflict.address for node in conflict.nodes})
        self._take_through_nodes([Fault(Component(Part.ADDRESS, node), ()) for node in nodes], lambda _: True)
        for address in sorted({conflict.address for conflict in self.conflicts} - {""}):
            services = {route.check.service for route in self.routes if route.check.probe.host == address}
            failing = [
                route
                for route in self.routes
                if route.failures and (route.check.probe.host == address or _is_to_cluster_ip_of(route, services))
            ]
            self._take(Component(Part.ADDRESS, what=address), failing)

    def _is_conntrack_full(self, node: str) -> bool:
        """A table that is only nearly full counts if connections through the node are being lost."""
        facts = self._index.facts(node, Network.HOST)
        if not facts or len(facts.conntrack) != 2:
            return False
        count, limit = facts.conntrack
        retested = (route for route in self.routes if route.retested and node in route.ends)
        return count >= limit * FULL_CONNTRACK or any(route.failures and route.passes for route in retested)

    def _take_through_nodes(self, faults: list[Fault], fits: Callable[[ProbeRoute], bool]) -> None:
        """Record the faults. Each also explains the failures that pass one of its nodes and fit it."""
        if not faults:
            return
        fault_on = {node: fault for fault in faults for node in nodes_of([fault])}
        taken: dict[Component, list[ProbeRoute]] = defaultdict(list)
        for route in self.routes:
            if route.failures and fits(route) and (nodes := nodes_on(route, self._index) & fault_on.keys()):
                taken[fault_on[min(nodes)].component].append(route)
        self.faults += [replace(fault, explains=(*fault.explains, *taken[fault.component])) for fault in faults]
        self.disturbed_nodes.update(fault_on)
        self._remove(route for routes in taken.values() for route in routes)

    def _take(self, component: Component, routes: list[ProbeRoute]) -> None:
        self._add(component, routes)
        self._remove(routes)

    def _add(self, component: Component, routes: list[ProbeRoute]) -> None:
        if routes:
            self.faults.append(Fault(component, tuple(routes)))

    def _remove(self, routes: Iterable[ProbeRoute]) -> None:
        if taken := set(routes):
            self.routes = [route for route in self.routes if route not in taken]


def nodes_of(faults: Iterable[Fault]) -> set[str]:
    """The nodes of faults that each lie on one node, or between a pair."""
    return {node for fault in faults for node in (fault.component.node, fault.component.what) if node}


def _is_to_cluster_ip_of(route: ProbeRoute, services: set[str]) -> bool:
    return route.check.role is Role.CLUSTER_IP and route.check.service in services


def _hosts_keep_apart(routes: list[ProbeRoute]) -> bool:
    """Unless most hosts reach another, a host that is shut out is how the cluster was built."""
    tried = [route for route in routes if route.check.role in HOST_ROLES and len(route.ends) == 2]
    reaching = {route.check.source.node for route in tried if route.passes}
    return len(reaching) * 2 <= len({route.check.source.node for route in tried})


def _went_unanswered(route: ProbeRoute) -> bool:
    return all(failure.outcome in (Outcome.TIMEOUT, Outcome.BLOCKED) for failure in route.failures)


def _stalled(route: ProbeRoute) -> bool:
    """The handshake's small packets passed, and then nothing came."""
    return all(failure.connected and failure.outcome is Outcome.TIMEOUT for failure in route.failures)


def _may_be_chance(route: ProbeRoute) -> bool:
    return _went_unanswered(route) and (bool(route.passes) or route.attempts < TOO_MANY_FOR_CHANCE)


# How a connection fails on a link that is bad by each measure.
SYMPTOMS: dict[Part, Callable[[ProbeRoute], bool]] = {
    Part.MTU: _stalled,
    Part.LOSS: _may_be_chance,
    Part.TCP_LOSS: _may_be_chance,
    Part.DELAY: lambda route: bool(route.passes),
}
