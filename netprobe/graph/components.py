"""The things that can break, and which of them each probe depends on.

A probe *crosses* a component if it must fail whenever the component does, so its success clears the component. It
*may cross* one that could account for its failure but that it can do without, as a ClusterIP can any one endpoint.
"""

from collections.abc import Container
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple

from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.probe import Outcome, Phase, Protocol, Result
from netprobe.model.snapshot import Check, Network, Role

EVERY_NODE = "*"
# Security groups often admit only the ports from here up.
FIRST_HIGH_PORT, LOW_PORTS = 1024, "low ports"
OWN_ADDRESS = "own address"


class Part(IntEnum):
    """Where several fit the evidence equally, the first is named and the others are its alternatives."""

    CLOSED = auto()
    """Something that only netprobe asks for and that healthy clusters refuse, such as its port on a host. No fault."""
    ENDPOINT = auto()
    TARGET = auto()
    API_PATH = auto()
    PROXY = auto()
    RESOLVER = auto()
    NAME = auto()
    EGRESS = auto()
    TUNNEL = auto()
    ROUTE = auto()
    HOST = auto()
    LINK = auto()
    FORWARD = auto()
    PORT = auto()


class Component(NamedTuple):
    part: Part
    node: str = ""
    what: str = ""
    """A second node, an address, a Service or a URL, as the part requires."""
    scope: str = ""
    """The share of the part's traffic that is meant; empty for all of it."""
    family: int = 0


class Crossing(NamedTuple):
    crosses: set[Component]
    may_cross: set[Component]


class Focus(NamedTuple):
    """On a large cluster, most of what a probe crosses is of no interest. None stands for every node."""

    nodes: Container[str] | None = None
    """Those whose components are wanted."""
    backends: Container[str] | None = None
    """Those whose components are wanted of the ways to a Service's backends."""


EVERYTHING = Focus()


def crossing(check: Check, failures: tuple[Result, ...], index: Index, focus: Focus = EVERYTHING) -> Crossing:
    way = _Way(check, index, focus)
    if failures and all(failure.connected for failure in failures):
        way.arrived = True
    match check.role:
        case Role.CLUSTER_IP:
            way.through_proxy(with_backends=bool(failures))
        case Role.RESOLVER:
            way.to_resolver()
        case Role.TARGET:
            way.to_target(failures)
        case Role.ENDPOINT:
            way.to_endpoint(failed=bool(failures))
        case _:
            way.to_node(refused=bool(failures) and all(failure.outcome is Outcome.REFUSED for failure in failures))
    return Crossing(way.crosses, way.may_cross)


def nodes_on(check: Check, failures: tuple[Result, ...], index: Index) -> set[str]:
    """Every node that the probe may have passed, even if it did arrive."""
    if check.role is Role.CLUSTER_IP:
        backends = index.backends(
            check.service, check.service_port, check.source.node, addresses.family(check.probe.host)
        )
        return {check.source.node, *(one.node for one in backends if failures)} - {""}
    crosses, may_cross = crossing(check, tuple(replace(one, connected=False) for one in failures), index)
    return {check.source.node, check.node, *(component.node for component in crosses | may_cross)} - {"", EVERY_NODE}


class _Way:
    def __init__(self, check: Check, index: Index, focus: Focus = EVERYTHING) -> None:
        self.check, self.index, self.focus = check, index, focus
        self.here, self.there = check.source.node, check.node
        self.from_pod = check.source.network is Network.POD
        self.family = addresses.family(check.probe.host)
        self.arrived = False
        """The far end answered, badly. The network did its part, and isn't a suspect."""
        self.crosses: set[Component] = set()
        self.may_cross: set[Component] = set()

    def to_node(self, refused: bool) -> None:
        role = self.check.role
        if role is not Role.POD_AGENT or not self.from_pod:
            scope = f"{self.check.source.network} to {role}"
            self._add(Part.CLOSED, EVERY_NODE, scope=scope)
            # One host may shut another out of its pods, but if a single node's pods can't be reached, that is news.
            if role is not Role.POD_AGENT:
                self._add(Part.CLOSED, self.there, scope=scope)
                self._add(Part.CLOSED, self.here, scope=f"from {scope}")
        # A host that refuses is either up with nothing listening, or behind a firewall that rejects.
        sure = not refused or role is Role.POD_AGENT
        self._network(tunnelled=role in (Role.POD_AGENT, Role.GATEWAY), to_pod=role is Role.POD_AGENT, sure=sure)

    def to_endpoint(self, failed: bool = False) -> None:
        check = self.check
        place = f"{check.probe.address}/{'udp' if self._is_udp() else 'tcp'}"
        self._add(Part.ENDPOINT, what=place)
        self._add(Part.ENDPOINT, what=place, scope="from other nodes", sure=self.here != self.there)
        if check.service == refs.API_SERVICE:
            for what in ("", place):
                self._add(
                    Part.API_PATH, self.here, what, check.source.network, sure=self.here != self.there or bool(what)
                )
        if self.arrived:
            return
        to_pod = bool(check.pod) and check.probe.host not in self.index.node_at
        self._network(tunnelled=to_pod, to_pod=to_pod)
        if check.service == refs.API_SERVICE:
            if self.from_pod:
                self._add_here_or_everywhere(Part.EGRESS, scope=Network.POD, sure=False)
        elif self.here != self.there:
            port = f"{check.probe.port}/{place[-3:]}"
            # With no agent beside a silent DNS server, nothing shows that it is up and only its port is filtered.
            is_unproven = failed and check.probe.protocol is Protocol.DNS and not self.index.answers_on(self.there)
            for node, scope in ((self.here, "out"), (self.there, "in"), (EVERY_NODE, "")):
                sure = scope == "out" or not is_unproven
                self._add(Part.PORT, node, port, scope, sure)
                # Unless it is tried from its own node too, one dead pod with two such ports would look the same.
                if check.probe.port < FIRST_HIGH_PORT and (scope != "in" or self.index.answers_on(node)):
                    self._add(Part.PORT, node, LOW_PORTS, scope, sure)

    def through_proxy(self, with_backends: bool) -> None:
        check = self.check
        if not self.arrived:
            for what in ("", check.service, f"{check.service}:{check.service_port}"):
                self._add(Part.PROXY, self.here, what, check.source.network)
        if with_backends:
            self._may_reach_backends(check.service, check.service_port)

    def to_resolver(self) -> None:
        self._add(Part.RESOLVER, self.here, scope="udp" if self._is_udp() else "tcp")
        self._may_use(self.index.dns.ref if self.index.dns else "")

    def to_target(self, failures: tuple[Result, ...]) -> None:
        check = self.check
        self.family = 0
        self._add(Part.TARGET, what=check.url)
        unresolved = [failure.phase is Phase.RESOLVE or not check.probe.host for failure in failures]
        if not failures or any(unresolved):
            # Hosts often have another resolver than pods, with other names.
            self._add(Part.NAME if self.from_pod else Part.CLOSED, what=check.url)
        if any(unresolved) and self.from_pod:
            self._may_use(self.index.dns.ref if self.index.dns else "")
            self.may_cross |= {Component(Part.RESOLVER, self.here, "", "udp", family) for family in (4, 6)}
        if failures and all(unresolved):
            return
        service = self.index.service_named(check.probe.host)
        if service and failures:
            self._may_use(service.ref)
        if not service and not self.arrived:
            self._leave_cluster(failures)

    def _leave_cluster(self, failures: tuple[Result, ...]) -> None:
        check = self.check
        self.family = addresses.family(check.probe.host)
        self._add_here_or_everywhere(Part.EGRESS, check.url, check.source.network)
        self._add(Part.EGRESS, self.here, check.url)
        if self.from_pod:
            self._add_here_or_everywhere(Part.EGRESS, scope=Network.POD)
        # The address may be that of a pod or a node, and so fail with them.
        pod = self.index.pod_at.get(check.probe.host) if failures else None
        node = pod.node if pod else self.index.node_at.get(check.probe.host, "")
        inside = _Way(replace(check, role=Role.ENDPOINT, node=node, pod=pod.ref if pod else ""), self.index)
        inside.to_endpoint()
        self.may_cross |= inside.crosses | inside.may_cross

    def _network(self, *, tunnelled: bool, to_pod: bool, sure: bool = True) -> None:
        local, wanted = self.here == self.there, self.focus.nodes
        if wanted is not None and not (self.here in wanted or self.there in wanted or EVERY_NODE in wanted):
            return
        if self.from_pod:
            self._forwarding(self.here, "out", tunnelled, sure and not local)
        if to_pod:
            self._forwarding(self.there, "in", tunnelled, sure and not local)
        if local:
            return
        if to_pod:
            self._forwarding_between(sure)
        self._add(Part.HOST, self.here, sure=sure)
        if not self.there:
            return
        self._add(Part.HOST, self.there, sure=sure)
        # With no tunnel, a host sends from its own address, so the answer needs no way to its pods.
        returns_to_pods = self.from_pod or not self.index.is_routed
        for node in (self.here, self.there, EVERY_NODE):
            self._add(Part.HOST, node, scope="peers", sure=sure)
            # Some CNIs send a pod's packets for another host through the tunnel.
            if tunnelled or self.from_pod:
                self._add(Part.TUNNEL, node, sure=sure and tunnelled and (returns_to_pods or node != self.here))
        # Tunnels carry replies as new datagrams, so a one-way block stops tunnelled traffic both ways.
        for near, far, forwards in ((self.here, self.there, True), (self.there, self.here, False)):
            self._add(Part.HOST, near, scope="out", sure=sure and forwards)
            self._add(Part.HOST, far, scope="in", sure=sure and forwards)
            self._add(Part.LINK, near, far, sure=sure and forwards)
            if tunnelled:
                self._add(Part.ROUTE, near, far, sure=sure and (forwards or returns_to_pods))
        if self.index.is_routed:
            self._own_addresses(sure and not tunnelled and not self.from_pod)

    def _own_addresses(self, sure: bool) -> None:
        """With no tunnel, pod traffic is addressed to no host, and passes a firewall that cuts the hosts off."""
        if self.from_pod and self.check.probe.host not in self.index.node_at:
            return
        for node in (self.here, self.there):
            self._add(Part.HOST, node, scope=OWN_ADDRESS, sure=sure)
        self._add(Part.LINK, min(self.here, self.there), max(self.here, self.there), OWN_ADDRESS, sure)

    def _forwarding(self, node: str, direction: str, tunnelled: bool, sure: bool) -> None:
        # A firewall that lets only listed ports pass nearly always lists DNS.
        is_dns = self.check.probe.protocol is Protocol.DNS
        scopes = ["tunnelled", *([] if is_dns else ["tunnelled, but for DNS"])] if tunnelled else []
        for scope in ("", direction, *scopes):
            for place in (node, EVERY_NODE):
                self._add(Part.FORWARD, place, scope=scope, sure=sure)

    def _forwarding_between(self, sure: bool) -> None:
        """A rule that names one other node's pods. It may be at either end."""
        for scope in ("", "in", *(["in from pods"] if self.from_pod else [])):
            self._add(Part.FORWARD, self.there, self.here, scope, sure)
        for scope in ("", "out") if self.from_pod else ():
            self._add(Part.FORWARD, self.here, self.there, scope, sure)

    def _may_use(self, ref: str) -> None:
        service = self.index.services.get(ref)
        for port in service.ports if service else ():
            for address in service.cluster_ips or ("",) if service else ():
                probe = replace(self.check.probe, host=address, protocol=Protocol.TCP)
                if port.protocol == "UDP":
                    probe = replace(probe, protocol=Protocol.UDP)
                inner = _Way(
                    replace(self.check, probe=probe, service=ref, service_port=port.key), self.index, self.focus
                )
                inner.through_proxy(with_backends=True)
                self.may_cross |= inner.crosses | inner.may_cross

    def _may_reach_backends(self, service: str, port: str) -> None:
        backends = self.index.backends(service, port, self.here, self.family)
        if (suspects := self.focus.backends) is not None:
            # What lies at this end, or everywhere, is the same on the way to any other node.
            others = [one for one in backends if one.node not in suspects and one.node not in ("", self.here)]
            backends = [one for one in backends if one.node in suspects or one.node in ("", self.here)] + others[:2]
        for endpoint in backends:
            probe = replace(self.check.probe, host=endpoint.address, port=endpoint.port)
            inner = _Way(replace(self.check, probe=probe, node=endpoint.node, pod=endpoint.pod), self.index, self.focus)
            inner.arrived = self.arrived
            inner.to_endpoint()
            self.may_cross |= inner.crosses | inner.may_cross

    def _is_udp(self) -> bool:
        probe = self.check.probe
        return probe.protocol is Protocol.UDP or (probe.protocol is Protocol.DNS and not probe.over_tcp)

    def _add_here_or_everywhere(self, part: Part, what: str = "", scope: str = "", sure: bool = True) -> None:
        for node in (self.here, EVERY_NODE):
            self._add(part, node, what, scope, sure)

    def _add(self, part: Part, node: str = "", what: str = "", scope: str = "", sure: bool = True) -> None:
        if self.focus.nodes is None or node in self.focus.nodes:
            (self.crosses if sure else self.may_cross).add(Component(part, node, what, str(scope), self.family))
