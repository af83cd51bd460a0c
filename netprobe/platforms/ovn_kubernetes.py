"""OVN-Kubernetes."""

from netprobe.model.flow import Flow, FlowEnd, Maybe
from netprobe.model.network_policy import Peer, Tier
from netprobe.model.policy_engine import PolicyEngine
from netprobe.parsing.policy_kinds import Kind, read_unevaluated_egress
from netprobe.platforms.base import PodNetwork

# On OpenShift, a policy admits the nodes by selecting this namespace, which has no pods.
HOST_NETWORK_NAMESPACE = "openshift-host-network"


class OvnEngine(PolicyEngine):
    def is_peer(self, peer: Peer, flow: Flow, end: FlowEnd, tier: Tier) -> Maybe:
        is_host = bool(end.node) and (not end.pod or end.pod.host_network)
        if is_host and end is flow.client and peer.pods and not peer.pods.labels.requirements:
            stands_for_hosts = HOST_NETWORK_NAMESPACE in self.inventory.namespaces
            if stands_for_hosts and self.scope.covers_namespace(peer.pods.namespaces, HOST_NETWORK_NAMESPACE):
                return True
        return super().is_peer(peer, flow, end, tier)


OVN_KUBERNETES = PodNetwork(
    name="OVN-Kubernetes",
    daemon_sets=("ovnkube-node",),
    node_annotation="k8s.ovn.org/node-subnets",
    can_proxy_services=True,
    policy_engine=OvnEngine,
    public_names=HOST_NETWORK_NAMESPACE,
    public_interfaces="ovn-k8s-mp0 br-ex br-int genev_sys_6081",
    policy_kinds=(Kind("k8s.ovn.org", "EgressFirewall", read_unevaluated_egress, qualified=True),),
)
