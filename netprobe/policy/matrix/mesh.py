"""Judges each known port of each meshed workload, for each client that the network policies let get that far."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from netprobe.model.flow import Answer, Flow, FlowEnd, Ruling, Stage
from netprobe.model.index import Index
from netprobe.model.interception import server_proxy
from netprobe.model.inventory import Pod, Service
from netprobe.model.network_policy import Direction, Layer
from netprobe.platforms.base import ClientName
from netprobe.policy.flows import app_protocol_of
from netprobe.policy.judge import Judge, Judgement
from netprobe.policy.matrix.pairs import Pairs
from netprobe.policy.matrix.port_sets import has, position_of
from netprobe.policy.matrix.roster import Group, Roster, first_of, split


class MeshReach(NamedTuple):
    clients: Group
    """Zero stands for any outside address."""
    port: int
    ruling: Ruling
    """As it is worded for the first of the clients, whose identity it may name."""
    stage: Stage


class KnownPorts:
    """The ports of meshed pods that the pod, a Service or the mesh's policies name."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    def flows_to(self, pod: Pod) -> list[Flow]:
        if not pod.proxy:
            return []
        server = FlowEnd(pod)
        declared = (number for name, number in pod.ports.items() if name not in pod.protocols and number)
        numbers = {*declared, *self._judge.engine_of(pod.proxy).ports_in_policies(pod)}
        flows = {number: Flow(FlowEnd(), server, number) for number in numbers}
        for service in self._services_of.get(id(pod), ()):
            for port in service.ports:
                if port.protocol == "TCP" and (number := port.number_on(pod)):
                    flows[number] = Flow(
                        FlowEnd(), server, number, app_protocol=app_protocol_of(port), waypoint=service.waypoint
                    )
        return [flow for _, flow in sorted(flows.items())]

    @cached_property
    def _services_of(self) -> dict[int, list[Service]]:
        index, found = Index(self._judge.inventory), defaultdict(list)
        for service in index.inventory.services:
            for pod in index.selected(service):
                found[id(pod)].append(service)
        return found


class MeshMatrix:
    """A workload's first pod speaks for it here."""

    def __init__(self, judge: Judge, roster: Roster, pairs: Pairs) -> None:
        self._judge, self._roster, self._pairs, self._ports = judge, roster, pairs, KnownPorts(judge)
        self._proxy_kinds = [group & roster.present for group in roster.grouped_by(self._proxy_kind).values()]
        self._named: dict[tuple[Layer, str], dict[str, Group]] = defaultdict(lambda: defaultdict(int))
        self._matching: dict[tuple[Layer, ClientName], Group] = {}
        self.identities = [""] * len(roster.workloads)
        """By workload, as rulings quote them."""
        for number, pod in roster.pods.items():
            if pod.proxy and number < len(roster.workloads):
                names = judge.engine_of(pod.proxy).names_of(pod, pod.proxy)
                self.identities[number] = names[0].text
                for name in names:
                    self._named[pod.proxy.mesh.layer, name.kind][name.text] |= 1 << number

    def clients_of(self, server: int) -> Iterator[MeshReach]:
        pod = self._roster.pods[server]
        if not pod.proxy:
            return
        patterns = self._judge.engine_of(pod.proxy).clients_named(pod)
        named = dict.fromkeys(self._clients_matching(pod.proxy.mesh.layer, pattern) for pattern in patterns)
        for flow in filter(server_proxy, self._ports.flows_to(pod)):
            for kind in self._proxy_kinds:
                for group in self._let_through(flow, server, kind & ~(1 << server)):
                    for clients in split(group, named):
                        yield from self._judged(flow, clients)
            if judgement := self._judgement(flow):
                yield MeshReach(0, flow.port, judgement.ruling, judgement.stage)

    def _proxy_kind(self, pod: Pod) -> object:
        """All that matters of a client's proxy, but for its identity."""
        if not (proxy := pod.proxy):
            return None
        doubt = self._judge.network.engine.scope.doubt(proxy.mesh.layer, Direction.EGRESS, pod)
        return proxy.mesh, proxy.skip_outbound, proxy.skip_subnets, proxy.only_subnets, doubt

    def _clients_matching(self, layer: Layer, pattern: ClientName) -> Group:
        if (layer, pattern) not in self._matching:
            named, text = self._named[layer, pattern.kind], pattern.text
            found = named.get(text, 0)
            for name, group in named.items() if "*" in text else ():
                if name.endswith(text[1:]) if text.startswith("*") else name.startswith(text[:-1]):
                    found |= group
            self._matching[layer, pattern] = found
        return self._matching[layer, pattern]

    def _let_through(self, flow: Flow, server: int, clients: Group) -> Iterator[Group]:
        """Group the clients that the network policies may let in, on the port itself or on one that carries it."""
        if not clients:
            return
        ports = (flow.port, *self._judge.wire_ports(self._from(flow, clients)))
        positions = [position_of("TCP", port) for port in ports]
        view = self._pairs.ingress.view_of[server]
        for passage, admitted in view.passages.items():
            if not any(has(passage.not_denied, position) for position in positions):
                continue
            for group, egress in self._pairs.egress_to(server, clients & admitted):
                if any(has(egress.not_denied, position) for position in positions):
                    yield from (group & alike for alike in view.groups if group & alike)

    def _judged(self, flow: Flow, clients: Group) -> Iterator[MeshReach]:
        """The clients' egress policies give the same answers, but a ruling that quotes one holds only for its pods."""
        while clients and (judgement := self._judgement(self._from(flow, clients))):
            alike = clients
            if judgement.stage is Stage.EGRESS or judgement.ruling.answer is Answer.ALLOW:
                alike &= self._pairs.egress.view_of[first_of(clients)].holders
            yield MeshReach(alike, flow.port, judgement.ruling, judgement.stage)
            clients &= ~alike

    def _from(self, flow: Flow, clients: Group) -> Flow:
        return replace(flow, client=self._pairs.ingress.others[first_of(clients)])

    def _judgement(self, flow: Flow) -> Judgement | None:
        """None if the network policies deny it, whether or not the mesh carries it on another port."""
        judgement = self._judge.judge(flow)
        on_its_own_port = (self._judge.network.judge(direction, flow).denies for direction in Direction)
        return None if judgement.of_network().ruling.denies and any(on_its_own_port) else judgement
