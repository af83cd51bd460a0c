"""Who probes what, what came back, and the snapshot that holds it all."""

from dataclasses import dataclass, field
from enum import StrEnum

from netprobe.model import refs, texts
from netprobe.model.diagnostic import Reason
from netprobe.model.facts import Facts
from netprobe.model.gate import Gate
from netprobe.model.inventory import Inventory, Untested
from netprobe.model.note import Note
from netprobe.model.probe import Probe, Result
from netprobe.model.report import Finding
from netprobe.model.request_counts import CountedRequests
from netprobe.model.sockets import PodSockets, UdpFlow
from netprobe.model.target import Chain

SNAPSHOT_FORMAT = 2
# With fewer agents than this allows, some Services go unprobed.
MOST_PORTS_PER_AGENT = 1000
# Of a failing ClusterIP, this many backends are tried directly.
BACKENDS_COMPARED = 32
# CoreDNS remembers for 30 s that a name didn't exist.
DNS_CACHE_SECONDS = 35
AGENT_LABELS = {"app.kubernetes.io/name": "netprobe"}


class Network(StrEnum):
    POD = "pod"
    HOST = "host"
    EDGE = "edge"
    """A host outside the cluster."""


NODE_NETWORKS = (Network.POD, Network.HOST)


@dataclass(frozen=True, slots=True, order=True)
class Vantage:
    node: texts.Node
    """Or the edge host's name."""
    network: Network

    @property
    def ref(self) -> str:
        return refs.edge(self.node) if self.network is Network.EDGE else refs.node(self.node)


class AgentState(StrEnum):
    ANSWERED = "answered"
    REFUSED = "refused"
    """The API server would not create it."""
    NO_ROOM = "no-room"
    UNSEEN = "unseen"
    """Its node's kubelet never acknowledged the pod."""
    STARTING = "starting"
    NO_IMAGE = "no-image"
    NO_SANDBOX = "no-sandbox"
    FAILED = "failed"
    EXEC_FORBIDDEN = "exec-forbidden"
    EXEC_FAILED = "exec-failed"
    """It runs, but the API server can't reach its kubelet."""
    SILENT = "silent"
    """For all that is known it runs, but the aggregator doesn't hear from it."""
    ABSENT = "absent"
    """The installation puts no agent there."""


@dataclass(frozen=True, slots=True)
class Agent:
    vantage: Vantage
    state: AgentState
    detail: Note | None = None
    addresses: tuple[texts.Address, ...] = ()
    echo_port: int = 0
    """Zero unless it is known to be listening."""
    facts: Facts | None = None
    earlier_facts: Facts | None = None
    """A host's facts from before netprobe started a pod there, which can mend what was broken."""

    @property
    def reason(self) -> Reason | None:
        """What the cluster gave as its reason for the agent's state, if anything."""
        return self.detail.diagnostic.reason if self.detail and self.detail.diagnostic else None


class Role(StrEnum):
    """What a probe is aimed at."""

    POD_AGENT = "pod-agent"
    HOST_AGENT = "host-agent"
    KUBELET = "kubelet"
    GATEWAY = "gateway"
    CLUSTER_IP = "cluster-ip"
    ENDPOINT = "endpoint"
    RESOLVER = "resolver"
    """A pod's resolver that is no Service's ClusterIP, such as NodeLocal DNS."""
    TARGET = "target"
    OWN_HOST = "own-host"
    """The kubelet or the host agent of the sending pod's own node."""
    SPARE_PORT = "spare-port"
    """A pod agent, on a failing endpoint's port. Nothing listens there, so a refusal shows that the way is open."""
    COUNTERS = "counters"
    """A proxy's own port. Like the next, it is no test of the path."""
    GREETING = "greeting"
    """An endpoint, to time its first bytes."""
    ECHO = "echo"
    """A pod agent, with a train of datagrams, to measure loss."""
    CONNECTS = "connects"
    """A pod agent, with a train of connects, to measure the loss of TCP."""
    NEARBY_PORT = "nearby-port"
    """A pod agent, on a spare port near a filtered one, to see how far the filter's range goes."""
    FULL_SIZE = "full-size"
    TRACE = "trace"
    NODE_PORT = "node-port"
    LOOKUP = "lookup"
    """A DNS server, to compare its answer with the API's."""
    CERTIFICATE = "certificate"
    HUB = "hub"
    INGRESS = "ingress"
    """One pod of an ingress controller, with a request that a rule routes."""
    SITE_CERTIFICATE = "site-certificate"
    """The same pod, for the certificate that it serves for the rule's host."""
    BACKEND = "backend"
    """A rule's backend, with the same request and no controller in between."""
    BACKEND_POD = "backend-pod"
    """The same, to each pod of a backend that has several."""
    HOST_PORT = "host-port"
    """A pod's hostPort, or for comparison the containerPort that it leads to."""
    RETRACE = "retrace"
    """What a client fails to look up, or to connect to in the cluster, where that is no Service."""


INGRESS_ROLES = (Role.INGRESS, Role.SITE_CERTIFICATE, Role.BACKEND, Role.BACKEND_POD)
HOST_ROLES = (Role.HOST_AGENT, Role.KUBELET)
SPARE_PORT_ROLES = (Role.SPARE_PORT, Role.NEARBY_PORT)
AIMED_AT_AGENTS = {
    Role.POD_AGENT: Network.POD,
    Role.SPARE_PORT: Network.POD,
    Role.NEARBY_PORT: Network.POD,
    Role.ECHO: Network.POD,
    Role.CONNECTS: Network.POD,
    Role.FULL_SIZE: Network.POD,
    Role.HOST_AGENT: Network.HOST,
}
# Each of these is judged by a rule of its own, and is no edge of the reachability graph.
SIDE_ROLES = {
    Role.COUNTERS,
    Role.GREETING,
    Role.ECHO,
    Role.CONNECTS,
    Role.NEARBY_PORT,
    Role.FULL_SIZE,
    Role.TRACE,
    Role.NODE_PORT,
    Role.LOOKUP,
    Role.CERTIFICATE,
    Role.HUB,
    Role.HOST_PORT,
    Role.RETRACE,
    *INGRESS_ROLES,
}


@dataclass(frozen=True, slots=True)
class Check:
    source: Vantage
    role: Role
    probe: Probe
    node: texts.Node = ""
    """The node that it is aimed at, if one is known."""
    service: texts.Ref = ""
    """Or the Ingress or route, for a check of one of its rules."""
    service_port: texts.Term = ""
    pod: texts.Ref = ""
    url: texts.Url = ""
    meshed: bool = False
    """Whether a mesh's proxy answers for the far end."""
    expects: texts.Address = ""
    """The address that a look-up must give. Without one, the name must not exist."""
    client: texts.Ref = ""
    """The user's pod that made the connection, if no agent did."""
    rule: texts.Opaque = ""
    """The id of the ingress rule that it tests."""

    @property
    def target(self) -> tuple[str, int]:
        """What bears its load. A node's own loopback and resolver are no other node's."""
        is_own = self.role in (Role.HUB, Role.RESOLVER) or not self.probe.host
        return self.source.node if is_own else self.probe.host, self.probe.port

    @property
    def agent(self) -> Vantage | None:
        """The agent that it is aimed at, if it is at one."""
        network = AIMED_AT_AGENTS.get(self.role)
        return Vantage(self.node, network) if network else None

    def __hash__(self) -> int:
        """These few fields nearly always tell two apart, and take a fifth of the time."""
        probe = self.probe
        return hash((self.source.node, self.role, probe.host, probe.port, probe.subject, self.rule))


@dataclass(frozen=True, slots=True)
class Observation:
    check: Check
    first: tuple[Result, ...] = ()
    """From the sweep. A check that was only sent as a follow-up has none."""
    again: tuple[Result, ...] = ()

    @property
    def results(self) -> tuple[Result, ...]:
        """The results that count. A failure that was picked for failing would bias its own retest."""
        return self.again or self.first

    @property
    def is_clean(self) -> bool:
        return all(result.ok and not result.loss for result in self.results)


@dataclass(frozen=True, slots=True)
class Watch:
    """What the aggregator adds to a snapshot, so that a replay gives the report that it served."""

    node: texts.Node = ""
    """Where the aggregator runs."""
    stale: Note | None = None
    """Why the inventory can't be relied on, if it can't."""
    unconfirmed: tuple[texts.FindingId, ...] = ()
    """The ids of findings that the snapshot shows, and that haven't lasted long enough to open."""
    held: tuple[Finding, ...] = ()
    """Open findings that the snapshot doesn't show, and that haven't been gone long enough to close."""
    services: int = 0
    """How many the cluster has, if the inventory is only an excerpt."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """What was probed from inside one of the user's pods."""

    pod: texts.Ref
    observations: tuple[Observation, ...] = ()
    caveat: Note | None = None


@dataclass(frozen=True, slots=True)
class ApiCall:
    """Whether the API server got through to a Service that it depends on."""

    service: texts.Ref
    port: int
    tries: int
    failures: int
    detail: Note | None = None


@dataclass(frozen=True, slots=True)
class Sighting:
    """One of netprobe's own packets, on one interface."""

    node: texts.Node
    interface: texts.Interface
    outgoing: bool
    reply: bool
    tunnel: texts.Term
    time: float
    packet: texts.Packet
    """From the IP header on, in hexadecimal."""


@dataclass(frozen=True, slots=True)
class Capture:
    """A failing probe, sent once more while nodes listened."""

    check: Check
    watched: tuple[texts.Node, ...]
    """The nodes that missed none of it."""
    sightings: tuple[Sighting, ...]


@dataclass(frozen=True, slots=True)
class Snapshot:
    format: int
    inventory: Inventory
    version: texts.Version = ""
    context: texts.Context = ""
    kubectl: tuple[str, ...] = ("kubectl",)
    """How to start a command that addresses the same cluster."""
    read_only: bool = False
    agent_namespace: texts.Namespace = ""
    installed: bool = False
    """Whether the agents are the installed ones."""
    targets: tuple[texts.Url, ...] = ()
    agents: tuple[Agent, ...] = ()
    observations: tuple[Observation, ...] = ()
    changed: tuple[texts.Ref, ...] = ()
    """Nodes, pods and Services that changed while they were probed. Their failures prove nothing."""
    quiet_nodes: dict[texts.Node, float] = field(default_factory=dict)
    """Nodes whose Lease was watched and not renewed, with the seconds it was watched for."""
    gaps: tuple[Untested, ...] = ()
    cut_short: Note | None = None
    """Why the survey ended early, if it did."""
    seconds: float = 0
    watch: Watch | None = None
    attachment: Attachment | None = None
    chains: tuple[Chain, ...] = ()
    api_calls: tuple[ApiCall, ...] = ()
    captures: tuple[Capture, ...] = ()
    gate: Gate = field(default_factory=Gate)
    alive: tuple[texts.Url, ...] = ()
    """The URLs that answered the machine that ran netprobe."""
    namespaces: tuple[texts.Namespace, ...] = ()
    """Those that it was limited to, if it was."""
    with_credentials: tuple[texts.Url, ...] = ()
    """The targets to which a token or a key was sent."""
    sockets: dict[texts.Ref, PodSockets] = field(default_factory=dict)
    """By pod, of those whose sockets were read."""
    udp_flows: dict[texts.Node, tuple[UdpFlow, ...]] = field(default_factory=dict)
    client_probes: tuple[Observation, ...] = ()
    """What `map --attach` sent from inside the clients."""
    attached: bool = False
    """Whether that was asked for, and got as far as choosing the clients."""
    counted_requests: tuple[CountedRequests, ...] = ()
    """Of the backends for which an ingress controller failed any request while it was watched."""
    asked_url: texts.Url = ""
    """That of `why URL`."""
    from_outside: tuple[Result, ...] = ()
    """What the machine that ran netprobe got from that URL."""
    redacted: bool = False

    @property
    def inventories(self) -> tuple[Inventory, ...]:
        """Its own, and what it keeps of its baseline's."""
        earlier = self.gate.earlier and self.gate.earlier.policies
        return (self.inventory, earlier) if earlier else (self.inventory,)
