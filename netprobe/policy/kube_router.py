"""Where kube-router's enforcement departs from the specification.

Each was seen in 2.11, or read in its source. Another release may have mended it, so it makes an answer unknown.
"""

from functools import cached_property

from netprobe.model.flow import Flow, Party
from netprobe.model.inventory import Inventory
from netprobe.model.network_policy import Block, Direction, NetworkPolicy, Rule
from netprobe.model.policy_scope import holds

ONE_CHAIN = "selects both ends, and kube-router then lets a rule for one direction serve for the other too"
LOOSE_NAMES = "names a port, which kube-router may take for another pod's number, or for every port if no pod has it"
SHARED_EXCEPT = "has several ipBlocks in one rule, and kube-router applies the except of one to them all"
OWN_NAMES = "names a port but no peer, and kube-router looks that name up only in the policy's own namespace"


class KubeRouter:
    def __init__(self, inventory: Inventory) -> None:
        self._pods, platform = inventory.pods, inventory.platform
        self.enforces = "kube-router" in (platform.cni, platform.enforcer)

    @cached_property
    def _named(self) -> set[tuple[str, str, str, int]]:
        return {
            (pod.namespace, name, pod.protocols.get(name, "TCP"), number)
            for pod in self._pods
            for name, number in pod.ports.items()
        }

    def may_open_port(self, policy: NetworkPolicy, rule: Rule, flow: Flow) -> bool:
        """Though the rule doesn't name it."""
        pod, names = flow.server.pod, [ports for ports in rule.ports if ports.name]
        homes = {_home(policy), pod.namespace if pod else ""}
        if any(
            one.protocol == flow.protocol and (home, one.name, flow.protocol, flow.port) in self._named
            for one in names
            for home in homes
        ):
            return True
        resolves = pod and any(
            one.name in pod.ports and pod.protocols.get(one.name, "TCP") == one.protocol for one in names
        )
        return bool(pod and rule.peers and len(names) == len(rule.ports) and not resolves)

    def may_refuse(self, policy: NetworkPolicy, rule: Rule, direction: Direction, other: Party, flow: Flow) -> str:
        """Why a rule that allows the call might not."""
        excepted = [Block(cidr) for peer in rule.peers if peer.block for cidr in peer.block.excepted]
        if not other.pod and len(rule.peers) > 1 and holds(excepted, other):
            return SHARED_EXCEPT
        by_name = [one.name for one in rule.ports if one.name]
        if direction is Direction.EGRESS and not rule.peers and by_name and len(by_name) == len(rule.ports):
            known = any((_home(policy), name, flow.protocol, flow.port) in self._named for name in by_name)
            return "" if known else OWN_NAMES
        return ""


def _home(policy: NetworkPolicy) -> str:
    return policy.ref.split("/")[1]
