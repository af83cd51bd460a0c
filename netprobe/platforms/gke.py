"""Google Kubernetes Engine."""

from netprobe.parsing.policy_kinds import Kind, read_unevaluated_egress
from netprobe.platforms.base import PodNetwork, Provider

DATAPLANE_V2 = PodNetwork(
    name="GKE Dataplane V2",
    daemon_sets=("anetd",),
    can_proxy_services=True,
    policy_kinds=(Kind("networking.gke.io", "FQDNNetworkPolicy", read_unevaluated_egress, qualified=True),),
)

GKE = Provider(
    name="GKE",
    version_tag="gke",
    public_label_keys="cloud.google.com/gke-nodepool",
)
