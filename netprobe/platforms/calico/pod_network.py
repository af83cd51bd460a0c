"""How Calico carries pods' traffic, and how Felix reads addresses in policies."""

from dataclasses import replace
from functools import cached_property

from netprobe.model.flow import Flow, FlowEnd, Maybe
from netprobe.model.network_policy import Block, Tier
from netprobe.model.policy_engine import PolicyEngine
from netprobe.model.policy_scope import holds
from netprobe.platforms.base import PodNetwork
from netprobe.platforms.calico import fixes, reading

TUNNEL_ADDRESSES = tuple(
    f"projectcalico.org/IPv4{kind}Addr" for kind in ("WireguardInterface", "VXLANTunnel", "IPIPTunnel")
)


class Felix(PolicyEngine):
    may_select_host_network_pods = False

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
    return next((annotations[key] for key in TUNNEL_ADDRESSES if key in annotations), "")


CALICO = PodNetwork(
    name="Calico",
    daemon_sets=("calico-node",),
    node_annotation="projectcalico.org/IPv4Address",
    can_proxy_services=True,
    public_names="calico calico-system kube-admin kube-baseline",
    public_settings="crd projectcalico org v source ports",
    public_interfaces=r"vxlan(-v6)?\.calico wireguard\.cali",
    policy_kinds=reading.KINDS,
    policy_engine=Felix,
    write_policy=fixes.write_policy,
    tunnel_address=tunnel_address,
)
# flannel's network with Calico's policies.
CANAL = PodNetwork(name="Canal", daemon_sets=("canal", "rke2-canal"), policy_engine=Felix)
