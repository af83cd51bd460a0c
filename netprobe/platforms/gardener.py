"""Gardener, which runs a cluster's control plane in another cluster."""

from netprobe.platforms.base import Provider


class Gardener(Provider):
    name = "Gardener"
    api_server_tunnels = ("vpn-shoot",)
