"""Azure's CNI, and AKS."""

from netprobe.platforms.base import PodNetwork, Provider

AZURE_CNI = PodNetwork(
    name="Azure CNI",
    daemon_sets=("azure-cns",),
    why_policies_may_be_ignored="Azure CNI enforces none without a policy engine",
    public_interfaces=r"azure\d{1,5}",
)

AKS = Provider(
    name="AKS",
    api_server_tunnels=("tunnelfront", "aks-link"),
    public_label_keys="kubernetes.azure.com/agentpool",
)
