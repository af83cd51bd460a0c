"""How Calico carries pods' traffic, and how Felix reads addresses in policies."""

from dataclasses import replace
from functools import cached_property

from netprobe.model.flow import Flow, FlowEnd, Maybe
from netprobe.model.network_policy import Block, Peer, Tier
from netprobe.model.policy_engine import PolicyEngine
from netprobe.model.policy_scope import holds
from netprobe.model.selectors import Pods
from netprobe.parsing import objects
from netprobe.platforms.base import BGP, AddressClaims, PodNetwork
from netprobe.platforms.calico import fixes, reading
from netprobe.platforms.calico.selectors import IS_NAMESPACED

# Each of these holds a node's address in that tunnel.
TUNNELS = {
    "projectcalico.org/IPv4WireguardInterfaceAddr": "wireguard",
    "projectcalico.org/IPv4VXLANTunnelAddr": "vxlan",
    "projectcalico.org/IPv4IPIPTunnelAddr": "ipip",
}


class Felix(PolicyEngine):
    may_select_host_network_pods = False

    def is_peer(self, peer: Peer, flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        """An admin policy's `namespaces` takes in network sets too. Its `pods` doesn't, and may read just the same."""
        found = super().is_peer(peer, flow, end, tier)
        if found is False and tier in (Tier.ADMIN, Tier.BASELINE) and peer.pods and not peer.pods.labels.requirements:
            sets = peer.pods if peer.pods.namespaces.requirements else Pods.matching(IS_NAMESPACED)
            return False if super().is_peer(Peer(sets=sets), flow, end, tier) is False else None
        return found

    def is_in_block(self, blocks: list[Block], flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        """Any address matches, a pod's too. A host sends from its tunnel's address to pods that it reaches by that."""
        held = holds(blocks, end)
        is_from_host = end is flow.client and not end.pod and flow.server.pod and end.node != flow.server.node
        if is_from_host and end.addresses and (tunnel := self._tunnel_addresses.get(end.node)):
            return held if held == holds(blocks, replace(end, addresses=(tunnel,))) else None
        return held

    @cached_property
    def _tunnel_addresses(self) -> dict[str, str]:
        return {node.name: node.tunnel_address for node in self.inventory.nodes}


def tunnel_address(annotations: dict[str, str]) -> str:
    return next((annotations[key] for key in TUNNELS if key in annotations), "")


def backend(annotations: dict[str, str], pods: list[objects.Pod]) -> str:
    """Both its manifests and its operator have the readiness probe ask BIRD just where BIRD runs."""
    probes = (container.readiness_probe for pod in pods[:1] for container in pod.spec.containers)
    has_bird = any("-bird-ready" in probe.exec.get("command", ()) for probe in probes if probe and probe.exec)
    return ", ".join([*(name for key, name in TUNNELS.items() if key in annotations), *[BGP] * has_bird])


def claimed_block(affinity: objects.Loose) -> list[tuple[str, str]]:
    """The blocks of load balancers' addresses are claimed for no node."""
    spec = affinity.spec or {}
    is_held = spec.get("state") == "confirmed" and str(spec.get("deleted")).lower() != "true"
    return (
        [(str(spec.get("node")), str(spec.get("cidr")))] if is_held and spec.get("type", "host") in ("host", "") else []
    )


CALICO = PodNetwork(
    name="Calico",
    daemon_sets=("calico-node",),
    node_annotation="projectcalico.org/IPv4Address",
    can_proxy_services=True,
    translates_at_sockets=True,
    public_names="calico calico-system kube-admin kube-baseline",
    public_settings="crd projectcalico org v v3 source ports bgp wireguard",
    public_interfaces=r"vxlan(-v6)?\.calico wireguard\.cali",
    policy_kinds=reading.KINDS,
    policy_engine=Felix,
    write_policy=fixes.write_policy,
    tunnel_address=tunnel_address,
    backend=backend,
    opens_each_pod=True,
    address_claims=AddressClaims((reading.GROUP, reading.API_GROUP), "blockaffinities", claimed_block),
)
# flannel's network with Calico's policies.
CANAL = PodNetwork(name="Canal", daemon_sets=("canal", "rke2-canal"), policy_engine=Felix, opens_each_pod=True)
