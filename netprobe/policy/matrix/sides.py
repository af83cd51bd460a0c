"""Judges one direction for every pair of pods, by asking the evaluator about one of each group of like pods.

Only the policies that select a pod have a say in its ingress, or its egress. So the other ends are grouped anew for
each pod, by those few policies: all that a rule can ask of an end must be among the `dividers`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from netprobe.model.flow import Answer, Flow, FlowEnd, Ruling
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Direction, Layer, NetworkPolicy, Peer, Ports, Rule
from netprobe.model.policy_engine import target_ports
from netprobe.model.selectors import Pods, Selector
from netprobe.policy.matrix import address_ranges
from netprobe.policy.matrix.address_ranges import Ranges
from netprobe.policy.matrix.outcomes import Passage
from netprobe.policy.matrix.port_sets import EVERY_PORT, LAST_PORT, Span, merged, port_at, position_of
from netprobe.policy.matrix.roster import Group, Roster, first_of, split
from netprobe.policy.network import NetworkJudge
from netprobe.policy.reading.network import PROTOCOLS

Stretch = tuple[list[Span], int]
"""Ports that no rule tells apart, and a bit for each rule that may match them."""


def stand_in(pod: Pod, role: str) -> FlowEnd:
    """It speaks for many workloads, so a ruling must call it by its role, and not by one's name."""
    return FlowEnd(replace(pod, workload=f"workload/the {role}", uid=""))


@dataclass
class _Reach:
    """The pods that some rules may match, and what tells those apart."""

    dividers: list[Group] = field(default_factory=list)
    by_rule: list[Group] = field(default_factory=list)


@dataclass(eq=False)
class View:
    """What the policies that select a pod make of every other end. Pods that they treat alike share one."""

    subject: FlowEnd
    rules: list[Rule]
    holders: Group = 0
    """The pods whose view this is."""
    groups: list[Group] = field(default_factory=list)
    """Each gets the same rulings, word for word."""
    passages: dict[Passage, Group] = field(default_factory=dict)
    outside: Ranges[Passage] = field(default_factory=list)
    unmatched: Ruling | None = None
    """Of any flow that no rule matches."""
    stretches: dict[object, list[Stretch]] = field(default_factory=dict)

    @cached_property
    def depends_on_ports(self) -> bool:
        """Unless a rule names a port or a Service, its ports are the same on every server."""
        has_names = any(ports.name for rule in self.rules for ports in rule.every_port())
        return has_names or any(peer.backends for rule in self.rules for peer in rule.every_peer())


class Side:
    def __init__(self, direction: Direction, judge: NetworkJudge, roster: Roster, with_ipv6: bool) -> None:
        self._families = {(4, 0), (6, 0)} if with_ipv6 else {(4, 0)}
        self._direction, self._judge, self._roster = direction, judge, roster
        self._engine, rules = judge.engine, judge.engine.inventory.rules
        self._roles = ("client", "server") if direction is Direction.EGRESS else ("server", "client")
        self.others = {number: stand_in(pod, self._roles[1]) for number, pod in roster.pods.items()}
        self._set_starts = address_ranges.starts_of(cidr for each in rules.address_sets for cidr in each.ranges)
        self._reach_of: dict[int, _Reach] = {}
        self._views: dict[object, View] = {}
        self.view_of = {number: self._view(number, pod) for number, pod in roster.pods.items()}

    def _view(self, number: int, pod: Pod) -> View:
        selected = [entry for tier in self._judge.selecting(self._direction, pod).values() for entry in tier]
        reaches = [self._reach(policy) for policy, _ in selected]
        dividers = [self._roster.on_host, *(divider for reach in reaches for divider in reach.dividers)]
        rules = [rule for policy, _ in selected for rule in self._rules_of(policy)]
        # A rule may ask about the selected pod too, as a named port does.
        key = (
            tuple((id(policy), is_sure) for policy, is_sure in selected),
            self._engine.scope.doubt(Layer.NETWORK, self._direction, pod),
            tuple(divider >> number & 1 for divider in dividers),
        )
        if not (view := self._views.get(key)):
            view = self._views[key] = View(stand_in(pod, self._roles[0]), rules)
            view.groups = split(self._roster.everyone, dict.fromkeys(dividers))
            self._judge_pods(view, [group for reach in reaches for group in reach.by_rule])
            self._judge_outside(view)
        view.holders |= 1 << number
        return view

    def _rules_of(self, policy: NetworkPolicy) -> tuple[Rule, ...]:
        if self._engine.departs_from_rules:
            return tuple(rule for rules in policy.rules.values() for rule in rules)
        return policy.rules[self._direction]

    def _reach(self, policy: NetworkPolicy) -> _Reach:
        if reach := self._reach_of.get(id(policy)):
            return reach
        roster = self._roster
        reach = self._reach_of[id(policy)] = _Reach()
        for rule in self._rules_of(policy):
            matched, selected = 0 if rule.peers else roster.everyone, 0
            for peer in rule.peers:
                dividers, is_by_labels = list(dict.fromkeys(self._dividers_of(peer))), self._is_by_labels_alone(peer)
                matched |= dividers[0] if is_by_labels else roster.everyone
                # A ruling names the rule, and not which of its peers surely selects the pod.
                if is_by_labels and self._is_plain(peer, dividers):
                    selected |= dividers[0]
                else:
                    reach.dividers += dividers
            reach.dividers.append(selected)
            reach.by_rule.append(matched)
            for peer in (peer for condition in rule.conditions for peer in condition.peers):
                reach.dividers += self._dividers_of(peer)
            for name in (ports.name for ports in rule.every_port() if ports.name):
                reach.dividers += roster.by_named_port(name)
                if self._engine.departs_from_rules:
                    reach.dividers += roster.by_namespace
        if self._engine.departs_from_rules:
            reach.dividers += roster.dividers_of(policy.subject)
        return reach

    def _is_by_labels_alone(self, peer: Peer) -> bool:
        """A CNI may take a peer that selects whole namespaces to hold their sets of addresses too."""
        return peer.pods is not None and bool(peer.pods.labels.requirements or not self._set_starts)

    def _is_plain(self, peer: Peer, dividers: list[Group]) -> bool:
        """Tell whether the peer surely selects all of its one divider, and the CNI makes no more of it than that."""
        is_sure = peer.pods is not None and not peer.pods.also and not dividers[1:]
        return is_sure and not self._engine.may_ignore_labels

    def _dividers_of(self, peer: Peer) -> Iterator[Group]:
        """No pod here has an address or a node, so the other kinds of peer treat them all alike."""
        if peer.pods:
            yield from self._roster.dividers_of(peer.pods)
        elif peer.backends:
            yield from self._roster.dividers_of(Pods.of(peer.backends.namespace, Selector()))
            for service in self._engine.services_of(peer.backends):
                yield from self._roster.dividers_of(Pods.of(service.namespace, Selector.of(service.selector)))
                for name in (port.target for port in service.ports if not port.target.isdecimal()):
                    yield from self._roster.by_named_port(name)

    def _judge_pods(self, view: View, reach_by_rule: list[Group]) -> None:
        for group in view.groups:
            # A pod on the host network is judged as a node too, which other peers match than its labels do.
            is_on_host = group & self._roster.on_host
            may_match = sum(1 << number for number, reach in enumerate(reach_by_rule) if is_on_host or reach & group)
            passage = self._passage(view, self.others[first_of(group)], may_match)
            view.passages[passage] = view.passages.get(passage, 0) | group

    def _judge_outside(self, view: View) -> None:
        starts = self._families | address_ranges.starts_of(address_ranges.blocks_in(view.rules))
        may_match = 0
        for number, rule in enumerate(view.rules):
            if not rule.peers or not all(peer.pods and peer.pods.labels.requirements for peer in rule.peers):
                may_match |= 1 << number
        if may_match or any(rule.conditions for rule in view.rules):
            starts |= self._set_starts
        for start in sorted(starts):
            end = FlowEnd(addresses=(str(address_ranges.address_at(start)),))
            view.outside.append((start, self._passage(view, end, may_match)))

    def _passage(self, view: View, other: FlowEnd, may_match: int) -> Passage:
        """`may_match` has a bit for each rule whose peers may hold the other end."""
        ends = (view.subject, other) if self._direction is Direction.EGRESS else (other, view.subject)
        on_host = any(end.pod and end.pod.host_network for end in ends)
        as_written: list[Span] = []
        allowed: list[Span] = []
        doubts: dict[Ruling, list[Span]] = defaultdict(list)
        for spans, with_port in self._stretches(view, ends[1]):
            protocol, port = port_at(spans[0][0])
            if with_port & may_match or on_host or self._engine.departs_from_rules:
                ruling = written = self._judge.judge(self._direction, Flow(*ends, port, protocol))
            else:
                view.unmatched = view.unmatched or self._judge.judge(self._direction, Flow(*ends, port, protocol))
                ruling = written = view.unmatched
            if on_host:
                written = self._judge.judge(
                    self._direction, Flow(_ordinary(ends[0]), _ordinary(ends[1]), port, protocol)
                )
            if written.answer is Answer.ALLOW:
                as_written += spans
            if ruling.answer is Answer.ALLOW:
                allowed += spans
            elif ruling.answer is Answer.UNKNOWN:
                doubts[ruling] += spans
        in_doubt = tuple((merged(spans), ruling) for ruling, spans in doubts.items())
        return Passage(merged(as_written), merged(allowed), in_doubt)

    def _stretches(self, view: View, server: FlowEnd) -> list[Stretch]:
        """Group the ports by the entries of the rules that hold them, so that one port speaks for each group."""
        pod = server.pod if view.depends_on_ports else None
        key = (*pod.ports.items(), *pod.protocols.items()) if pod else None
        if key in view.stretches:
            return view.stretches[key]
        entries: list[tuple[int, list[Span]]] = []
        without_ports = 0
        for number, rule in enumerate(view.rules):
            without_ports |= 0 if rule.ports else 1 << number
            entries += [(1 << number, _spans_of(ports, server)) for ports in self._ports_named_by(rule, server)]
        spans = (*EVERY_PORT, *(span for _, own in entries for span in own))
        edges = sorted({edge for first, last in spans for edge in (first, last + 1)})
        found: dict[object, Stretch] = {}
        for first, end in pairwise(edges):
            if not port_at(first)[1]:
                continue
            holding = tuple(any(start <= first <= last for start, last in own) for _, own in entries)
            rules = without_ports
            for (bit, _), holds in zip(entries, holding, strict=True):
                rules |= bit if holds else 0
            alike = first if self._engine.departs_from_rules else holding
            found.setdefault(alike, ([], rules))[0].append((first, end - 1))
        view.stretches[key] = list(found.values())
        return view.stretches[key]

    def _ports_named_by(self, rule: Rule, server: FlowEnd) -> Iterator[Ports]:
        yield from rule.every_port()
        for backends in (peer.backends for peer in rule.every_peer() if peer.backends):
            for service in self._engine.services_of(backends):
                yield from target_ports(service, server)


def _spans_of(ports: Ports, server: FlowEnd) -> list[Span]:
    protocols = [protocol for protocol in PROTOCOLS if ports.protocol in ("", protocol)]
    first, last = max(ports.first, 1), min(ports.last, LAST_PORT)
    if ports.name:
        if not server.pod or not (first := server.pod.ports.get(ports.name, 0)):
            return []
        last, own = first, server.pod.protocols.get(ports.name, "TCP")
        protocols = [protocol for protocol in protocols if protocol == own]
    if not 1 <= first <= last <= LAST_PORT:
        return []
    return [(position_of(protocol, first), position_of(protocol, last)) for protocol in protocols]


def _ordinary(end: FlowEnd) -> FlowEnd:
    return FlowEnd(replace(end.pod, host_network=False)) if end.pod and end.pod.host_network else end
