"""kube-router, and where its enforcement of NetworkPolicy departs from the specification.

Each departure was seen in 2.11, or read in its source. Another release may have fixed it, so it makes an answer
unknown and never reverses one.
"""

from collections.abc import Iterable
from functools import cached_property

from netprobe.model import refs
from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.network_policy import Block, Direction, NetworkPolicy, Rule
from netprobe.model.policy_engine import PolicyEngine
from netprobe.model.policy_scope import has_port, holds
from netprobe.platforms.base import PodNetwork

ONE_CHAIN = "selects both ends, and kube-router then lets a rule for one direction serve for the other too"
LOOSE_NAMES = "names a port, which kube-router may take for another pod's number, or for every port if no pod has it"
SHARED_EXCEPT = "has several ipBlocks in one rule, and kube-router applies the except of one to them all"
OWN_NAMES = "names a port but no peer, and kube-router looks that name up only in the policy's own namespace"


class KubeRouterEngine(PolicyEngine):
    departs_from_rules = True

    def may_allow(self, policies: Iterable[NetworkPolicy], direction: Direction, flow: Flow) -> str:
        subject, other = flow.ends(direction)
        for policy in policies:
            selects_both_ends = other.pod and self.scope.covers(policy.subject, other.pod)
            for side, rules in policy.rules.items():
                if side is not direction and not selects_both_ends:
                    continue
                for rule in rules:
                    if not self._may_match_peer(policy, rule, flow, other if side is direction else subject):
                        continue
                    if side is not direction and has_port(rule, flow):
                        return f"{policy.ref} {ONE_CHAIN}"
                    if not has_port(rule, flow) and self._may_open_other_port(policy, rule, flow):
                        return f"{policy.ref} {LOOSE_NAMES}"
        return ""

    def may_deny(self, policy: NetworkPolicy, rule: Rule, direction: Direction, flow: Flow) -> str:
        _, other = flow.ends(direction)
        excepted = [Block(cidr) for peer in rule.peers if peer.block for cidr in peer.block.excepted]
        if not other.pod and len(rule.peers) > 1 and holds(excepted, other):
            return f"{policy.ref} {SHARED_EXCEPT}"
        names = [ports.name for ports in rule.ports]
        if direction is Direction.EGRESS and not rule.peers and names and all(names):
            namespace = refs.split(policy.ref)[0]
            if not any((namespace, name, flow.protocol, flow.port) in self._named_ports for name in names):
                return f"{policy.ref} {OWN_NAMES}"
        return ""

    @cached_property
    def _named_ports(self) -> set[tuple[str, str, str, int]]:
        """Every pod's, as namespace, name, protocol and number."""
        return {
            (pod.namespace, name, pod.protocols.get(name, "TCP"), number)
            for pod in self.inventory.pods
            for name, number in pod.ports.items()
        }

    def _may_match_peer(self, policy: NetworkPolicy, rule: Rule, flow: Flow, end: FlowEnd) -> bool:
        return not rule.peers or any(self.is_peer(peer, flow, end, policy.tier) is not False for peer in rule.peers)

    def _may_open_other_port(self, policy: NetworkPolicy, rule: Rule, flow: Flow) -> bool:
        """Tell whether a rule's named ports may open the flow's port, although on this server they mean another."""
        server, named = flow.server.pod, [ports for ports in rule.ports if ports.name]
        for namespace in {refs.split(policy.ref)[0], server.namespace if server else ""}:
            for ports in named:
                is_declared = (namespace, ports.name, flow.protocol, flow.port) in self._named_ports
                if is_declared and ports.protocol == flow.protocol:
                    return True
        if not server or not rule.peers or len(named) < len(rule.ports):
            return False
        return not any(
            ports.name in server.ports and server.protocols.get(ports.name, "TCP") == ports.protocol for ports in named
        )


KUBE_ROUTER = PodNetwork(
    name="kube-router",
    daemon_sets=("kube-router",),
    can_proxy_services=True,
    routes_by_bgp=True,
    policy_engine=KubeRouterEngine,
    enforces_for_others=True,
    public_interfaces="kube-bridge",
)
