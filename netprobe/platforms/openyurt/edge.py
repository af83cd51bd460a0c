"""Recognises OpenYurt's edge nodes, and says how to ask their hub."""

from netprobe.model.probe import Probe, Protocol
from netprobe.parsing import objects
from netprobe.platforms.base import EdgePlatform

EDGE_LABELS = ("openyurt.io/is-edge-worker", "alibabacloud.com/is-edge-worker")
HUB_PORT = 10267


class OpenYurt(EdgePlatform):
    name = "OpenYurt"
    site_label = "apps.openyurt.io/nodepool"
    autonomy_annotations = (
        "node.openyurt.io/autonomy-duration",
        "node.beta.openyurt.io/autonomy",
        "node.beta.alibabacloud.com/autonomy",
        "apps.openyurt.io/binding",
    )
    node_controllers = ("yurt-manager", "yurt-controller-manager")
    hub_probe = Probe(Protocol.HUB, "127.0.0.1", HUB_PORT, "/metrics")
    uplink_command = f"curl -s http://127.0.0.1:{HUB_PORT}/metrics | grep server_healthy_status"
    public_names = " ".join(node_controllers)
    public_label_keys = " ".join((site_label, *EDGE_LABELS, *autonomy_annotations))

    def runs(self, node: objects.Node) -> bool:
        return "true" in map(node.metadata.labels.get, EDGE_LABELS)
