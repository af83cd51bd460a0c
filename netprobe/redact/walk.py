"""Rebuilds a snapshot with every text in it redacted."""

import hashlib
from collections.abc import Iterator
from enum import Enum
from typing import Any, TypeVar, cast

from netprobe.model.diagnostic import Diagnostic
from netprobe.model.gate import URL, expectation_id
from netprobe.model.inventory import Inventory
from netprobe.model.mesh import Authorization
from netprobe.model.network_policy import Unevaluated
from netprobe.model.probe import Result
from netprobe.model.question import End
from netprobe.model.selectors import NAMESPACE_NAME, TEXT_TESTS, Operator, Requirement, Selector
from netprobe.model.snapshot import Snapshot, Watch
from netprobe.policy.agents import POD_AGENT_LABELS
from netprobe.redact import sentences
from netprobe.redact.authorization_rules import AuthorizationRules
from netprobe.redact.fields import Shape, Treatment, field_shapes
from netprobe.redact.names import Names
from netprobe.redact.values import named_in_message

T = TypeVar("T")
HOLDS_NO_TEXT = (int, float, Enum, type(None))


class Walk:
    def __init__(self, names: Names, snapshot: Snapshot) -> None:
        self._names, self._rules = names, AuthorizationRules(names, snapshot)
        self._snapshot = snapshot
        self._done: dict[tuple[Treatment, str], str] = {}
        for target, selector in snapshot.gate.origins.items():
            shown = _origin_id(self.over(selector), self.over(target, Names.url))
            self._done[Names.finding_id, _origin_id(selector, target)] = shown

    def over(self, value: T, shape: Shape = Names.whole) -> T:
        return value if isinstance(value, HOLDS_NO_TEXT) else cast(T, self._rebuilt(value, shape))

    def digest(self) -> bytes:
        """Hash every text as it was. The pods' uids are among them, so no reader of the output can guess it."""
        return hashlib.blake2b("\0".join(text for _, text in self._done).encode(errors="replace")).digest()

    def _rebuilt(self, value: object, shape: Shape) -> object:
        if isinstance(value, str):
            return self._text(value, shape if callable(shape) else Names.whole)
        if isinstance(value, tuple):
            # A pair of treatments is for one pair, or for each in a list of them.
            if callable(shape) or all(isinstance(part, tuple) for part in value):
                return tuple([self.over(part, shape) for part in value])
            return tuple(self.over(part, half) for part, half in zip(value, shape, strict=True))
        if isinstance(value, dict):
            of_keys, of_values = (shape, shape) if callable(shape) else shape
            return {self.over(key, of_keys): self.over(part, of_values) for key, part in value.items()}
        sort: type = type(value)
        shown = self._own_fields(value)
        for name, own_shape in field_shapes(sort):
            if name not in shown:
                # Most fields are empty, and a large cluster has millions.
                shown[name] = (part := getattr(value, name)) and self.over(part, own_shape)
        return sort(**shown)

    def _text(self, text: str, treatment: Treatment) -> str:
        if (shown := self._done.get((treatment, text))) is None:
            shown = self._done[treatment, text] = treatment(self._names, text)
        return shown

    def _own_fields(self, value: object) -> dict[str, Any]:
        """Redact the fields that a table of treatments can't describe, as they depend on the fields beside them."""
        if isinstance(value, Result):
            flaw = self.over(value.flaw)
            return {"flaw": flaw, "detail": value.detail and sentences.result_detail(value, flaw)}
        if isinstance(value, Diagnostic):
            named = value.subjects.items()
            return {"subjects": {kind: named_in_message(self._names, kind, text) for kind, text in named}}
        if isinstance(value, Unevaluated):
            return {"why": sentences.unevaluated_reason(value)}
        if isinstance(value, Requirement) and value.operator in TEXT_TESTS:
            # Aliases share no text with their names, so the test gives way to a list of the values that pass it.
            passing = (text for text in self._label_values(value.key) if value.matches({value.key: text}))
            return {"operator": Operator.IN, "values": self.over(tuple(sorted(set(passing))), Names.value)}
        if isinstance(value, Watch):
            return {"held": tuple(map(sentences.with_summary, self.over(value.held)))}
        if isinstance(value, Authorization):
            return {"rules": tuple(map(self._rules.rule, value.rules))}
        if isinstance(value, End) and value.kind == URL:
            return {"name": self.over(value.name, Names.url)}
        if isinstance(value, Snapshot):
            return {"kubectl": ("kubectl",)}
        return {}

    def _label_values(self, key: str) -> Iterator[str]:
        """Yield every value that a policy may find under this key."""
        for inventory in self._snapshot.inventories:
            yield from self._label_values_in(inventory, key)

    def _label_values_in(self, inventory: Inventory, key: str) -> Iterator[str]:
        if key == NAMESPACE_NAME:
            yield from (name for pod in inventory.pods for name in (pod.namespace, pod.account))
            yield from (*inventory.namespaces, self._snapshot.agent_namespace, "default")
        labelled = (
            *(each.labels for each in inventory.pods),
            *(each.labels for each in inventory.workloads),
            *(each.labels for each in inventory.rules.address_sets),
            *inventory.namespaces.values(),
            *inventory.object_labels.values(),
            POD_AGENT_LABELS,
        )
        yield from (labels[key] for labels in labelled if key in labels)


def _origin_id(selector: Selector, target: str) -> str:
    """The gate makes this up for a target whose `from` matches no node, and a waiver may name it."""
    return expectation_id(f"nodes {selector} must reach {target}")
