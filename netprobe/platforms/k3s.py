"""k3s, which has flannel and a copy of kube-router's policy engine built in."""

from netprobe.platforms.base import PodNetwork, Provider
from netprobe.platforms.flannel import FLANNEL
from netprobe.platforms.kube_router import KUBE_ROUTER


def built_in_enforcer(version: str, cni: PodNetwork) -> str:
    return KUBE_ROUTER.name if "+k3s" in version and cni is FLANNEL else ""


K3S = Provider(
    name="k3s",
    version_tag="k3s",
    built_in_enforcer=built_in_enforcer,
)
