"""Recognises kube-proxy's pods, and says what its health check shows."""

from netprobe.parsing import objects
from netprobe.platforms.base import ServiceProxy


class KubeProxy(ServiceProxy):
    name = "kube-proxy"

    def runs_in(self, pod: objects.Pod) -> bool:
        return self.name in (pod.metadata.labels.get("k8s-app"), pod.metadata.labels.get("component"))
