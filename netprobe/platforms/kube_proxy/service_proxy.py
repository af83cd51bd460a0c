"""Recognises kube-proxy's pods, and says what its health check shows."""

from netprobe.parsing import objects
from netprobe.platforms.base import Product


class KubeProxy(Product):
    def runs_in(self, pod: objects.Pod) -> bool:
        return self.name in (pod.metadata.labels.get("k8s-app"), pod.metadata.labels.get("component"))

    def is_healthy(self, health: str) -> bool:
        """Judge what an agent read from its health check."""
        return health == "200"

    def describe_failure(self, node: str, health: str) -> str:
        """It fails its own health check once a change has waited too long to be applied."""
        answer = f"HTTP {health}" if health.isdecimal() else health
        return f"kube-proxy on {node} has stopped syncing: its health check gives {answer}"


KUBE_PROXY = KubeProxy(
    name="kube-proxy",
    public_names="kube-proxy",
    public_settings="iptables ipvs nftables kernelspace userspace",
    public_interfaces="kube-ipvs0",
)
