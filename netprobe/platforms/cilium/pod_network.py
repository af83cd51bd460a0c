"""How Cilium reads the peers of a policy, its own or Kubernetes'."""

from netprobe.model.flow import Flow, FlowEnd, Maybe
from netprobe.model.network_policy import Block, Direction, NetworkPolicy, Rule, Tier
from netprobe.model.policy_engine import PolicyEngine
from netprobe.model.policy_scope import holds
from netprobe.parsing import objects
from netprobe.platforms.base import AddressClaims, PodNetwork
from netprobe.platforms.cilium import fixes, reading
from netprobe.platforms.cilium.selectors import ignored_label


class CiliumEngine(PolicyEngine):
    may_select_host_network_pods = False
    matches_nodes_by_address = False
    may_ignore_labels = True

    def is_in_block(self, blocks: list[Block], flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        """Cilium knows pods and nodes by their identities, and by their addresses only if it is told to."""
        held = holds(blocks, end)
        if end.is_outside or held is False:
            return held
        is_pod = end.pod is not None and not end.pod.host_network
        if not (settings := next(iter(self.inventory.rules.enforcer), None)):
            return False if is_pod else None
        return (settings.blocks_match_pods if is_pod else settings.blocks_match_nodes) and held

    def may_deny(self, policy: NetworkPolicy, rule: Rule, direction: Direction, flow: Flow) -> str:
        other = flow.ends(direction)[1]
        matching = [peer for peer in rule.peers if self.is_peer(peer, flow, other, policy.tier)]
        ignored = [ignored_label(peer.pods) for peer in matching]
        return (
            f"{policy.ref} selects by {ignored[0]}, a label that Cilium ignores by default"
            if ignored and all(ignored)
            else ""
        )


def claimed_ranges(node: objects.Loose) -> list[tuple[str, str]]:
    """There are none where a cloud gives out the addresses one by one."""
    ipam = (node.spec or {}).get("ipam") or {}
    return [(node.metadata.name, str(cidr)) for cidr in ipam.get("podCIDRs") or ()]


CILIUM = PodNetwork(
    name="Cilium",
    daemon_sets=("cilium",),
    node_annotation="network.cilium.io/ipv4-cilium-host",
    can_proxy_services=True,
    translates_at_sockets=True,
    address_claims=AddressClaims((reading.GROUP,), "ciliumnodes", claimed_ranges),
    why_policies_may_be_ignored="Cilium enforces none if cilium-config has `enable-policy: never` or policy-audit-mode",
    public_names=reading.CONFIG_MAP,
    public_settings="groups vrrp igmp",
    public_interfaces="cilium_(host|net|vxlan|geneve|wg0)",
    policy_kinds=reading.KINDS,
    policy_engine=CiliumEngine,
    write_policy=fixes.write_policy,
    namespace_selection="the label k8s:io.kubernetes.pod.namespace",
    settings_config_map=reading.CONFIG_MAP,
    read_settings=reading.settings,
)
