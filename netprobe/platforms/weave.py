"""Weave Net."""

from netprobe.platforms.base import PodNetwork


class Weave(PodNetwork):
    name = "Weave"
    daemon_sets = ("weave-net",)
    public_interfaces = "weave"
