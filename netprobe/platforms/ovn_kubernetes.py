"""OVN-Kubernetes."""

from netprobe.parsing.policy_kinds import Kind, read_unevaluated_egress
from netprobe.platforms.base import PodNetwork

OVN_KUBERNETES = PodNetwork(
    name="OVN-Kubernetes",
    daemon_sets=("ovnkube-node",),
    node_annotation="k8s.ovn.org/node-subnets",
    can_proxy_services=True,
    public_interfaces="ovn-k8s-mp0 br-ex br-int genev_sys_6081",
    policy_kinds=(Kind("k8s.ovn.org", "EgressFirewall", read_unevaluated_egress, qualified=True),),
)
