"""A flow, which is what policy engines are asked about, and the ruling that they answer with."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from netprobe.model.inventory import Pod
from netprobe.model.mesh import Proxy
from netprobe.model.network_policy import Direction

Maybe = bool | None
"""None where it can't be told."""


def any_of(parts: Iterable[Maybe]) -> Maybe:
    found: Maybe = False
    for part in parts:
        if part:
            return True
        if part is None:
            found = None
    return found


def all_of(parts: Iterable[Maybe]) -> Maybe:
    return negated(any_of(map(negated, parts)))


def negated(part: Maybe) -> Maybe:
    return None if part is None else not part


@dataclass(frozen=True, slots=True)
class FlowEnd:
    """One end of a connection: a pod, a node, or something outside the cluster."""

    pod: Pod | None = None
    addresses: tuple[str, ...] = ()
    """Empty if they aren't known."""
    node: str = ""

    @classmethod
    def of(cls, pod: Pod) -> "FlowEnd":
        return cls(pod, pod.addresses, pod.node)

    @property
    def proxy(self) -> Proxy | None:
        return self.pod.proxy if self.pod else None

    @property
    def is_outside(self) -> bool:
        return not self.pod and not self.node


class AppProtocol(StrEnum):
    """What is spoken over a connection, as far as a mesh's proxy cares."""

    UNKNOWN = "unknown"
    OPAQUE = "opaque"
    HTTP = "http"
    GRPC = "grpc"


@dataclass(frozen=True, slots=True)
class Flow:
    client: FlowEnd
    server: FlowEnd
    port: int
    """The endpoint's, after a Service's translation."""
    protocol: str = "TCP"
    app_protocol: AppProtocol = AppProtocol.UNKNOWN
    method: str = ""
    """Empty if it isn't known, as are those below."""
    path: str = ""
    dialled_port: int = 0
    dialled_addresses: tuple[str, ...] = ()
    waypoint: str = ""
    host: str = ""
    """The name of an outside host."""
    service: str = ""
    """The Service that was dialled, if that is known."""
    is_direct: bool = False
    """Whether it is known to be dialled by an address of the pod's that no headless Service gives out."""

    def ends(self, direction: Direction) -> tuple[FlowEnd, FlowEnd]:
        """Return the end that policies for this direction select, and then the other end."""
        return (self.client, self.server) if direction is Direction.EGRESS else (self.server, self.client)


class Answer(StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    UNKNOWN = "unknown"


class Stage(StrEnum):
    """In the order that a connection meets them, which is also the alphabet's."""

    EGRESS = "egress"
    INGRESS = "ingress"
    MESH = "mesh"


@dataclass(frozen=True, slots=True)
class Ruling:
    answer: Answer
    why: str
    """A clause that names the rule."""
    by: tuple[str, ...] = ()
    """The deciding objects, the chief one first. Empty where none has a say."""
    wants_identity: bool = False
    """Whether it is a denial of a client that has no mesh identity, by a port that asks for one."""
    lacks_a_rule: bool = False
    """Whether it is a denial by network policies of which no rule matches."""
    by_client: bool = False
    """Whether it follows from what the client's own proxy is told to do."""

    @property
    def denies(self) -> bool:
        return self.answer is Answer.DENY


def agreed(rulings: list[Ruling], doubt: str) -> Ruling:
    """Merge the rulings for each way that things might be into one. `doubt` says what isn't known."""
    if len({ruling.answer for ruling in rulings}) == 1:
        return rulings[0]
    if unknown := next((ruling for ruling in rulings if ruling.answer is Answer.UNKNOWN), None):
        return unknown
    denial = next(ruling for ruling in rulings if ruling.denies)
    by = tuple(dict.fromkeys(ref for ruling in (denial, *rulings) for ref in ruling.by))
    return replace(denial, answer=Answer.UNKNOWN, why=doubt, by=by, wants_identity=False, lacks_a_rule=False)
