"""flannel."""

import json

from netprobe.platforms.base import PodNetwork


class Flannel(PodNetwork):
    name = "flannel"
    daemon_sets = ("kube-flannel-ds", "kube-flannel")
    # k3s runs flannel inside its own process, so there only the nodes tell of it.
    node_annotation = "flannel.alpha.coreos.com/backend-type"
    why_policies_may_be_ignored = "flannel enforces no policy unless its chart's netpol.enabled is set"
    public_names = "flannel"
    public_settings = "host-gw wireguard wireguard-native ipsec extension"
    public_interfaces = r"flannel(\.\d+|-v6\.\d+|-wg|-wg-v6|0)"

    def backend(self, node_annotations: dict[str, str]) -> str:
        return node_annotations.get(self.node_annotation, "")

    def tunnel_mac(self, node_annotations: dict[str, str]) -> str:
        try:
            return str(json.loads(node_annotations["flannel.alpha.coreos.com/backend-data"])["VtepMAC"])
        except (ValueError, TypeError, KeyError):
            return ""
