"""Amazon's VPC CNI, and EKS."""

from netprobe.parsing.policy_kinds import Kind, read_unevaluated
from netprobe.platforms.base import PodNetwork

GROUP = "networking.k8s.aws"


class VpcCni(PodNetwork):
    name = "AWS VPC CNI"
    daemon_sets = ("aws-node",)
    policy_kinds = (
        Kind(GROUP, "ApplicationNetworkPolicy", read_unevaluated, qualified=True),
        Kind(GROUP, "ClusterNetworkPolicy", read_unevaluated, qualified=True, namespaced=False),
    )
