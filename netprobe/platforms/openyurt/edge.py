"""Recognises OpenYurt's edge nodes, and says how to ask their hub."""

from netprobe.model.probe import Probe, Protocol
from netprobe.parsing import objects
from netprobe.platforms.base import EdgePlatform

EDGE_LABELS = ("openyurt.io/is-edge-worker", "alibabacloud.com/is-edge-worker")
SITE_LABEL = "apps.openyurt.io/nodepool"
AUTONOMY = (
    "node.openyurt.io/autonomy-duration",
    "node.beta.openyurt.io/autonomy",
    "node.beta.alibabacloud.com/autonomy",
    "apps.openyurt.io/binding",
)
CONTROLLERS = ("yurt-manager", "yurt-controller-manager")
HUB_PORT = 10267


def runs(node: objects.Node) -> bool:
    return "true" in map(node.metadata.labels.get, EDGE_LABELS)


OPENYURT = EdgePlatform(
    name="OpenYurt",
    site_label=SITE_LABEL,
    autonomy_annotations=AUTONOMY,
    node_controllers=CONTROLLERS,
    hub_probe=Probe(Protocol.HUB, "127.0.0.1", HUB_PORT, "/metrics"),
    uplink_command=f"curl -s http://127.0.0.1:{HUB_PORT}/metrics | grep server_healthy_status",
    public_names=" ".join(CONTROLLERS),
    public_label_keys=" ".join((SITE_LABEL, *EDGE_LABELS, *AUTONOMY)),
    runs=runs,
)
