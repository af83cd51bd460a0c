"""Canal: flannel's network with Calico's policies."""

from netprobe.platforms.base import PodNetwork


class Canal(PodNetwork):
    name = "Canal"
    daemon_sets = ("canal", "rke2-canal")
