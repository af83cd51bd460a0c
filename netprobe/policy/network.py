"""NetworkPolicy, between the AdminNetworkPolicies that come before it and the baseline that comes after."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from netprobe.model import refs
from netprobe.model.flow import Answer, Flow, FlowEnd, Maybe, Ruling, agreed, all_of, any_of
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.network_policy import Action, Direction, Layer, NetworkPolicy, Peer, Tier
from netprobe.model.policy_scope import Scope, has_port
from netprobe.platforms import registry

UNSELECTED = Ruling(Answer.ALLOW, "no network policy selects it")
ON_THE_HOST = "one end is on the host network, which CNIs treat in different ways"
Selection = list[tuple[NetworkPolicy, Maybe]]


@dataclass
class _Outcomes:
    """The rulings that one tier may give, whether a flow may get past it undecided, and why that is in doubt."""

    rulings: list[Ruling] = field(default_factory=list)
    goes_on: bool = False
    doubt: str = ""


class NetworkJudge:
    def __init__(self, inventory: Inventory) -> None:
        self._scope = Scope(inventory)
        self._engine = registry.enforcer(inventory.platform).policy_engine(inventory)
        self.policies = {policy.ref: policy for policy in inventory.rules.network}
        self._by_home: dict[str, list[NetworkPolicy]] = defaultdict(list)
        for policy in inventory.rules.network:
            self._by_home[policy.subject.home].append(policy)
        self._in_namespace: dict[str, list[NetworkPolicy]] = {}
        self._selections: dict[object, dict[Tier, Selection]] = {}

    def judge(self, direction: Direction, flow: Flow) -> Ruling:
        if not _on_host(flow.client) and not _on_host(flow.server):
            return self._judge(direction, flow)
        # Most CNIs see only the node. Kubernetes lets them see the pod too.
        client, server = (replace(end, pod=None) if _on_host(end) else end for end in (flow.client, flow.server))
        return agreed(
            [self._judge(direction, replace(flow, client=client, server=server)), self._judge(direction, flow)],
            ON_THE_HOST,
        )

    def selecting(self, direction: Direction, pod: Pod) -> dict[Tier, Selection]:
        """Find the policies that may select the pod, each with whether it surely does."""
        key = (direction, pod.namespace, *pod.labels.items())
        if key not in self._selections:
            found = self._selections[key] = defaultdict[Tier, Selection](list)
            for policy in self._near(pod.namespace):
                if direction in policy.rules and (sure := self._scope.covers(policy.subject, pod)) is not False:
                    found[policy.tier].append((policy, sure))
        return self._selections[key]

    def _near(self, namespace: str) -> list[NetworkPolicy]:
        if namespace not in self._in_namespace:
            found = [
                policy
                for policy in (*self._by_home.get(namespace, ()), *self._by_home.get("", ()))
                if self._scope.covers_namespace(policy.subject.namespaces, namespace) is not False
            ]
            self._in_namespace[namespace] = sorted(found, key=lambda policy: (policy.priority, policy.ref))
        return self._in_namespace[namespace]

    def _judge(self, direction: Direction, flow: Flow) -> Ruling:
        subject, other = flow.ends(direction)
        if not subject.pod:
            return Ruling(Answer.ALLOW, "network policies select only pods")
        if other.pod and other.pod.uid and other.pod.uid == subject.pod.uid:
            return Ruling(Answer.ALLOW, "a pod may always reach itself")
        if direction is Direction.INGRESS and not other.pod and other.node and other.node == subject.node:
            return Ruling(Answer.ALLOW, "a node may always reach its own pods")
        if doubt := self._scope.doubt(Layer.NETWORK, direction, subject.pod):
            return doubt
        selected, total = self.selecting(direction, subject.pod), _Outcomes()
        for tier in (tier for tier in Tier if tier in selected):
            judge_tier = self._added_up if tier is Tier.NAMESPACE else self._in_order
            outcomes = judge_tier(selected[tier], direction, other, flow)
            total = _Outcomes(total.rulings + outcomes.rulings, doubt=total.doubt or outcomes.doubt)
            if not outcomes.goes_on:
                return agreed(total.rulings, total.doubt)
        last = Ruling(Answer.ALLOW, "no network policy denies it") if selected else UNSELECTED
        return agreed([*total.rulings, last], total.doubt)

    def _added_up(self, policies: Selection, direction: Direction, other: FlowEnd, flow: Flow) -> _Outcomes:
        """Judge by NetworkPolicies, which have no order: a flow passes if any rule allows it."""
        outcomes = _Outcomes()
        for policy, _ in policies:
            for ruling, _, doubt in self._matching(policy, direction, other, flow):
                if not doubt:
                    return _Outcomes([ruling])
                outcomes = _Outcomes([*outcomes.rulings, ruling], doubt=outcomes.doubt or doubt)
        if doubt := self._engine.may_allow((policy for policy, _ in policies), direction, flow):
            outcomes = _Outcomes([*outcomes.rulings, Ruling(Answer.ALLOW, doubt)], doubt=outcomes.doubt or doubt)
        # The one that was written for these pods is the one that lacks a rule. A default deny is meant as it is.
        ranked = sorted((policy for policy, _ in policies), key=lambda policy: not policy.rules[direction])
        by = tuple(policy.ref for policy in ranked)
        others = f", nor has any of the {len(by) - 1} others that do" if by[2:] else f", nor has {by[-1]}"
        side = "client" if direction is Direction.EGRESS else "server"
        why = f"{by[0]} selects the {side} and has no {direction} rule that allows it{others if by[1:] else ''}"
        outcomes.rulings.append(Ruling(Answer.DENY, why, by))
        return outcomes

    def _in_order(self, policies: Selection, direction: Direction, other: FlowEnd, flow: Flow) -> _Outcomes:
        """Judge by admin or baseline policies, of which the first rule that matches decides."""
        outcomes = _Outcomes()
        for priority, peers in groupby(policies, key=lambda entry: entry[0].priority):
            deciding = []
            for policy, selects in peers:
                for ruling, action, doubt in self._matching(policy, direction, other, flow):
                    doubt = doubt or ("" if selects else f"{policy.ref} selects by namespace labels that aren't known")
                    outcomes.doubt = outcomes.doubt or doubt
                    outcomes.goes_on |= action is Action.PASS
                    outcomes.rulings += [] if action is Action.PASS else [ruling]
                    if not doubt:
                        deciding.append(policy.ref)
                        break
            if deciding:
                tie = f"{' and '.join(deciding)} share priority {priority}, so which one decides is undefined"
                return replace(outcomes, doubt=outcomes.doubt or (tie if deciding[1:] else ""))
        return replace(outcomes, goes_on=True)

    def _matching(
        self, policy: NetworkPolicy, direction: Direction, other: FlowEnd, flow: Flow
    ) -> Iterator[tuple[Ruling, Action, str]]:
        """Yield the ruling and action of each rule that may match, and why the match is in doubt if it is."""
        for number, rule in enumerate(policy.rules[direction], 1):
            peers = [self._scope.is_peer(peer, other, policy.tier) for peer in rule.peers]
            match = all_of((has_port(rule, flow), any_of(peers) if peers else True))
            if match is not False:
                name = f"{direction} rule {rule.name or number} of {policy.ref}"
                denies = rule.action is Action.DENY
                answer, verb = (Answer.DENY, "denies") if denies else (Answer.ALLOW, "allows")
                doubt = "" if match else f"{name} {_doubt(rule.peers[peers.index(None)], other)}"
                if policy.tier is Tier.NAMESPACE and not doubt:
                    doubt = self._engine.may_deny(policy, rule, direction, flow)
                yield Ruling(answer, f"{name} {verb} it", (policy.ref,)), rule.action, doubt


def _on_host(end: FlowEnd) -> bool:
    return bool(end.pod and end.pod.host_network)


def _doubt(peer: Peer, end: FlowEnd) -> str:
    if peer.block and end.pod and not end.pod.host_network:
        holding = "holds" if end.addresses else "may hold"
        return f"names {peer.block.cidr}, which {holding} a pod's address, and CNIs differ on whether that matches"
    if peer.block:
        whose = refs.short(end.pod.workload) if end.pod else "the other end"
        return f"names {peer.block.cidr}, and the address of {whose} isn't known"
    if peer.unevaluated:
        return f"uses {peer.unevaluated}, which netprobe doesn't evaluate"
    return f"selects by {'node' if peer.nodes else 'namespace'} labels that aren't known"
