"""kindnet, the CNI of kind and minikube."""

from netprobe.platforms.base import PodNetwork


class Kindnet(PodNetwork):
    name = "kindnet"
    daemon_sets = ("kindnet",)
