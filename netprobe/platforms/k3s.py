"""k3s, which has flannel and a copy of kube-router's policy engine built in."""

from netprobe.platforms.base import PodNetwork, Provider
from netprobe.platforms.flannel import Flannel
from netprobe.platforms.kube_router import KubeRouter


class K3s(Provider):
    name = "k3s"
    version_tag = "k3s"

    def built_in_enforcer(self, version: str, cni: PodNetwork) -> str:
        return KubeRouter.name if "+k3s" in version and isinstance(cni, Flannel) else ""
