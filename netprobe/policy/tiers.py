"""The order in which a flow meets the network policies that select one of its ends."""

import math
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from netprobe.model import refs
from netprobe.model.flow import Maybe
from netprobe.model.network_policy import DEFAULT_TIER, NamedTier, NetworkPolicy, Tier

Selection = list[tuple[NetworkPolicy, Maybe]]
"""Policies that may select a pod, each with whether it surely does."""

# Where a CNI that has named tiers puts Kubernetes' own policies among them. No user can move these.
BUILT_IN = {
    Tier.ADMIN: NamedTier("", "kube-admin", 1_000, passes=True),
    Tier.NAMESPACE: NamedTier("", DEFAULT_TIER, 1_000_000),
    Tier.BASELINE: NamedTier("", "kube-baseline", 10_000_000, passes=True),
}
NETWORK_POLICY_ORDER = 1_000


class Round(NamedTuple):
    """The policies of one tier."""

    ranks: list[Selection]
    """In order. Among the policies of one rank, the order is undefined."""
    adds_up: bool = False
    """Whether any rule that allows is enough. Otherwise the first rule that matches decides."""
    passes: bool = True
    """Whether a flow that no rule matches goes on to the next tier."""
    missing_tier: str = ""
    """Set if no Tier object says where this one comes."""


def rounds_of(selected: dict[Tier, Selection], tiers: tuple[NamedTier, ...]) -> list[Round]:
    if Tier.NAMED in selected:
        return _by_named_tiers(selected, tiers)
    return [
        Round([selected[tier]], adds_up=True) if tier is Tier.NAMESPACE else Round(_by_priority(selected[tier]))
        for tier in BUILT_IN
        if tier in selected
    ]


def _order_of(policy: NetworkPolicy) -> float:
    """Return its place within its tier."""
    if policy.tier is Tier.NAMED:
        return math.inf if policy.order is None else policy.order
    return NETWORK_POLICY_ORDER if policy.tier is Tier.NAMESPACE else policy.priority


def _by_priority(policies: Selection) -> list[Selection]:
    return [list(peers) for _, peers in groupby(policies, key=lambda entry: entry[0].priority)]


def _by_named_tiers(selected: dict[Tier, Selection], tiers: tuple[NamedTier, ...]) -> list[Round]:
    known = {tier.name: tier for tier in (*BUILT_IN.values(), *tiers)}
    members: dict[str, Selection] = defaultdict(list)
    for tier, policies in selected.items():
        for policy, sure in policies:
            members[policy.tier_name if tier is Tier.NAMED else BUILT_IN[tier].name].append((policy, sure))
    if missing := sorted(members.keys() - known.keys()):
        return [Round([members[missing[0]]], missing_tier=missing[0])]
    in_order = sorted(map(known.__getitem__, members), key=lambda tier: (tier.order is None, tier.order, tier.name))
    return [
        Round([[entry] for entry in sorted(members[tier.name], key=lambda entry: _place(entry[0]))], passes=tier.passes)
        for tier in in_order
    ]


def _place(policy: NetworkPolicy) -> tuple[float, str]:
    """Policies of the same order go by name."""
    return _order_of(policy), "/".join(reversed(refs.short(policy.ref).split("/"))) + "/"
