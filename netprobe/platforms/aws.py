"""Amazon's VPC CNI, and EKS."""

from netprobe.parsing.policy_kinds import Kind, read_unevaluated
from netprobe.platforms.base import PodNetwork, Provider

GROUP = "networking.k8s.aws"
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"

VPC_CNI = PodNetwork(
    name="AWS VPC CNI",
    daemon_sets=("aws-node",),
    why_policies_may_be_ignored="the AWS VPC CNI enforces none unless its node agent has --enable-network-policy=true",
    policy_kinds=(
        Kind(GROUP, "ApplicationNetworkPolicy", read_unevaluated, qualified=True),
        Kind(GROUP, "ClusterNetworkPolicy", read_unevaluated, qualified=True, namespaced=False),
    ),
)


def serverless_kind(node_labels: dict[str, str]) -> str:
    return "Fargate" if node_labels.get(COMPUTE_TYPE) == "fargate" else ""


EKS = Provider(
    name="EKS",
    version_tag="eks",
    public_label_keys=f"eks.amazonaws.com/nodegroup {COMPUTE_TYPE}",
    public_settings="fargate",
    serverless_kind=serverless_kind,
)
