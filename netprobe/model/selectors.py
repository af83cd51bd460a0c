"""How policies pick pods: by their own labels, their namespace's and their service account's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from netprobe.model import texts

NAMESPACE_NAME = "kubernetes.io/metadata.name"
"""A namespace's label with its name. netprobe matches the names of accounts and address sets by the same key."""


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"
    # Only a CNI's own selectors have these. Each takes one value.
    CONTAINS = "contains"
    STARTS_WITH = "starts with"
    ENDS_WITH = "ends with"


OPPOSITES = {
    Operator.IN: Operator.NOT_IN,
    Operator.NOT_IN: Operator.IN,
    Operator.EXISTS: Operator.DOES_NOT_EXIST,
    Operator.DOES_NOT_EXIST: Operator.EXISTS,
}
"""Kubernetes' own operators."""
TEXT_TESTS = {
    Operator.CONTAINS: str.__contains__,
    Operator.STARTS_WITH: str.startswith,
    Operator.ENDS_WITH: str.endswith,
}


@dataclass(frozen=True, slots=True)
class Requirement:
    key: texts.LabelKey
    operator: Operator
    values: tuple[texts.LabelValue, ...] = ()

    def matches(self, labels: texts.Labels) -> bool:
        if self.operator in (Operator.IN, Operator.NOT_IN):
            return (labels.get(self.key) in self.values) == (self.operator is Operator.IN)
        if self.operator in TEXT_TESTS:
            return self.key in labels and TEXT_TESTS[self.operator](labels[self.key], self.values[0])
        return (self.key in labels) == (self.operator is Operator.EXISTS)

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


class Labelled(StrEnum):
    """Whose labels a requirement is about."""

    POD = "pod"
    NAMESPACE = "namespace"
    ACCOUNT = "account"
    CLUSTER = "cluster"
    """In a mesh of clusters. Which one netprobe is in isn't known."""


@dataclass(frozen=True, slots=True)
class Expression:
    """One requirement, or else `parts` of which all must hold. With `is_any`, one part is enough."""

    requirement: Requirement | None = None
    about: Labelled = Labelled.POD
    parts: "tuple[Expression, ...]" = ()
    is_any: bool = False
    is_negated: bool = False

    @classmethod
    def all_of(cls, *parts: "Expression") -> "Expression":
        terms = tuple(term for part in parts for term in part.terms())
        return terms[0] if len(terms) == 1 else cls(parts=terms)

    @classmethod
    def of_selector(cls, selector: Selector, about: Labelled) -> "Expression":
        return cls.all_of(*(cls(requirement, about) for requirement in selector.requirements))

    def negated(self) -> "Expression":
        if self.requirement and self.requirement.operator in OPPOSITES and not self.is_negated:
            return replace(self, requirement=replace(self.requirement, operator=OPPOSITES[self.requirement.operator]))
        return replace(self, is_negated=not self.is_negated)

    def terms(self) -> "tuple[Expression, ...]":
        """List the expressions that must all hold for this one to."""
        return (self,) if self.requirement or self.is_any or self.is_negated else self.parts

    def leaves(self) -> "Iterator[Expression]":
        if self.requirement:
            yield self
        for part in self.parts:
            yield from part.leaves()


@dataclass(frozen=True, slots=True)
class Pods:
    namespaces: Selector = field(default_factory=Selector)
    labels: Selector = field(default_factory=Selector)
    also: Expression | None = None
    """What a CNI's own selector asks for beyond what those two can say."""

    @classmethod
    def of(cls, namespace: str, labels: Selector) -> "Pods":
        """No namespace means all of them."""
        return cls(Selector.of({NAMESPACE_NAME: namespace} if namespace else {}), labels)

    @classmethod
    def matching(cls, expression: Expression) -> "Pods":
        """Put as much as fits into plain selectors, which are quick to match and can be explained."""
        plain: dict[Labelled, list[Requirement]] = {Labelled.NAMESPACE: [], Labelled.POD: []}
        others = []
        for term in expression.terms():
            wanted = term.requirement
            # Kubernetes has no way to say `in` of no values.
            is_plain = (
                wanted
                and wanted.operator in OPPOSITES
                and (wanted.values or wanted.operator not in (Operator.IN, Operator.NOT_IN))
            )
            if wanted and is_plain and term.about in plain and not term.is_negated:
                plain[term.about].append(wanted)
            else:
                others.append(term)
        namespaces, labels = (Selector(tuple(found)) for found in plain.values())
        return cls(namespaces, labels, Expression.all_of(*others) if others else None)

    @property
    def home(self) -> str:
        """The one namespace that they must be in, if there is such."""
        for requirement in self.namespaces.requirements:
            is_equality = requirement.operator is Operator.IN and len(requirement.values) == 1
            if is_equality and requirement.key == NAMESPACE_NAME:
                return requirement.values[0]
        return ""


def named(name: str, about: Labelled) -> Expression:
    return Expression(Requirement(NAMESPACE_NAME, Operator.IN, (name,)), about)
