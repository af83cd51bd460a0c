"""Judges one direction of a flow by the network policies: Kubernetes' own kinds, and those of the CNIs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from netprobe.model import addresses, refs
from netprobe.model.flow import Answer, Flow, FlowEnd, Maybe, Ruling, agreed, all_of, any_of, negated
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.network_policy import (
    DEFAULT_TIER,
    Action,
    Condition,
    Direction,
    Layer,
    NetworkPolicy,
    Peer,
    Rule,
    Tier,
)
from netprobe.model.policy_scope import Scope, has_port, is_port
from netprobe.model.selector_index import SelectorIndex
from netprobe.model.selectors import Pods
from netprobe.platforms import registry
from netprobe.policy.tiers import Round, Selection, rounds_of

UNSELECTED = Ruling(Answer.ALLOW, "no network policy selects it")
ON_THE_HOST = "one end is on the host network, which CNIs treat in different ways"


@dataclass
class _Outcomes:
    """The rulings that one tier may give, whether a flow may get past it undecided, and why that is in doubt."""

    rulings: list[Ruling] = field(default_factory=list)
    goes_on: bool = False
    doubt: str = ""

    def add(self, ruling: Ruling, doubt: str = "") -> "_Outcomes":
        self.rulings.append(ruling)
        self.doubt = self.doubt or doubt
        return self


class NetworkJudge:
    def __init__(self, inventory: Inventory) -> None:
        self.engine = registry.policy_engine(inventory)
        self._scope, self._tiers = self.engine.scope, inventory.rules.tiers
        implied = (
            NetworkPolicy(settings.ref, Pods(), dict.fromkeys(Direction, ()))
            for settings in inventory.rules.enforcer
            if settings.denies_by_default
        )
        self.policies = {policy.ref: policy for policy in (*inventory.rules.network, *implied)}
        self._by_home: dict[str, list[NetworkPolicy]] = defaultdict(list)
        for policy in (part for whole in self.policies.values() for part in (whole, *whole.others)):
            self._by_home[policy.subject.home].append(policy)
        self._in_namespace: dict[str, SelectorIndex[NetworkPolicy]] = {}
        self._selections: dict[object, tuple[dict[Tier, Selection], list[Round]]] = {}

    def judge(self, direction: Direction, flow: Flow) -> Ruling:
        if not _on_host(flow.client) and not _on_host(flow.server):
            return self._judge(direction, flow)
        client, server = (replace(end, pod=None) if _on_host(end) else end for end in (flow.client, flow.server))
        as_nodes = self._judge(direction, replace(flow, client=client, server=server))
        # A manifest's pod has no node yet.
        if not self.engine.may_select_host_network_pods and not client.is_outside and not server.is_outside:
            return as_nodes
        return agreed([as_nodes, self._judge(direction, flow)], ON_THE_HOST)

    def selecting(self, direction: Direction, pod: Pod) -> dict[Tier, Selection]:
        """Find the policies that may select the pod, each with whether it surely does."""
        return self._selection(direction, pod)[0]

    def _selection(self, direction: Direction, pod: Pod) -> tuple[dict[Tier, Selection], list[Round]]:
        key = (direction, pod.namespace, pod.account, *pod.labels.items())
        if key not in self._selections:
            found = defaultdict[Tier, Selection](list)
            for policy in self._near(pod.namespace).candidates(pod.labels):
                if direction in policy.rules and (sure := self._scope.covers(policy.subject, pod)) is not False:
                    found[policy.tier].append((policy, sure))
            self._selections[key] = found, rounds_of(found, self._tiers)
        return self._selections[key]

    def _near(self, namespace: str) -> SelectorIndex[NetworkPolicy]:
        if namespace not in self._in_namespace:
            found = [
                policy
                for policy in (*self._by_home.get(namespace, ()), *self._by_home.get("", ()))
                if self._scope.covers_namespace(policy.subject.namespaces, namespace) is not False
            ]
            found.sort(key=lambda policy: (policy.priority, policy.ref))
            self._in_namespace[namespace] = SelectorIndex((policy.subject.labels, policy) for policy in found)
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
        if not (rounds := self._selection(direction, subject.pod)[1]):
            return UNSELECTED
        flow, total = _in_one_family(flow), _Outcomes()
        for tier in rounds:
            if tier.missing_tier:
                ref = tier.ranks[0][0][0].ref
                return Ruling(Answer.UNKNOWN, f"{ref} is in the tier {tier.missing_tier}, which isn't defined", (ref,))
            outcomes = (self._added_up if tier.adds_up else self._in_order)(tier, direction, flow)
            total = _Outcomes(total.rulings + outcomes.rulings, doubt=total.doubt or outcomes.doubt)
            if not outcomes.goes_on:
                return agreed(total.rulings, total.doubt)
        return agreed([*total.rulings, Ruling(Answer.ALLOW, "no network policy denies it")], total.doubt)

    def _added_up(self, tier: Round, direction: Direction, flow: Flow) -> _Outcomes:
        """Judge by policies that have no order: a flow passes if some rule allows it, and none denies it."""
        [policies], outcomes = tier.ranks, _Outcomes()
        for ruling, doubt in self._of_action(Action.DENY, policies, direction, flow):
            if not doubt:
                return _Outcomes([ruling])
            outcomes.add(ruling, doubt)
        allowing, is_inspected = _Outcomes(), False
        for ruling, doubt in self._of_action(Action.ALLOW, policies, direction, flow):
            # A rule that allows all requests takes away the effect of one that allows only some.
            if not doubt and ruling.answer is Answer.ALLOW:
                return outcomes.add(ruling)
            is_inspected |= not doubt
            allowing.add(ruling, doubt)
        outcomes = _Outcomes(outcomes.rulings + allowing.rulings, doubt=outcomes.doubt or allowing.doubt)
        if doubt := self.engine.may_allow((policy for policy, _ in policies), direction, flow):
            outcomes.add(Ruling(Answer.ALLOW, doubt), doubt)
        return outcomes if is_inspected else _at_the_end(outcomes, policies, direction)

    def _in_order(self, tier: Round, direction: Direction, flow: Flow) -> _Outcomes:
        """Judge by policies of which the first rule that matches decides."""
        outcomes = _Outcomes()
        for rank in tier.ranks:
            deciding = []
            for policy, selects in rank:
                for ruling, action, doubt in self._matching(policy, selects, direction, flow):
                    outcomes.doubt = outcomes.doubt or doubt
                    outcomes.goes_on |= action is Action.PASS
                    outcomes.rulings += [] if action is Action.PASS else [ruling]
                    if not doubt:
                        deciding.append(policy.ref)
                        break
            if deciding:
                tie = (
                    f"{' and '.join(deciding)} share priority {rank[0][0].priority}, so which one decides is undefined"
                )
                return replace(outcomes, doubt=outcomes.doubt or (tie if deciding[1:] else ""))
        if tier.passes:
            return replace(outcomes, goes_on=True)
        return _at_the_end(outcomes, [entry for rank in tier.ranks for entry in rank], direction)

    def _of_action(
        self, action: Action, policies: Selection, direction: Direction, flow: Flow
    ) -> Iterator[tuple[Ruling, str]]:
        for policy, selects in policies:
            yield from (
                (ruling, doubt) for ruling, _, doubt in self._matching(policy, selects, direction, flow, action)
            )

    def _matching(
        self, policy: NetworkPolicy, selects: Maybe, direction: Direction, flow: Flow, only: Action | None = None
    ) -> Iterator[tuple[Ruling, Action, str]]:
        """Yield the ruling and action of each rule that may match, and why the match is in doubt if it is."""
        other = flow.ends(direction)[1]
        # Policies that add up list their rules of each action apart.
        for number, rule in enumerate((rule for rule in policy.rules[direction] if only in (None, rule.action)), 1):
            if rule.action is Action.LOG or not has_port(rule, flow):
                continue
            parts = [(Condition(rule.peers), other)] if rule.peers else []
            parts += [(each, flow.client if each.is_of_client else flow.server) for each in rule.conditions]
            held = [self._holds(condition, flow, end, policy.tier) for condition, end in parts]
            if (match := all_of(held)) is False:
                continue
            name = f"{direction}{' deny' if only is Action.DENY else ''} rule {rule.name or number} of {policy.ref}"
            doubt = ""
            if not match:
                condition, end = parts[held.index(None)]
                unsure = (peer for peer in condition.peers if self.engine.is_peer(peer, flow, end, policy.tier) is None)
                doubt = f"{name} {_doubt(next(unsure), end, self._scope)}"
            elif not selects:
                doubt = _unsure_selection(policy)
            elif policy.tier is Tier.NAMESPACE and rule.action is Action.ALLOW:
                doubt = self.engine.may_deny(policy, rule, direction, flow)
            yield _ruling_of(rule, name, policy, flow), rule.action, doubt

    def _holds(self, condition: Condition, flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        found: Maybe = any(is_port(ports, flow) for ports in condition.ports)
        found = found or any_of(self.engine.is_peer(peer, flow, end, tier) for peer in condition.peers)
        return negated(found) if condition.is_negated else found


def _ruling_of(rule: Rule, name: str, policy: NetworkPolicy, flow: Flow) -> Ruling:
    if rule.action is Action.DENY:
        return Ruling(Answer.DENY, f"{name} denies it", (policy.ref,))
    if rule.ports and all(ports.is_inspected for ports in rule.ports if is_port(ports, flow)):
        why = f"{name} allows only some requests, by layer 7 rules that netprobe doesn't evaluate"
        return Ruling(Answer.UNKNOWN, why, (policy.ref,))
    return Ruling(Answer.ALLOW, f"{name} allows it", (policy.ref,))


def _at_the_end(outcomes: _Outcomes, policies: Selection, direction: Direction) -> _Outcomes:
    """Add what becomes of a flow that no rule of a tier matches: it is denied if some policy there isolates the pod."""
    isolating = [(policy, sure) for policy, sure in policies if direction not in policy.open_by_default]
    surely = [policy for policy, sure in isolating if sure]
    outcomes.goes_on |= not surely
    if not isolating:
        return outcomes
    # The one that was written for these pods is the one that lacks a rule. A default deny is meant as it is.
    ranked = sorted(
        surely or (policy for policy, _ in isolating),
        key=lambda policy: (not policy.rules[direction], not policy.subject.home),
    )
    by = tuple(dict.fromkeys(policy.ref for policy in ranked))
    others = f", nor has any of the {len(by) - 1} others that do" if by[2:] else f", nor has {by[-1]}"
    side = "client" if direction is Direction.EGRESS else "server"
    why = f"{by[0]} selects the {side} and has no {direction} rule that allows it{others if by[1:] else ''}"
    if ranked[0].tier is Tier.NAMED and ranked[0].tier_name != DEFAULT_TIER:
        why += f"; the tier {ranked[0].tier_name} denies whatever no rule in it allows or passes on"
    return outcomes.add(Ruling(Answer.DENY, why, by, lacks_a_rule=True), "" if surely else _unsure_selection(ranked[0]))


def _on_host(end: FlowEnd) -> bool:
    return bool(end.pod and end.pod.host_network)


def _in_one_family(flow: Flow) -> Flow:
    """A dual-stack client sends from its address in the server's family."""
    if len(flow.client.addresses) < 2 or len(flow.server.addresses) != 1:
        return flow
    family = addresses.family(flow.server.addresses[0])
    own = tuple(address for address in flow.client.addresses if addresses.family(address) == family)
    return replace(flow, client=replace(flow.client, addresses=own)) if own else flow


def _unsure_selection(policy: NetworkPolicy) -> str:
    return f"{policy.ref} selects by {_unknown_labels(policy.subject)}"


def _unknown_labels(pods: Pods | None) -> str:
    about = sorted({leaf.about for leaf in pods.also.leaves()} - {"pod"}) if pods and pods.also else []
    return f"{' or '.join(about) or 'namespace'} labels that aren't known"


def _doubt(peer: Peer, end: FlowEnd, scope: Scope) -> str:
    whose = refs.short(end.pod.workload) if end.pod else end.node or "the other end"
    if peer.sets:
        return f"selects sets of addresses, and whether those hold {whose} isn't known"
    if peer.block and end.pod and not end.pod.host_network:
        holding = "holds" if end.addresses else "may hold"
        return f"names {peer.block.cidr}, which {holding} a pod's address, and CNIs differ on whether that matches"
    if peer.block and end.node and end.addresses:
        return f"names {peer.block.cidr}, and whether the CNI takes that to hold {end.node} isn't known"
    if peer.block:
        return f"names {peer.block.cidr}, and the address of {whose if end.pod else 'the other end'} isn't known"
    if peer.unevaluated:
        return f"uses {peer.unevaluated}, which netprobe doesn't evaluate"
    if peer.domain is not None:
        return "names hosts by DNS, and which addresses the CNI has learned for them isn't known"
    if peer.backends:
        return f"names Services, and whether {whose} is behind one isn't known"
    if peer.entity:
        return f"names the entity {peer.entity}, and whether that includes {whose} isn't known"
    if peer.pods and not (end.pod and scope.covers(peer.pods, end.pod) is None):
        return f"selects namespaces, and the CNI may take a set of addresses that holds {whose} to be in one"
    return "selects by node labels that aren't known" if peer.nodes else f"selects by {_unknown_labels(peer.pods)}"
