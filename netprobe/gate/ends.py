"""Finds the senders and receivers that an expectation names. Each pair of them is a call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from netprobe.errors import NetprobeError
from netprobe.model import addresses, refs
from netprobe.model.gate import HOSTS, NODES, PODS, URL, Expectation
from netprobe.model.index import Index
from netprobe.model.inventory import Pod, Service, ServicePort, SourceKind
from netprobe.model.probe import Protocol
from netprobe.model.question import End
from netprobe.model.selectors import Selector
from netprobe.model.snapshot import Network, Vantage
from netprobe.model.spelling import nearest
from netprobe.model.url import parse_url
from netprobe.plan.nodes import shuffled
from netprobe.routes import ends
from netprobe.routes.calls import Call, dependency_of, vantages_of
from netprobe.routes.probes import Aim

WITHOUT_TCP_PORT = (Protocol.ICMP, Protocol.DNS, Protocol.UDP)


@dataclass(frozen=True, eq=False)
class Sender:
    ref: str
    """A workload or a node."""
    vantages: tuple[Vantage, ...]
    """The agents that stand in for it."""
    pod: Pod | None = None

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
    member: str = ""

    @property
    def is_portless(self) -> bool:
        """A workload that declares no port may listen on any."""
        return bool(self.service and not self.port)

    @property
    def ref(self) -> str:
        if self.url:
            return refs.url(self.url)
        return self.service.ref if self.service else refs.node(self.node)

    @property
    def aim(self) -> Aim:
        return self.ref, self.port.key if self.port and not self.url else ""

    @property
    def text(self) -> str:
        return f"{refs.short(self.ref)}:{self.aim[1]}".removesuffix("/TCP").removesuffix(":")

    def call_from(self, sender: Sender) -> Call:
        probe, service = parse_url(self.url) if self.url else None, self.service
        if probe:
            name = "" if addresses.parse(probe.host) else probe.host or probe.subject
        else:
            # A node doesn't use the cluster's DNS, and pods that are named directly have no name there.
            has_name = service and sender.is_workload and not service.stands_for
            name = f"{service.name}.{service.namespace}.svc" if service and has_name else ""
        call = Call(
            client=sender.ref,
            server=service.ref if service else refs.url(probe.address) if probe else self.ref,
            port=self.port.key if self.port else "",
            name=name,
            url=self.url,
            targets=(self.url,) if self.url else (),
            vantages=sender.vantages,
            pod=sender.pod,
        )
        # The policies aren't asked about the agents' own calls, or about what has no TCP port to go by.
        is_agents_own = self.node or (not sender.is_workload and sender.vantages[0].network is Network.POD)
        is_portless = self.is_portless or (probe and not service and probe.protocol in WITHOUT_TCP_PORT)
        if is_agents_own or is_portless:
            return call
        return replace(call, dependency=dependency_of(call, SourceKind.EXPECTATION, self.member))


@dataclass(frozen=True)
class Resolved:
    expectation: Expectation
    senders: tuple[Sender, ...] = ()
    receivers: tuple[Receiver, ...] = ()
    unmatched: End | None = None
    error: NetprobeError | None = None
    """Why that side matches nothing."""

    def pairs(self) -> Iterator[tuple[Sender, Receiver]]:
        """Two selectors may overlap, and what is asked is whether each reaches the others."""
        overlap = self.expectation.target.kind in (PODS, NODES)
        for sender in self.senders:
            for receiver in self.receivers:
                if not overlap or refs.short(sender.ref) != refs.short(receiver.ref):
                    yield sender, receiver


def resolve(index: Index, expectation: Expectation) -> Resolved:
    side = expectation.source
    try:
        senders = tuple(_senders(index, side))
        side = expectation.target
        return Resolved(expectation, senders, tuple(_receivers(index, side, expectation.source.namespace)))
    except NetprobeError as error:
        return Resolved(expectation, unmatched=side, error=error)


def nodes_matching(index: Index, selector: Selector) -> list[str]:
    names = sorted((name for name, node in index.nodes.items() if selector.matches(node.labels)), key=shuffled)
    if not names:
        raise _no_match("no node", selector, [node.labels for node in index.nodes.values()])
    return names


def _senders(index: Index, side: End) -> Iterator[Sender]:
    if side.kind in (NODES, HOSTS, "node"):
        names = [ends.node_named(index, side)] if side.name else nodes_matching(index, side.selector)
        network = Network.POD if side.kind == NODES else Network.HOST
        yield from (Sender(refs.node(name), (Vantage(name, network),)) for name in names)
        return
    for end in _workloads(index, side):
        pods = ends.pods_named(index, end)
        vantages = sorted(vantages_of(pods), key=lambda vantage: (shuffled(vantage.node), vantage))
        yield Sender(pods[0].workload, tuple(vantages), pods[0])


def _receivers(index: Index, side: End, namespace: str) -> Iterator[Receiver]:
    if side.kind == NODES:
        yield from (Receiver(node=name) for name in nodes_matching(index, side.selector))
    elif side.kind == "node":
        yield Receiver(url=ends.url_of_node(index, side))
    elif side.kind == URL:
        yield _at_url(index, side.name, namespace)
    elif side.kind == PODS:
        services = [ends.service_named(index, end) for end in _workloads(index, side)]
        found = [
            Receiver(service=service, port=port)
            for service in services
            for port in service.ports
            if side.port in ("", port.name)
        ]
        if not found:
            raise NetprobeError(f"the pods declare no port {side.port}".strip(), "Give `port` as a number")
        yield from (*found, *(Receiver(service=each) for each in services if not each.ports and not side.port))
    else:
        service = ends.service_named(index, side)
        ports = service.ports if service.ports and not side.port else (ends.port_named(index, service, side.port, ""),)
        # Of a Service's TCP and UDP ports, those that can be probed speak for it.
        probed = [port for port in ports if not port.skip]
        yield from (Receiver(service=service, port=port) for port in probed or ports)


def _at_url(index: Index, url: str, namespace: str) -> Receiver:
    if not (found := ends.service_at(index, url, namespace)):
        return Receiver(url=url)
    service, port = found
    # Only an echo server answers any datagram. The Service's own probe knows what to ask, where anything does.
    member = index.member_named(parse_url(url).host, namespace)
    url = "" if port.protocol == "UDP" else ends.as_agents_dial_it(url, namespace, member)
    return Receiver(url=url, service=service, port=port, member=member)


def _workloads(index: Index, side: End) -> list[End]:
    if side.kind != PODS:
        return [side]
    known = index.inventory.namespaces
    if known and side.namespace not in known:
        near = nearest(side.namespace, known)
        raise NetprobeError(f"the cluster has no namespace {side.namespace!r}", f"Did you mean {near}?" if near else "")
    live = [pod for pod in index.pods_in[side.namespace] if not pod.ending]
    names = sorted({refs.split(pod.workload)[1] for pod in live if side.selector.matches(pod.labels)})
    if not names:
        raise _no_match(f"no pod in {side.namespace}", side.selector, [pod.labels for pod in live])
    return [End("workload", name, side.namespace, side.port) for name in names]


def _no_match(nothing: str, selector: Selector, labels: list[dict[str, str]]) -> NetprobeError:
    if not selector.requirements:
        return NetprobeError(f"there is {nothing}")
    known = {f"{key}={value}" for each in labels for key, value in each.items()}
    lacking = (str(term) for term in selector.requirements if not any(map(term.matches, labels)))
    near = nearest(next(lacking, ""), known)
    return NetprobeError(f"{nothing} matches {selector}", f"Did you mean {near}?" if near else "")
