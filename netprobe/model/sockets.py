"""What a host agent reads of its pods' sockets. Times are seconds before the reading, so no clock has to be right."""

from dataclasses import dataclass, field

from netprobe.model import texts

# As long as a closed connection stays in TIME_WAIT.
REMEMBERED_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Connections:
    """A pod's connections with one other address, to one server port."""

    address: texts.Address
    port: int
    """The server's: the far end's if the pod dialled, and the pod's own if it accepted."""
    protocol: texts.Term = "TCP"
    sockets: int = 0
    """How many the pod held at the last reading, in any state."""
    worked: tuple[float, ...] = ()
    """When the last few were seen to open or close properly, newest first. An old, open connection shows neither."""
    completed: int = 0
    """How many were seen to do so in all."""
    failed: tuple[float, ...] = ()
    """When each of the last few was last seen waiting in vain for an answer to its SYN, newest first."""
    unanswered_syns: int = 0
    """How many SYNs those had sent between them."""


@dataclass(frozen=True, slots=True)
class Listener:
    address: texts.Address
    port: int
    protocol: texts.Term = "TCP"


@dataclass(frozen=True, slots=True)
class FailureCounts:
    """The kernel's counters for one pod. They don't say which call failed."""

    syn_retransmits: int = 0
    failed_connects: int = 0
    """Refused, or rejected by a firewall."""
    no_route: int = 0
    udp_to_closed_port: int = 0
    """Datagrams that came to the pod, for a port on which nothing listens."""


@dataclass(frozen=True, slots=True)
class PodSockets:
    outbound: tuple[Connections, ...] = ()
    inbound: tuple[Connections, ...] = ()
    listeners: tuple[Listener, ...] = ()
    ever: FailureCounts = FailureCounts()
    """Since the pod was created."""
    lately: FailureCounts = FailureCounts()
    """While the agent watched, and in the last half minute at most."""
    has_default_route: bool = True
    is_cut_short: bool = False
    """Whether the pod has more sockets or peers than are read."""


@dataclass(frozen=True, slots=True)
class UdpFlow:
    """Entries of a node's connection table. Each pins a client's datagrams to one endpoint for as long as they flow."""

    client: texts.Address
    dialled: texts.Address
    port: int
    leads_to: texts.Address
    """The same as `dialled` if no Service rule applied when the flow began."""
    is_live: bool = False
    """Whether the client was seen to send more while the agent watched."""
    is_answered: bool = False


@dataclass(frozen=True, slots=True)
class NodeSockets:
    """A host agent's reading."""

    pods: dict[str, PodSockets] = field(default_factory=dict)
    """By the pod's uid. Pods on the host network are left out, as their sockets can't be told from the host's."""
    udp_flows: tuple[UdpFlow, ...] = ()
    sees_pods: bool = True
    """False if the agent sees no process but its own, as without hostPID."""
