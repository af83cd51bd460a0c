"""What the policies predict for the known calls, held against whether they were seen to be enforced."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from netprobe.model import refs
from netprobe.model.flow import Flow, FlowEnd, Ruling, Stage
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency
from netprobe.model.snapshot import ApiCall, Network, Role
from netprobe.platforms import registry
from netprobe.policy.agents import AgentJudge
from netprobe.policy.flows import Judged, judge_dependencies, judge_dependency
from netprobe.policy.judge import Judgement
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.probes import Probes

ONCE_IS_NO_PROOF = 2


@dataclass
class Enforcement:
    """What became of the probes that one policy denies."""

    stage: Stage
    ruling: Ruling
    passed: list[ProbeRoute] = field(default_factory=list)
    stopped: list[ProbeRoute] = field(default_factory=list)

    @property
    def leaks(self) -> bool:
        return sum(route.passes for route in self.passed) >= ONCE_IS_NO_PROOF


class Policies:
    def __init__(self, index: Index, agents: AgentJudge, probes: Probes, api_calls: Iterable[ApiCall]) -> None:
        self._index, self._probes = index, probes
        self._api_server_reached = {(call.service, call.port) for call in api_calls if not call.failures}
        self.agents = agents
        self.exist = agents.judge.has_rules
        self.judged = {judged.dependency: judged for judged in judge_dependencies(index, agents.judge)}
        """Of the inventory's dependencies, and of their clients' calls to DNS."""

    def on(self, dependency: Dependency) -> Judged | None:
        return self.judged.get(dependency) or judge_dependency(self._index, self.agents.judge, dependency)

    def denies(self, dependency: Dependency, flow: Flow, judgement: Judgement, stage: Stage) -> bool:
        """Whether a stage denies the flow, and nothing that was observed contradicts that."""
        ruling = judgement.rulings[stage]
        if not ruling.denies or self._client_got_through(dependency, flow, stage):
            return False
        if not self.is_void(stage, ruling):
            return True
        # An identity that netprobe's agents lack may be treated otherwise than they are.
        pods = self._index.pods_of.get(dependency.client, ())
        is_failing = any(pod.trouble and pod.trouble.logs_network_error and not pod.ending for pod in pods)
        return is_failing and (stage is Stage.MESH or ruling.by[0] not in self.enforcement)

    def is_void(self, stage: Stage, ruling: Ruling) -> bool:
        """Whether the policy was seen to have no effect. If it wasn't tried, the others of its kind speak for it."""
        policy = ruling.by[0]
        if policy in self.enforcement:
            tried = [self.enforcement[policy]]
        elif stage is Stage.MESH:
            tried = []
        else:
            tried = [seen for ref, seen in self.enforcement.items() if refs.kind(ref) == refs.kind(policy)]
        return any(seen.leaks for seen in tried) and not any(seen.stopped for seen in tried)

    @cached_property
    def enforcement(self) -> dict[str, Enforcement]:
        """By the chief deciding object of each denial that a probe met."""
        found: dict[str, Enforcement] = {}
        for route, client in self._probes_of_policies() if self.exist else ():
            for judgement in self.agents.of(route.check, client):
                for stage, ruling in judgement.rulings.items():
                    got_through = self._got_through(route, stage, client) if ruling.denies else None
                    if got_through is not None:
                        seen = found.setdefault(ruling.by[0], Enforcement(stage, ruling))
                        (seen.passed if got_through else seen.stopped).append(route)
        return found

    def _probes_of_policies(self) -> list[tuple[ProbeRoute, FlowEnd | None]]:
        """The probes that can show whether a policy is enforced, each with its sender if that is no agent."""
        found: list[tuple[ProbeRoute, FlowEnd | None]] = []
        for route in (*self._probes.admissible, *self._probes.blocked):
            check = route.check
            is_between_pods = check.source.network is Network.POD and check.role in (Role.ENDPOINT, Role.POD_AGENT)
            # Traffic within one node may never meet the rules that guard it against all the others.
            crosses_nodes = check.source.node != check.node or len(self._index.nodes) == 1
            if is_between_pods and crosses_nodes and not self._probes.has_changed(check):
                found += [(route, None)] if self.agents.may_deny(check) else []
        if pod := self._probes.attached_pod:
            found += [(route, FlowEnd.of(pod)) for route in self._probes.attached if route.check.role is Role.ENDPOINT]
        return found

    def _got_through(self, route: ProbeRoute, stage: Stage, client: FlowEnd | None) -> bool | None:
        """None if the probe doesn't say. Behind a network policy that stopped it, nothing is learned of the mesh."""
        if stage is Stage.MESH:
            if route.was_refused_by_mesh:
                return False
            return True if route.reached_application and not self._may_be_first(route) else None
        # A meshed client's own proxy accepts any connection.
        if client and client.proxy:
            return route.reached_application or None
        return any(result.connected for result in route.results)

    def _may_be_first(self, route: ProbeRoute) -> bool:
        """Whether the probe may have passed before the proxy had fetched the policy of its port."""
        pod = self._index.pods.get(route.check.pod)
        if not pod or not pod.proxy or route.check.probe.port in pod.ports.values():
            return False
        return registry.mesh(pod.proxy.mesh).fetches_policy_late

    def _client_got_through(self, dependency: Dependency, flow: Flow, stage: Stage) -> bool:
        """Whether the client itself, a node, the API server or a pod that was attached to, got past the stage."""
        if dependency.client == refs.API_SERVICE:
            return (dependency.server, dependency.port) in self._api_server_reached and stage is not Stage.MESH
        if refs.kind(dependency.client) == "node":
            ways = ((refs.short(dependency.client), address, flow.port) for address in flow.server.addresses)
            own = [route for way in ways for route in self._passed_from_hosts.get(way, ())]
            return any(route.reached_application or stage is not Stage.MESH for route in own)
        own = [route for route in self._probes.attached if flow.server.pod and route.check.pod == flow.server.pod.ref]
        # A route of the mesh may let the probe's request in and keep the client's out.
        as_probed = (judgement for route in own for judgement in self.agents.of(route.check, flow.client))
        return any(route.reached_application for route in own) and all(each.ruling.denies for each in as_probed)

    @cached_property
    def _passed_from_hosts(self) -> dict[tuple[str, str, int], list[ProbeRoute]]:
        """By node, and the address and port that answered."""
        found = defaultdict(list)
        for route in self._probes.admissible:
            if route.check.source.network is Network.HOST and route.passes:
                address = route.results[0].address or route.check.probe.host
                found[route.check.source.node, address, route.check.probe.port].append(route)
        return found
