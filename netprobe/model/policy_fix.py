"""What every fix for a denied call is written with: manifests, names that are free, and selectors that will last."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from netprobe.model import refs
from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.network_policy import Direction, NetworkPolicy, Peer, Ports
from netprobe.model.selectors import Operator, Pods, Selector

# The endings of label keys whose values change with every rollout, or from pod to pod.
PER_ROLLOUT = ("hash", "generation", "controller-uid", "pod-name", "-index")
# And of those that may change with a release.
PER_RELEASE = ("job-name", "version", "chart", "managed-by")


class ApiKind(NamedTuple):
    api_version: str
    kind: str


class Manifest(NamedTuple):
    purpose: str
    document: dict[str, Any]


class Allowance(NamedTuple):
    """What one manifest must allow."""

    purpose: str
    name: str
    denier: NetworkPolicy
    is_by_rule: bool
    """Whether one of the denier's rules denies it. Otherwise it is denied for lack of a rule."""
    subject: Pods
    direction: Direction
    rules: list[tuple[tuple[Ports, ...], list[Peer]]]


def manifest(purpose: str, kind: ApiKind, namespace: str, name: str, spec: dict[str, Any]) -> Manifest:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    document = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}
    # The purpose becomes a comment, which a line break would end.
    return Manifest(" ".join(purpose.split()), document)


def name_of(end: FlowEnd) -> str:
    return refs.split(end.pod.workload)[1] if end.pod else end.node or "outside"


def name_for(flow: Flow) -> str:
    return f"{name_of(flow.client)}-to-{name_of(flow.server)}-{flow.port}"


def as_written(selector: Selector) -> dict[str, Any]:
    """Write a selector as a manifest has it."""
    labels: dict[str, str] = {}
    expressions = []
    for requirement in selector.requirements:
        if requirement.operator is Operator.IN and len(requirement.values) == 1 and requirement.key not in labels:
            labels[requirement.key] = requirement.values[0]
        else:
            values = {"values": list(requirement.values)} if requirement.values else {}
            expressions.append({"key": requirement.key, "operator": requirement.operator.value} | values)
    return ({"matchLabels": labels} if labels else {}) | ({"matchExpressions": expressions} if expressions else {})


class FixWriter:
    def __init__(self, inventory: Inventory, mesh_label_domains: list[str]) -> None:
        self.inventory = inventory
        self._mesh_labels = [f"{domain}/" for domain in mesh_label_domains]
        self._given: set[str] = set()

    def free_name(self, kind: ApiKind, namespace: str, wanted: str, prefix: str = "") -> str:
        """Return a valid name near the wanted one. Applying a manifest must not replace an object of the user's."""
        taken, group = self.inventory.rules.items(), kind.api_version.partition("/")[0]
        # The references of some kinds carry the group.
        spellings = (kind.kind.lower(), f"{kind.kind.lower()}.{group}")
        name = wanted = prefix + re.sub("[^a-z0-9]+", "-", wanted.lower())[:58].strip("-")
        numbers = count(2)
        while any(
            ref in taken or ref in self._given for ref in (refs.namespaced(word, namespace, name) for word in spellings)
        ):
            name = f"{wanted}-{next(numbers)}"
        self._given.add(refs.namespaced(spellings[0], namespace, name))
        return name

    def lasting_labels(self, pod: Pod) -> dict[str, str]:
        """Pick the labels to select a pod's workload by. One that a release may change is used only if needed."""
        usable = {key: value for key, value in sorted(pod.labels.items()) if self._is_usable(key)}
        chosen = {key: value for key, value in usable.items() if not key.endswith(PER_RELEASE)}
        rivals = [other.labels for other in self._pods_in[pod.namespace] if other.workload != pod.workload]
        for key, value in usable.items():
            if not chosen or any(chosen.items() <= labels.items() and labels.get(key) != value for labels in rivals):
                chosen[key] = value
        return chosen

    def lasting_selector(self, pod: Pod, within: Selector | None = None) -> Selector:
        """Make a selector for the pod's workload, which selects no pod that `within` leaves out."""
        labels, others = self.lasting_labels(pod), []
        for requirement in within.requirements if within else ():
            if requirement.operator is Operator.IN and len(requirement.values) == 1:
                labels[requirement.key] = requirement.values[0]
            elif requirement.key not in labels:
                others.append(requirement)
        return Selector((*Selector.of(labels).requirements, *others))

    @cached_property
    def _pods_in(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self.inventory.pods:
            found[pod.namespace].append(pod)
        return found

    def _is_usable(self, key: str) -> bool:
        return not key.endswith(PER_ROLLOUT) and not any(domain in key for domain in self._mesh_labels)
