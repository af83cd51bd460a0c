"""Writes the Calico policy that ends a denial by another of Calico's."""

import math
from typing import Any

from netprobe.model.network_policy import DEFAULT_TIER, Direction, Peer, Ports
from netprobe.model.policy_fix import Allowance, ApiKind, FixWriter, Manifest, manifest
from netprobe.platforms.calico.selectors import NAME_KEY, write_selector

USUAL_ORDER = 1000


def write_policy(writer: FixWriter, allowance: Allowance) -> Manifest | None:
    """In a tier of its own, the flow is only passed on, so that the later tiers keep their say."""
    denier, subject = allowance.denier, allowance.subject
    is_default = denier.tier_name == DEFAULT_TIER
    rules = [
        {"action": "Allow" if is_default else "Pass"} | _rule(allowance.direction, peer, protocol, ports)
        for ports, peers in allowance.rules
        for peer in peers or [Peer()]
        for protocol in dict.fromkeys(each.protocol for each in ports) or [""]
    ]
    spec: dict[str, Any] = {} if is_default else {"tier": denier.tier_name}
    if allowance.is_by_rule:
        spec["order"] = USUAL_ORDER if denier.order is None else math.ceil(denier.order) - 1
    spec |= {
        "selector": write_selector(subject),
        "types": [allowance.direction.title()],
        allowance.direction.value: rules,
    }
    kind = ApiKind(denier.api_version, "NetworkPolicy")
    # Releases before 3.31 want a policy's name to start with its tier's.
    name = writer.free_name(kind, subject.home, allowance.name, prefix="" if is_default else f"{denier.tier_name}.")
    return manifest(allowance.purpose, kind, subject.home, name, spec)


def _rule(direction: Direction, peer: Peer, protocol: str, ports: tuple[Ports, ...]) -> dict[str, Any]:
    ends: dict[str, dict[str, Any]] = {"source": {}, "destination": {}}
    other = ends["source" if direction is Direction.INGRESS else "destination"]
    if peer.pods:
        other["namespaceSelector"] = f"{NAME_KEY} == '{peer.pods.home}'" if peer.pods.home else "all()"
        other["selector"] = write_selector(peer.pods)
    elif peer.block:
        other["nets"] = [peer.block.cidr]
    if protocol:
        ends["destination"]["ports"] = [each.first for each in ports if each.protocol == protocol]
    return ({"protocol": protocol} if protocol else {}) | {key: end for key, end in ends.items() if end}
