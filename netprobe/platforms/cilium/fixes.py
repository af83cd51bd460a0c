"""Writes the CiliumNetworkPolicy that ends a denial."""

from typing import Any

from netprobe.model.network_policy import Peer
from netprobe.model.policy_fix import Allowance, ApiKind, FixWriter, Manifest, manifest
from netprobe.platforms.cilium.reading import GROUP, PREPOSITIONS
from netprobe.platforms.cilium.selectors import RESERVED, write_selector

KIND = ApiKind(f"{GROUP}/v2", "CiliumNetworkPolicy")
ENTITY_NAMES = {entity: name for name, entity in RESERVED.items()}


def write_policy(writer: FixWriter, allowance: Allowance) -> Manifest | None:
    """Nothing overrides a rule that denies."""
    if allowance.is_by_rule:
        return None
    rules = []
    for ports, peers in allowance.rules:
        numbers = [{"port": str(each.first), "protocol": each.protocol} for each in ports]
        on_ports = {"toPorts": [{"ports": numbers}]} if ports else {}
        # A rule may name only one sort of peer.
        # With ports and no peer, it is for an outside host whose address isn't known.
        sorts = _by_sort(peers) or {"Entities": ["world" if ports else "all"]}
        rules += [{PREPOSITIONS[allowance.direction] + key: found} | on_ports for key, found in sorts.items()]
    spec = {"endpointSelector": write_selector(allowance.subject, is_subject=True), allowance.direction.value: rules}
    home = allowance.subject.home
    return manifest(allowance.purpose, KIND, home, writer.free_name(KIND, home, allowance.name), spec)


def _by_sort(peers: list[Peer]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {
        "Endpoints": [write_selector(peer.pods) for peer in peers if peer.pods],
        "Entities": [ENTITY_NAMES[peer.entity] for peer in peers if peer.entity],
        "CIDR": [peer.block.cidr for peer in peers if peer.block],
    }
    return {key: entries for key, entries in found.items() if entries}
