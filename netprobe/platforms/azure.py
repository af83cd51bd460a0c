"""Azure's CNI, and AKS."""

from netprobe.platforms.base import PodNetwork, Provider


class AzureCni(PodNetwork):
    name = "Azure CNI"
    daemon_sets = ("azure-cns",)


class Aks(Provider):
    name = "AKS"
    api_server_tunnels = ("tunnelfront", "aks-link")
