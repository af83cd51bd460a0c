"""A call: a client, and what it dials. Settings, expectations and the question put to `why` all come to this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Pod, Source, SourceKind
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import Network, Role, Snapshot, Vantage
from netprobe.model.url import parse_url
from netprobe.policy.flows import dialled_ports


@dataclass(frozen=True, kw_only=True, slots=True)
class Call:
    client: str
    """A workload, a node, or the API server's Service."""
    server: str
    """A Service, what stands for one, `url/HOST:PORT`, or a node, which means the pods on it."""
    port: str = ""
    """The Service's, as 80/TCP."""
    name: str = ""
    """What the client looks up. Empty if it dials an address."""
    url: str = ""
    """As the user typed it, if they gave one."""
    targets: tuple[str, ...] = ()
    """The URLs that agents probe for it, from their own namespace."""
    vantages: tuple[Vantage, ...] = ()
    """The agents that stand in for the client on the network."""
    pod: Pod | None = None
    """One of the client's pods, for its settings."""
    dependency: Dependency | None = None
    """The call as the policies are asked about it. None where they can't be."""

    @property
    def is_from_node(self) -> bool:
        """An agent is then the client itself, and no stand-in."""
        return refs.kind(self.client) == "node"


def vantage_of(pod: Pod) -> Vantage:
    """The agent whose traffic takes the same way as the pod's."""
    return Vantage(pod.node, Network.HOST if pod.host_network else Network.POD)


def vantages_of(pods: Iterable[Pod]) -> tuple[Vantage, ...]:
    return tuple(dict.fromkeys(vantage_of(pod) for pod in pods if pod.node))


def dependency_of(call: Call, kind: SourceKind) -> Dependency:
    """A call that the user named, as the inventory holds the calls that it found."""
    probe = parse_url(call.url) if call.url else None
    is_http = bool(probe and probe.protocol is Protocol.HTTP and not probe.tls)
    return Dependency(
        client=call.client,
        server=call.server,
        seen_in=Source(kind),
        port=int(call.port.partition("/")[0]) if call.port else probe.port if probe else 0,
        by_name=bool(call.name),
        over_http=is_http,
        path=probe.subject.partition("?")[0] if probe and is_http else "",
        host=call.name,
    )


def known_calls(snapshot: Snapshot, index: Index) -> Iterator[Call]:
    """The calls of the inventory's dependencies. One that names no port gives a call to each port of its Service."""
    probed = (seen.check for seen in snapshot.observations if seen.check.role is Role.TARGET)
    target_at = {refs.url(check.probe.address): check.url for check in probed}
    for client, dependencies in index.servers_of.items():
        pods = [pod for pod in index.pods_of.get(client, ()) if not pod.ending]
        vantages = vantages_of(pods)
        for dependency in (each for each in dependencies if each.server):
            service = index.services.get(dependency.server)
            ports = [port.key for port in dialled_ports(service, dependency)] if service else []
            usual_name = f"{service.name}.{service.namespace}" if service else refs.short(dependency.server)
            for port in ports or [""]:
                yield Call(
                    client=client,
                    server=dependency.server,
                    port=port,
                    name=(dependency.host or usual_name) if dependency.by_name and pods else "",
                    targets=(target_at[dependency.server],) if dependency.server in target_at else (),
                    vantages=vantages,
                    pod=pods[0] if pods else None,
                    dependency=dependency,
                )
