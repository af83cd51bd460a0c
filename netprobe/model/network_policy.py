"""NetworkPolicy and the two admin kinds in one shape, and the policies of which only the reach is known."""

from dataclasses import dataclass, field
from enum import StrEnum

from netprobe.model import texts

NAMESPACE_NAME = "kubernetes.io/metadata.name"


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"


@dataclass(frozen=True, slots=True)
class Requirement:
    key: texts.LabelKey
    operator: Operator
    values: tuple[texts.LabelValue, ...] = ()

    def matches(self, labels: texts.Labels) -> bool:
        if self.operator in (Operator.EXISTS, Operator.DOES_NOT_EXIST):
            return (self.key in labels) == (self.operator is Operator.EXISTS)
        return (labels.get(self.key) in self.values) == (self.operator is Operator.IN)

    def __str__(self) -> str:
        """As kubectl's --selector takes it."""
        is_positive = self.operator in (Operator.IN, Operator.EXISTS)
        if len(self.values) > 1:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        if self.values:
            return f"{self.key}{'=' if is_positive else '!='}{self.values[0]}"
        return self.key if is_positive else f"!{self.key}"


@dataclass(frozen=True, slots=True)
class Selector:
    """With no requirements, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: texts.Labels) -> "Selector":
        return cls(tuple(Requirement(key, Operator.IN, (value,)) for key, value in sorted(labels.items())))

    def matches(self, labels: texts.Labels) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


@dataclass(frozen=True, slots=True)
class Pods:
    namespaces: Selector = field(default_factory=Selector)
    labels: Selector = field(default_factory=Selector)

    @classmethod
    def of(cls, namespace: str, labels: Selector) -> "Pods":
        """No namespace means all of them."""
        return cls(Selector.of({NAMESPACE_NAME: namespace} if namespace else {}), labels)

    @property
    def home(self) -> str:
        """The one namespace that they must be in, if there is such."""
        for requirement in self.namespaces.requirements:
            is_equality = requirement.operator is Operator.IN and len(requirement.values) == 1
            if is_equality and requirement.key == NAMESPACE_NAME:
                return requirement.values[0]
        return ""


@dataclass(frozen=True, slots=True)
class Block:
    cidr: texts.Address
    excepted: tuple[texts.Address, ...] = ()


@dataclass(frozen=True, slots=True)
class Peer:
    """One field is set."""

    pods: Pods | None = None
    block: Block | None = None
    nodes: Selector | None = None
    unevaluated: texts.Term = ""
    """The name of a field that netprobe doesn't evaluate."""


@dataclass(frozen=True, slots=True)
class Ports:
    protocol: texts.Term = "TCP"
    """Empty for an admin policy's named port, which takes the container's."""
    first: int = 1
    last: int = 65535
    name: texts.Port = ""


class Action(StrEnum):
    ALLOW = "Allow"
    DENY = "Deny"
    PASS = "Pass"


@dataclass(frozen=True, slots=True)
class Rule:
    """No peers means any, and so does no ports."""

    peers: tuple[Peer, ...] = ()
    ports: tuple[Ports, ...] = ()
    action: Action = Action.ALLOW
    name: texts.Opaque = ""


class Direction(StrEnum):
    INGRESS = "ingress"
    EGRESS = "egress"


class Tier(StrEnum):
    ADMIN = "admin"
    NAMESPACE = "namespace"
    BASELINE = "baseline"


@dataclass(frozen=True, slots=True)
class NetworkPolicy:
    ref: texts.Ref
    subject: Pods
    rules: dict[Direction, tuple[Rule, ...]]
    """It has no say in a direction that is left out."""
    tier: Tier = Tier.NAMESPACE
    priority: int = 0


class Layer(StrEnum):
    NETWORK = "network"
    LINKERD = "Linkerd"
    ISTIO = "Istio"


@dataclass(frozen=True, slots=True)
class Unevaluated:
    """An object, or a kind that couldn't be listed, that may decide a connection. Its subject errs on the wide side."""

    ref: texts.Ref
    why: str
    layer: Layer = Layer.NETWORK
    subject: Pods = field(default_factory=Pods)
    directions: tuple[Direction, ...] = tuple(Direction)
