"""KubeEdge, whose edge nodes run edgecore in place of the kubelet."""

from netprobe.parsing import objects
from netprobe.platforms.base import EdgePlatform

# Other clusters give the role `edge` to their ingress nodes, so that one alone isn't enough.
ROLES = {"node-role.kubernetes.io/edge", "node-role.kubernetes.io/agent"}


def runs(node: objects.Node) -> bool:
    return node.metadata.labels.keys() >= ROLES or "-kubeedge-" in node.status.node_info.kubelet_version


KUBEEDGE = EdgePlatform(
    name="KubeEdge",
    has_service_proxy=False,
    uplink_command="sudo journalctl -u edgecore -n 50",
    runs=runs,
)
