"""flannel."""

import json

from netprobe.platforms.base import PodNetwork

BACKEND_TYPE = "flannel.alpha.coreos.com/backend-type"


def backend(node_annotations: dict[str, str], _pods: object) -> str:
    return node_annotations.get(BACKEND_TYPE, "")


def tunnel_mac(node_annotations: dict[str, str]) -> str:
    try:
        return str(json.loads(node_annotations["flannel.alpha.coreos.com/backend-data"])["VtepMAC"])
    except (ValueError, TypeError, KeyError):
        return ""


FLANNEL = PodNetwork(
    name="flannel",
    daemon_sets=("kube-flannel-ds", "kube-flannel"),
    # k3s runs flannel inside its own process, so there only the nodes tell of it.
    node_annotation=BACKEND_TYPE,
    why_policies_may_be_ignored="flannel enforces no policy unless its chart's netpol.enabled is set",
    public_names="flannel",
    public_settings="host-gw wireguard wireguard-native ipsec extension",
    public_interfaces=r"flannel(\.\d+|-v6\.\d+|-wg|-wg-v6|0)",
    backend=backend,
    tunnel_mac=tunnel_mac,
)
