"""Finds the senders and receivers that an expectation names. Each pair of them is a leg."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from netprobe.errors import NetprobeError
from netprobe.model import addresses, refs
from netprobe.model.gate import HOSTS, NODES, PODS, URL, Expectation, Side
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Service, ServicePort, Source, SourceKind
from netprobe.model.network_policy import Selector
from netprobe.model.probe import Protocol, host_port
from netprobe.model.question import End
from netprobe.model.snapshot import Check, Network, Role, Vantage
from netprobe.model.spelling import nearest
from netprobe.model.url import parse_url
from netprobe.plan.nodes import shuffled
from netprobe.why import ends

Key = tuple[str, str]
"""What checks are matched to a receiver by."""


@dataclass(frozen=True)
class Sender:
    ref: str
    """A workload or a node."""
    vantages: tuple[Vantage, ...]
    """The agents that stand in for it."""

    @property
    def is_workload(self) -> bool:
        return refs.kind(self.ref) != "node"


@dataclass(frozen=True, eq=False)
class Receiver:
    """A node's pods, a URL, a port of a Service or of what stands for one, or a URL that leads to such a port."""

    node: str = ""
    url: str = ""
    service: Service | None = None
    port: ServicePort | None = None

    @property
    def is_portless(self) -> bool:
        """A workload that declares no port may listen on any."""
        return bool(self.service and not self.port)

    @property
    def key(self) -> Key:
        if self.service and not self.url:
            return self.service.ref, self.port.key if self.port else ""
        return refs.url(self.url) if self.url else refs.node(self.node), ""

    @property
    def text(self) -> str:
        return f"{refs.short(self.key[0])}:{self.key[1]}".removesuffix("/TCP").removesuffix(":")

    def called_by(self, client: str) -> Dependency | None:
        """The call, for the policies to judge."""
        probe = parse_url(self.url) if self.url else None
        if self.node or self.is_portless or (probe and probe.protocol in (Protocol.ICMP, Protocol.DNS)):
            return None
        if probe and not self.service and probe.protocol is Protocol.UDP:
            return None
        by_name = not addresses.parse(probe.host) if probe else bool(self.service and not self.service.stands_for)
        over_http = bool(probe and probe.protocol is Protocol.HTTP and not probe.tls)
        path = probe.subject.partition("?")[0] if probe and over_http else ""
        server = self.service.ref if self.service else refs.url(probe.address if probe else "")
        return Dependency(
            client,
            server,
            Source(SourceKind.EXPECTATION),
            self.port.port if self.port else probe.port if probe else 0,
            by_name,
            over_http,
            path,
        )


@dataclass(frozen=True)
class Resolved:
    expectation: Expectation
    senders: tuple[Sender, ...] = ()
    receivers: tuple[Receiver, ...] = ()
    unmatched: Side | None = None
    problem: str = ""
    """Why that side matches nothing."""

    def legs(self) -> Iterator[tuple[Sender, Receiver]]:
        """Two selectors may overlap, and what is asked is whether each reaches the others."""
        overlap = self.expectation.target.kind in (PODS, NODES)
        for sender in self.senders:
            for receiver in self.receivers:
                if not overlap or refs.short(sender.ref) != refs.short(receiver.key[0]):
                    yield sender, receiver


def key_of(check: Check) -> Key:
    if check.role in (Role.CLUSTER_IP, Role.ENDPOINT):
        return check.service, check.service_port
    if check.role in (Role.POD_AGENT, Role.ECHO):
        return refs.node(check.node), ""
    return (refs.url(check.url) if check.role is Role.TARGET else ""), ""


def resolve(index: Index, expectation: Expectation) -> Resolved:
    side = expectation.source
    try:
        senders = tuple(_senders(index, side))
        side = expectation.target
        return Resolved(expectation, senders, tuple(_receivers(index, side, expectation.source.namespace)))
    except NetprobeError as error:
        return Resolved(expectation, unmatched=side, problem=str(error).removesuffix("."))


def nodes_matching(index: Index, selector: Selector) -> list[str]:
    names = sorted((name for name, node in index.nodes.items() if selector.matches(node.labels)), key=shuffled)
    if not names:
        raise _no_match("no node", selector, [node.labels for node in index.nodes.values()])
    return names


def _senders(index: Index, side: Side) -> Iterator[Sender]:
    if side.kind in (NODES, HOSTS, "node"):
        names = [ends.node_named(index, _end(side))] if side.name else nodes_matching(index, side.selector)
        network = Network.POD if side.kind == NODES else Network.HOST
        yield from (Sender(refs.node(name), (Vantage(name, network),)) for name in names)
        return
    for end in _workloads(index, side):
        pods = ends.pods_named(index, end)
        placed = {Vantage(pod.node, Network.HOST if pod.host_network else Network.POD) for pod in pods if pod.node}
        yield Sender(pods[0].workload, tuple(sorted(placed, key=lambda one: (shuffled(one.node), one))))


def _receivers(index: Index, side: Side, namespace: str) -> Iterator[Receiver]:
    if side.kind == NODES:
        yield from (Receiver(node=name) for name in nodes_matching(index, side.selector))
    elif side.kind == "node":
        yield Receiver(url=ends.url_of_node(index, _end(side)))
    elif side.kind == URL:
        yield _at_url(index, side.name, namespace)
    elif side.kind == PODS:
        services = [ends.service_named(index, end) for end in _workloads(index, side)]
        found = [
            Receiver(service=one, port=port) for one in services for port in one.ports if side.port in ("", port.name)
        ]
        if not found:
            raise NetprobeError(f"the pods declare no port {side.port}".strip(), "Give `port` as a number")
        yield from (*found, *(Receiver(service=one) for one in services if not one.ports and not side.port))
    else:
        service = ends.service_named(index, _end(side))
        ports = service.ports if service.ports and not side.port else (ends.port_named(index, service, side.port, ""),)
        # Of a Service's TCP and UDP ports, those that can be probed speak for it.
        yield from (Receiver(service=service, port=one) for one in [one for one in ports if not one.skip] or ports)


def _at_url(index: Index, url: str, namespace: str) -> Receiver:
    probe = parse_url(url)
    service = index.service_named(probe.host, namespace)
    if not service or not service.ports or probe.protocol in (Protocol.ICMP, Protocol.DNS):
        return Receiver(url=url)
    if "." not in probe.host and not addresses.parse(probe.host):
        # The agents are in another namespace than the client.
        url = urlsplit(url)._replace(netloc=host_port(f"{probe.host}.{namespace}.svc", probe.port)).geturl()
    if probe.protocol is Protocol.UDP:
        # Only an echo server answers any datagram. The Service's own probe knows what to ask, where anything does.
        return Receiver(service=service, port=ends.port_named(index, service, str(probe.port), "", "UDP"))
    return Receiver(url=url, service=service, port=ends.port_named(index, service, str(probe.port), "", "TCP"))


def _workloads(index: Index, side: Side) -> list[End]:
    if side.kind != PODS:
        return [_end(side)]
    known = index.inventory.namespaces
    if known and side.namespace not in known:
        near = nearest(side.namespace, known)
        raise NetprobeError(f"the cluster has no namespace {side.namespace!r}", f"Did you mean {near}?" if near else "")
    live = [pod for pod in index.pods_in[side.namespace] if not pod.ending]
    names = sorted({refs.split(pod.workload)[1] for pod in live if side.selector.matches(pod.labels)})
    if not names:
        raise _no_match(f"no pod in {side.namespace}", side.selector, [pod.labels for pod in live])
    return [replace(_end(side), kind="workload", name=name) for name in names]


def _end(side: Side) -> End:
    return End(side.kind, side.name, side.namespace, side.port)


def _no_match(nothing: str, selector: Selector, labels: list[dict[str, str]]) -> NetprobeError:
    if not selector.requirements:
        return NetprobeError(f"there is {nothing}")
    known = {f"{key}={value}" for one in labels for key, value in one.items()}
    lacking = (str(one) for one in selector.requirements if not any(map(one.matches, labels)))
    near = nearest(next(lacking, ""), known)
    return NetprobeError(f"{nothing} matches {selector}", f"Did you mean {near}?" if near else "")
