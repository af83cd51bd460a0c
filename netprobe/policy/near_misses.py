"""Finds the NetworkPolicy rules that would allow a denied flow but for one thing. One of them usually holds the slip.

Nothing here compares spellings, so a redacted snapshot gives the same rules as the original.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from netprobe.model import refs
from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.index import Index
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Action, Block, Direction, NetworkPolicy, Peer, Rule, Tier
from netprobe.model.policy_scope import has_port, holds
from netprobe.model.selectors import NAMESPACE_NAME, Pods, Requirement, Selector
from netprobe.platforms import registry


class Mismatch(Enum):
    """The one thing in which a rule and a flow differ, the most telling first."""

    PROTOCOL = auto()
    SERVICE_PORT = auto()
    """The rule has the Service's port, and policies see the pod's."""
    PORT_NAME = auto()
    """The rule names a port that the server's pod doesn't declare."""
    SELECTS_NO_POD = auto()
    """The rule matches, but its policy's own podSelector selects nothing."""
    BOTH_SELECTORS = auto()
    """A peer has a podSelector and a namespaceSelector, and would match if those were two peers."""
    OWN_NAMESPACE = auto()
    """A podSelector matches, but has no namespaceSelector beside it."""
    EXCEPTED = auto()
    IN_CLUSTER = auto()
    """An address range holds a pod or a node, and the CNI matches only outside hosts by address."""
    NAMESPACE_LABELS = auto()
    POD_LABELS = auto()
    PORT = auto()
    ADDRESS = auto()


@dataclass(frozen=True, kw_only=True, slots=True)
class NearMiss:
    mismatch: Mismatch
    flow: Flow
    direction: Direction
    policy: NetworkPolicy
    number: int
    """The rule's place in its policy, from 1."""
    peer: Peer | None = None
    """The one that comes nearest, if it is the peers that don't match."""
    unmet: tuple[Requirement, ...] = ()
    """What a selector asks for in vain."""
    labels: tuple[tuple[str, str], ...] = ()
    """What the pod or the namespace has under those keys."""
    is_likely_slip: bool = True
    """False if the rule makes sense as it is, and may just be meant for other calls."""

    @property
    def rule(self) -> Rule:
        return self.policy.rules[self.direction][self.number - 1]

    @property
    def rank(self) -> tuple[bool, int, int]:
        return not self.is_likely_slip, self.mismatch.value, len(self.unmet)


@dataclass(frozen=True)
class _Attempt:
    """One rule, held against one flow."""

    flow: Flow
    direction: Direction
    policy: NetworkPolicy
    number: int

    def missed(
        self,
        mismatch: Mismatch,
        peer: Peer | None = None,
        selector: Selector | None = None,
        labels: dict[str, str] | None = None,
        *,
        is_likely_slip: bool = True,
    ) -> NearMiss:
        labels = labels or {}
        unmet = tuple(wanted for wanted in (selector.requirements if selector else ()) if not wanted.matches(labels))
        return NearMiss(
            mismatch=mismatch,
            flow=self.flow,
            direction=self.direction,
            policy=self.policy,
            number=self.number,
            peer=peer,
            unmet=unmet,
            labels=tuple({wanted.key: labels[wanted.key] for wanted in unmet if wanted.key in labels}.items()),
            is_likely_slip=is_likely_slip,
        )


class NearMissFinder:
    def __init__(self, index: Index) -> None:
        self._index, self._engine = index, registry.policy_engine(index.inventory)
        self._scope = self._engine.scope
        self._policies_in: dict[str, list[NetworkPolicy]] = {}
        for policy in index.inventory.rules.network:
            # One that is a single requirement away can be put into words only if it has plain selectors.
            if policy.tier in (Tier.NAMESPACE, Tier.NAMED) and not policy.subject.also:
                self._policies_in.setdefault(policy.subject.home, []).append(policy)
        self._in_use: dict[Pods, bool] = {}

    def find(self, flow: Flow, direction: Direction) -> list[NearMiss]:
        """List the near misses of a flow that NetworkPolicies deny in this direction, the most telling first."""
        found: list[NearMiss] = []
        if pod := flow.ends(direction)[0].pod:
            for policy in (*self._policies_in.get(pod.namespace, ()), *self._policies_in.get("", ())):
                if self._scope.covers_namespace(policy.subject.namespaces, pod.namespace):
                    found += self._of_policy(policy, pod, flow, direction)
        return sorted(found, key=lambda miss: miss.rank)

    def _of_policy(self, policy: NetworkPolicy, pod: Pod, flow: Flow, direction: Direction) -> Iterator[NearMiss]:
        applies = policy.subject.labels.matches(pod.labels)
        if not applies and self._selects_any(policy.subject):
            return
        other = flow.ends(direction)[1]
        for number, rule in enumerate(policy.rules.get(direction, ()), 1):
            if rule.action is not Action.ALLOW or rule.conditions:
                continue
            attempt = _Attempt(flow, direction, policy, number)
            has_peer = not rule.peers or any(
                self._engine.is_peer(peer, flow, other, policy.tier) for peer in rule.peers
            )
            if not applies:
                if has_peer and has_port(rule, flow):
                    yield attempt.missed(Mismatch.SELECTS_NO_POD, None, policy.subject.labels, pod.labels)
            elif has_port(rule, flow) and not has_peer:
                yield from filter(None, (self._of_peer(attempt, peer, other) for peer in rule.peers))
            elif has_peer and not has_port(rule, flow):
                mismatch = _of_ports(rule, flow)
                yield attempt.missed(mismatch, is_likely_slip=mismatch is not Mismatch.PORT)

    def _of_peer(self, attempt: _Attempt, peer: Peer, end: FlowEnd) -> NearMiss | None:
        if peer.pods and end.pod and not peer.pods.also:
            return self._of_selectors(attempt, peer, peer.pods, end.pod)
        if not peer.block or peer.sets or not end.addresses:
            return None
        if holds([peer.block], end):
            is_passed_over = self._engine.is_in_block([peer.block], attempt.flow, end, attempt.policy.tier) is False
            # A range as wide as everything is written for outside hosts.
            is_meant = not peer.block.cidr.endswith("/0")
            return attempt.missed(Mismatch.IN_CLUSTER, peer, is_likely_slip=is_meant) if is_passed_over else None
        if holds([Block(peer.block.cidr)], end):
            return attempt.missed(Mismatch.EXCEPTED, peer)
        return None if end.pod else attempt.missed(Mismatch.ADDRESS, peer, is_likely_slip=False)

    def _of_selectors(self, attempt: _Attempt, peer: Peer, wanted: Pods, pod: Pod) -> NearMiss | None:
        home = attempt.policy.subject.home
        has_labels = wanted.labels.matches(pod.labels)
        in_namespace = self._scope.covers_namespace(wanted.namespaces, pod.namespace)
        if in_namespace is None or has_labels == in_namespace:
            return None
        is_idle = not self._selects_any(wanted)
        is_standard = refs.kind(attempt.policy.ref) == "networkpolicy"
        if (
            is_standard
            and is_idle
            and wanted.home != home
            and wanted.labels.requirements
            and wanted.namespaces.requirements
        ):
            is_met_at_home = self._selects_any(Pods.of(home, wanted.labels))
            if is_met_at_home and (in_namespace or pod.namespace == home):
                return attempt.missed(Mismatch.BOTH_SELECTORS, peer)
        if in_namespace:
            return attempt.missed(Mismatch.POD_LABELS, peer, wanted.labels, pod.labels, is_likely_slip=is_idle)
        if home and wanted.home == home:
            return attempt.missed(Mismatch.OWN_NAMESPACE, peer, is_likely_slip=is_idle)
        labels = self._index.inventory.namespaces.get(pod.namespace, {}) | {NAMESPACE_NAME: pod.namespace}
        return attempt.missed(Mismatch.NAMESPACE_LABELS, peer, wanted.namespaces, labels, is_likely_slip=is_idle)

    def _selects_any(self, wanted: Pods) -> bool:
        """Tell whether any pod matches, or would once its workload is scaled up or run."""
        if wanted not in self._in_use:
            names = [wanted.home] if wanted.home else {*self._index.pods_in, *self._index.workloads_in}
            self._in_use[wanted] = any(
                self._has_match(name, wanted.labels)
                for name in names
                if self._scope.covers_namespace(wanted.namespaces, name) is not False
            )
        return self._in_use[wanted]

    def _has_match(self, namespace: str, selector: Selector) -> bool:
        pods, workloads = self._index.pods_in.get(namespace, ()), self._index.workloads_in.get(namespace, ())
        # A survey of some namespaces knows nothing of the others' pods.
        if not pods and not workloads:
            return namespace in self._index.inventory.namespaces
        labelled = (*(pod.labels for pod in pods), *(workload.labels for workload in workloads))
        return any(map(selector.matches, labelled))


def _of_ports(rule: Rule, flow: Flow) -> Mismatch:
    server = flow.server.pod
    declared = server.ports if server else {}
    for ports in rule.ports:
        has_number = declared.get(ports.name) == flow.port if ports.name else ports.first <= flow.port <= ports.last
        if has_number and ports.protocol not in ("", flow.protocol):
            return Mismatch.PROTOCOL
    same_protocol = [ports for ports in rule.ports if ports.protocol in ("", flow.protocol)]
    if any(not ports.name and ports.first == ports.last == flow.dialled_port for ports in same_protocol):
        return Mismatch.SERVICE_PORT
    if server and all(ports.name and ports.name not in declared for ports in rule.ports):
        return Mismatch.PORT_NAME
    return Mismatch.PORT
