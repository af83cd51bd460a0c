"""All of a snapshot's probes as routes, each judged once for whoever asks."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import Check, Network, Role, Snapshot, Vantage
from netprobe.policy.agents import AgentJudge
from netprobe.routes.excuses import mark_blocked, mark_excused
from netprobe.routes.new_pods import nodes_shut_to_new_pods
from netprobe.routes.probe_route import Excuse, ProbeRoute, destination, tally

Aim = tuple[str, str]
"""What a probe is for: a Service and its port, or else a URL's or a node's reference and ""."""
NODE_RESOLVER: Aim = ("resolver", "")
CLUSTER_DNS: Aim = ("dns", "")


class Probes:
    def __init__(
        self,
        snapshot: Snapshot,
        index: Index,
        agents: AgentJudge,
        may_fail: Callable[[Check], bool],
        unknown_allows: bool,
    ) -> None:
        self._changed = set(snapshot.changed)
        self.all = sorted(map(tally, snapshot.observations), key=lambda route: route.check.source.node)
        self.from_nodes: list[ProbeRoute] = []
        """Those that tell whether a connection from one of the cluster's nodes gets through."""
        self.from_edge: list[ProbeRoute] = []
        for route in self.all:
            check = route.check
            if route.failures and self._changed & {check.source.ref, refs.node(check.node), destination(check)}:
                route.excuse = Excuse.CHANGED
            elif route.attempts:
                (self.from_edge if check.source.network is Network.EDGE else self.from_nodes).append(route)
        if agents.judge.has_rules or any(pod.own_firewall for pod in index.pods.values()):
            mark_blocked(self.from_nodes, index, agents, unknown_allows)
        mark_excused(self.from_nodes, index)
        counted = (route for route in self.from_nodes if not route.blocked_by and not route.excuse)
        self.shut_to_new_pods = {} if snapshot.installed else nodes_shut_to_new_pods(counted, index)
        for route in (route for shut in self.shut_to_new_pods.values() for route in shut.routes):
            route.excuse = Excuse.NEW_POD
        for route in self.from_nodes:
            if route.failures and may_fail(route.check):
                route.excuse = Excuse.INTENDED
        self.blocked = [route for route in self.from_nodes if route.blocked_by]
        self.admissible = [route for route in self.from_nodes if not route.blocked_by and not route.excuse]
        """Those whose failures count against the components that they depend on."""

        attachment = snapshot.attachment
        self.attached_pod = index.pods.get(attachment.pod) if attachment else None
        self.attached = list(map(tally, attachment.observations)) if attachment else []
        """Those sent from inside `attached_pod`."""

    def of_role(self, role: Role) -> list[ProbeRoute]:
        """The routes of one role whose ends didn't change during the survey."""
        return [route for route in self._by_role[role] if not (self._changed and self.has_changed(route.check))]

    def has_changed(self, check: Check) -> bool:
        return not self._changed.isdisjoint((check.source.ref, refs.node(check.node), check.service, check.pod))

    def between(self, vantages: Iterable[Vantage], aim: Aim) -> list[ProbeRoute]:
        by_vantage = self._by_aim.get(aim)
        return [route for vantage in vantages for route in by_vantage.get(vantage, ())] if by_vantage else []

    def to(self, aim: Aim) -> list[ProbeRoute]:
        return [route for routes in self._by_aim.get(aim, {}).values() for route in routes]

    @cached_property
    def _by_role(self) -> dict[Role, list[ProbeRoute]]:
        by_role = defaultdict(list)
        for route in self.all:
            by_role[route.check.role].append(route)
        return by_role

    @cached_property
    def _by_aim(self) -> dict[Aim, dict[Vantage, list[ProbeRoute]]]:
        by_aim: dict[Aim, dict[Vantage, list[ProbeRoute]]] = defaultdict(dict)
        for route in self.all:
            check = route.check
            by_aim[aim_of(check)].setdefault(check.source, []).append(route)
            if check.role is Role.CLUSTER_IP and check.probe.protocol is Protocol.DNS:
                by_aim[CLUSTER_DNS].setdefault(check.source, []).append(route)
        return by_aim


def aim_of(check: Check) -> Aim:
    if check.role in (Role.CLUSTER_IP, Role.ENDPOINT):
        return check.service, check.service_port
    if check.role in (Role.POD_AGENT, Role.ECHO):
        return refs.node(check.node), ""
    if check.role is Role.RESOLVER:
        return NODE_RESOLVER
    return (refs.url(check.url) if check.role is Role.TARGET else ""), ""
