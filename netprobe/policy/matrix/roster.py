"""Numbers the pods that stand for the workloads, so that a set of them is one integer with a bit for each.

Asking whom a selector matches then takes a few operations on integers, however many workloads there are.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress
from typing import TypeVar

from netprobe.model import refs
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.selectors import NAMESPACE_NAME, Labelled, Operator, Pods, Requirement, Selector

T = TypeVar("T")
U = TypeVar("U")
Group = int
"""A set of pods, or of workloads."""

# Up to this many members, finding each bit is quicker than going through them all.
FEW = 24
AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


def first_of(group: Group) -> int:
    return (group & -group).bit_length() - 1


def members(group: Group, among: Sequence[T]) -> list[T]:
    if group.bit_count() > FEW:
        return list(compress(among, f"{group:b}"[::-1].encode().translate(AS_FLAGS)))
    found = []
    while group:
        found.append(among[first_of(group)])
        group &= group - 1
    return found


def split(group: Group, dividers: Iterable[Group]) -> list[Group]:
    """Cut a group into parts, each of which is wholly inside or wholly outside each divider."""
    parts = [group] if group else []
    for divider in dividers:
        if (inside := group & divider) and inside != group:
            parts = [piece for part in parts for piece in (part & inside, part & ~inside) if piece]
    return parts


def variants(inventory: Inventory) -> dict[str, list[Pod]]:
    """Pick one pod of each kind for each workload. Labels that nothing selects by, such as a hash, set none apart."""
    keys = _selecting_keys(inventory)
    found: dict[str, dict[object, Pod]] = defaultdict(dict)
    for pod in inventory.pods:
        labels = frozenset(label for label in pod.labels.items() if label[0] in keys)
        kind = (pod.account, pod.proxy, pod.host_network, labels, *pod.ports.items(), *pod.protocols.items())
        found[pod.workload].setdefault(kind, pod)
    return {workload: list(pods.values()) for workload, pods in found.items()}


def _selecting_keys(inventory: Inventory) -> set[str]:
    rules = inventory.rules
    selections = [item.subject for item in rules.unevaluated]
    for policy in rules.network:
        selections += [part.subject for part in (policy, *policy.others)]
        selections += [peer.pods for rule in policy.every_rule() for peer in rule.every_peer() if peer.pods]
    keys = {key for service in inventory.services for key in service.selector}
    for pods in selections:
        keys.update(requirement.key for requirement in pods.labels.requirements)
        keys.update(leaf.requirement.key for leaf in (pods.also.leaves() if pods.also else ()) if leaf.requirement)
    return keys


class _Labels:
    """Which pods have each label: their own, their namespace's or their account's."""

    def __init__(self) -> None:
        self._with_value: dict[str, dict[str, Group]] = defaultdict(lambda: defaultdict(int))
        self._everyone = self._unknown = 0

    def add(self, bit: Group, labels: dict[str, str] | None, name: str = "") -> None:
        """`labels` is None if only the name is known."""
        self._everyone |= bit
        self._unknown |= bit if labels is None else 0
        for key, value in ((labels or {}) | ({NAMESPACE_NAME: name} if name else {})).items():
            self._with_value[key][value] |= bit

    def matching(self, requirement: Requirement) -> tuple[Group, Group]:
        """Return those that surely match, and those that may."""
        by_value = self._with_value[requirement.key]
        is_listed = requirement.operator in (Operator.IN, Operator.NOT_IN)
        without_label, differing = requirement.matches({}), 0
        for value in requirement.values if is_listed else by_value:
            if requirement.matches({requirement.key: value}) != without_label:
                differing |= by_value.get(value, 0)
        found = self._everyone & ~differing if without_label else differing
        unknown = 0 if requirement.key == NAMESPACE_NAME else self._unknown
        return found & ~unknown, found | unknown


class Roster:
    """A workload's first pod has the workload's own number. Its second comes one round of all workloads later."""

    def __init__(self, inventory: Inventory, workloads: Sequence[str] = ()) -> None:
        """`workloads` may name more than the inventory has, so that two rosters number them alike."""
        pods_of = variants(inventory)
        self.workloads = list(workloads) or sorted(pods_of)
        self.pods: dict[int, Pod] = {}
        self.numbers_of: list[list[int]] = []
        for position, workload in enumerate(self.workloads):
            own = {position + turn * len(self.workloads): pod for turn, pod in enumerate(pods_of.get(workload, ()))}
            self.pods |= own
            self.numbers_of.append(list(own))
        self.rounds = max(map(len, self.numbers_of), default=0)
        self.everyone = sum(1 << number for number in self.pods)
        self.present = self.everyone & ((1 << len(self.workloads)) - 1)
        """The workloads that the inventory has."""
        self.on_host = self.grouped_by(lambda pod: pod.host_network).get(True, 0)
        self.by_namespace = list(self.grouped_by(lambda pod: pod.namespace).values())
        self._labels = {about: _Labels() for about in (Labelled.POD, Labelled.NAMESPACE, Labelled.ACCOUNT)}
        for number, pod in self.pods.items():
            of_account = inventory.object_labels.get(refs.namespaced("serviceaccount", pod.namespace, pod.account))
            self._labels[Labelled.POD].add(1 << number, pod.labels)
            self._labels[Labelled.NAMESPACE].add(1 << number, inventory.namespaces.get(pod.namespace), pod.namespace)
            self._labels[Labelled.ACCOUNT].add(1 << number, of_account, pod.account)
        self._matching: dict[tuple[Requirement, Labelled], tuple[Group, Group]] = {}
        self._by_port: dict[str, list[Group]] = {}

    def grouped_by(self, trait: Callable[[Pod], Hashable]) -> dict[Hashable, Group]:
        found: dict[Hashable, Group] = defaultdict(int)
        for number, pod in self.pods.items():
            found[trait(pod)] |= 1 << number
        return found

    def workloads_in(self, group: Group, turn: int) -> Group:
        """Return the workloads whose first pod, or second, and so on, is in the group."""
        return (group >> turn * len(self.workloads)) & self.present

    def dividers_of(self, pods: Pods) -> list[Group]:
        """The first holds all that the selection may cover. Pods that no divider parts get the same answer from it."""
        surely, perhaps = self._selected(pods.namespaces, Labelled.NAMESPACE)
        perhaps &= self._selected(pods.labels, Labelled.POD)[0]
        dividers = [perhaps, perhaps & surely]
        for leaf in pods.also.leaves() if pods.also else ():
            if leaf.requirement and leaf.about in self._labels:
                dividers += [perhaps & group for group in self._matched(leaf.requirement, leaf.about)]
        return dividers

    def by_named_port(self, name: str) -> list[Group]:
        """Group the pods by what a port's name means on them."""
        if name not in self._by_port:
            meanings = self.grouped_by(lambda pod: (pod.ports.get(name), pod.protocols.get(name)))
            self._by_port[name] = list(meanings.values())
        return self._by_port[name]

    def _selected(self, selector: Selector, about: Labelled) -> tuple[Group, Group]:
        surely = perhaps = self.everyone
        for requirement in selector.requirements:
            matched = self._matched(requirement, about)
            surely, perhaps = surely & matched[0], perhaps & matched[1]
        return surely, perhaps

    def _matched(self, requirement: Requirement, about: Labelled) -> tuple[Group, Group]:
        if (found := self._matching.get((requirement, about))) is None:
            found = self._matching[requirement, about] = self._labels[about].matching(requirement)
        return found


def overlay(parts: list[tuple[Group, T]], layer: list[tuple[Group, U]]) -> Iterator[tuple[Group, T, U | None]]:
    """Cut each part where the layer's groups end. Yield each piece with its own value and the layer's, if any."""
    for group, value in parts:
        for other, above in layer:
            if both := group & other:
                yield both, value, above
                if not (group := group & ~both):
                    break
        if group:
            yield group, value, None
