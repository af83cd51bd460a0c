"""What every agent needs to know of products in order to read its host's facts."""

from netprobe.platforms.kube_proxy import agent as kube_proxy

# How the host ends of pods' links are named: by most CNIs, then by Calico, Cilium, AWS, Azure and GKE.
POD_LINK_PREFIXES = ("veth", "cali", "lxc", "eni", "azv", "gke")

service_proxy_mode = kube_proxy.mode
service_proxy_health = kube_proxy.health
