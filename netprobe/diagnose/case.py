"""All that is known about one snapshot, for each cause's detector to draw on."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from netprobe.diagnose.commands import Commands
from netprobe.diagnose.wording import listed
from netprobe.localise.faults import Localisation
from netprobe.localise.search import Fault
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Pod
from netprobe.model.labels import exact_labels
from netprobe.model.snapshot import Check, Network, Role, Snapshot
from netprobe.policy.agents import AgentJudge
from netprobe.routes.clients import Clients
from netprobe.routes.components import Part
from netprobe.routes.enforcement import Policies
from netprobe.routes.idle_dns import with_idle_dns_set_aside
from netprobe.routes.ingress.evidence import IngressEvidence
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.probes import Probes

EVERYWHERE = "every-node"


@dataclass(frozen=True)
class Place:
    """A set of nodes, as a finding names it."""

    key: str
    where: tuple[str, ...]
    text: str


class Case:
    def __init__(
        self, snapshot: Snapshot, may_fail: Callable[[Check], bool] = lambda _: False, *, unknown_allows: bool = False
    ) -> None:
        """`may_fail` tells the checks whose failure the user intends, and that so accuse nothing."""
        snapshot = with_idle_dns_set_aside(snapshot)
        self.snapshot, self._may_fail = snapshot, may_fail
        self.index = Index(snapshot.inventory, snapshot.agents)
        self.commands = Commands(snapshot)
        agents = AgentJudge(self.index, snapshot.agent_namespace or refs.AGENT_NAMESPACE)
        self.probes = Probes(snapshot, self.index, agents, may_fail, unknown_allows)
        self.policies = Policies(self.index, agents, self.probes, snapshot.api_calls)
        self.clients_own = Clients(snapshot, self.index)
        self.clients_own.mark_blocked(self.policies, unknown_allows)
        self.ingress = IngressEvidence(snapshot, self.index, self.probes)
        self.localised = Localisation(snapshot, self.index, self.probes, self.clients_own.routes, self.ingress)
        self.routes = self.localised.routes
        """The probes from nodes, but for those whose failure is excused or lies with a fault that fails everything."""

    def if_unknown_policies_allow(self) -> "Case":
        inventory = self.snapshot.inventory
        evaluated = replace(inventory, rules=replace(inventory.rules, unevaluated=()))
        return Case(replace(self.snapshot, inventory=evaluated), self._may_fail, unknown_allows=True)

    def faults_of(self, *parts: Part) -> list[Fault]:
        return [fault for fault in self.localised.faults if fault.component.part in parts]

    def passing(self, *roles: Role, network: Network | None = None, touching: Collection[str] = ()) -> list[ProbeRoute]:
        """The routes that never failed. With `touching`, only those from or to one of these nodes."""
        return [
            route
            for route in self.routes
            if not route.failures
            and route.check.role in roles
            and network in (None, route.check.source.network)
            and (not touching or route.check.source.node in touching or route.check.node in touching)
        ]

    def place(self, nodes: Iterable[str], by_label: bool = True) -> Place:
        """Name the nodes, by a label if they are exactly those that have it. Two suspects share one only by chance."""
        names = sorted(set(nodes))
        with_agents = {vantage.node for vantage in self.index.agents}
        surveyed = with_agents.union(names) if with_agents else set(self.index.nodes)
        noun = "node" if len(surveyed) >= len(self.index.nodes) else "surveyed node"
        among = (node for node in self.index.nodes.values() if node.name in surveyed)
        labels = exact_labels(names, among) if by_label else []
        where = tuple(map(refs.node, names))
        if labels and len(names) > 1:
            label = f"label/{labels[0]}"
            return Place(label, (label, *where), f"{listed(names)} (every {noun} with {labels[0]})")
        if labels:
            return Place(where[0], (f"label/{labels[0]}", *where), f"{names[0]} (the only {noun} with {labels[0]})")
        if len(names) == len(surveyed) > 1:
            return Place(EVERYWHERE, where, f"all {len(names)} {noun}s")
        return Place(",".join(where), where, listed(names))

    def clients(self, service: str, ports: Collection[int] = ()) -> list[Dependency]:
        """Who is known to call the Service. With `ports`, who is known to call one of those."""
        known = self.index.services.get(service)
        is_whole = not ports or not known or all(port.port in ports for port in known.ports if not port.skip)
        return [call for call in self.index.clients_of.get(service, ()) if is_whole or call.port in ports]

    def live_pods(self, workload: str) -> list[Pod]:
        return [pod for pod in self.index.pods_of.get(workload, ()) if not pod.ending]

    def troubled_pods(self, pod_by_node: dict[str, str], nodes: Iterable[str]) -> dict[str, str]:
        """What is wrong with the CNI's or the Service proxy's own pods on these nodes, by pod."""
        pods = (self.index.pods.get(pod_by_node.get(node, "")) for node in sorted(nodes))
        return {
            pod.ref: f"{pod.name} on {pod.node} is not well: {pod.trouble.diagnostic}"
            for pod in pods
            if pod and pod.trouble
        }
