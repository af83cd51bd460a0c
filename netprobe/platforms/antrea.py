"""Antrea."""

from netprobe.parsing.policy_kinds import Kind, read_unevaluated
from netprobe.platforms.base import PodNetwork

GROUP = "crd.antrea.io"

ANTREA = PodNetwork(
    name="Antrea",
    daemon_sets=("antrea-agent",),
    can_proxy_services=True,
    public_interfaces="antrea-gw0 antrea-tun0 genev_sys_6081",
    policy_kinds=(
        Kind(GROUP, "NetworkPolicy", read_unevaluated, qualified=True),
        Kind(GROUP, "ClusterNetworkPolicy", read_unevaluated, qualified=True, namespaced=False),
    ),
)
