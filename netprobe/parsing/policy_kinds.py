"""Describes a kind of policy object: its names, and the function that reads it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from netprobe.model import refs
from netprobe.model.network_policy import Direction, Layer, Unevaluated
from netprobe.model.rules import Item
from netprobe.model.selectors import Pods, Selector
from netprobe.parsing.fields import Fields

NOT_EVALUATED = "netprobe doesn't evaluate that kind"
INGRESS_ONLY, EGRESS_ONLY = (Direction.INGRESS,), (Direction.EGRESS,)


@dataclass(frozen=True)
class Heading:
    """What an object of any kind has besides its spec."""

    ref: str
    namespace: str
    version: str
    created: str
    document: Fields

    @property
    def name(self) -> str:
        return self.ref.rpartition("/")[2]

    @property
    def labels(self) -> dict[str, str]:
        return self.document.part("metadata").labels("labels")


@dataclass(frozen=True)
class Kind:
    group: str
    name: str
    read: Callable[[Heading, Fields], Item | None]
    """Takes the heading and the spec. Returns None for an object that has no say."""
    layer: Layer = Layer.NETWORK
    directions: tuple[Direction, ...] = tuple(Direction)
    namespaced: bool = True
    qualified: bool = False
    """Whether references carry the group, to tell it from a kind of the same name that is evaluated beside it."""
    other_group: str = ""
    """One that files may name, and a cluster may serve, in place of `group`."""
    beside_spec: tuple[str, ...] = ()
    """The top-level fields that it has beyond the usual ones."""
    root_namespace: str = ""
    """An object in this namespace applies in every namespace."""
    is_referred_to: bool = False
    """Whether it has a say only through the policies of its group, and so needn't be listed without one."""

    @property
    def in_each_group(self) -> "list[Kind]":
        return [self, *([replace(self, group=self.other_group)] if self.other_group else [])]

    @property
    def plural(self) -> str:
        name = self.name.lower()
        return f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"

    @property
    def resource(self) -> str:
        return f"{self.plural}.{self.group}"

    def ref(self, namespace: str, name: str) -> str:
        kind = f"{self.name.lower()}.{self.group}" if self.qualified else self.name.lower()
        return refs.namespaced(kind, namespace if self.namespaced else "", name)

    def heading(self, document: Fields, namespace: str) -> Heading:
        meta = document.part("metadata")
        namespace = (meta.text("namespace") or namespace) if self.namespaced else ""
        version = document.text("apiVersion").rpartition("/")[2]
        created = str(meta.values.get("creationTimestamp", ""))
        return Heading(self.ref(namespace, meta.required("name")), namespace, version, created, document)


def read_unevaluated(heading: Heading, _spec: Fields) -> Unevaluated:
    """Describe a network policy of which only the namespace is known."""
    return Unevaluated(heading.ref, NOT_EVALUATED, subject=Pods.of(heading.namespace, Selector()))


def read_unevaluated_egress(heading: Heading, spec: Fields) -> Unevaluated:
    return replace(read_unevaluated(heading, spec), directions=EGRESS_ONLY)
