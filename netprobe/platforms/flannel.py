"""flannel."""

from netprobe.platforms.base import PodNetwork


class Flannel(PodNetwork):
    name = "flannel"
    daemon_sets = ("kube-flannel-ds", "kube-flannel")
    # k3s runs flannel inside its own process, so there only the nodes tell of it.
    node_annotation = "flannel.alpha.coreos.com/backend-type"

    def backend(self, node_annotations: dict[str, str]) -> str:
        return node_annotations.get(self.node_annotation, "")
