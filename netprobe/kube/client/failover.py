"""Keeps the aggregator connected to the API server when the Service proxy fails or a connection dies silently."""

import socket
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from aiohttp import AddrInfoType
from aiohttp.abc import AbstractResolver, ResolveResult

from netprobe.model import addresses

# Never looked up in DNS. aiohttp calls a resolver only for a name, not for an address.
PLACEHOLDER_HOST = "kubernetes.default.svc"
# A watch is silent for minutes when all is well, so only the kernel can tell that its connection has died.
# Keep-alives stop once a request is unacknowledged, as one on a dead pooled connection is. The time-out covers that.
KEEP_ALIVE = {"TCP_KEEPIDLE": 4, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 8000}


class Failover(AbstractResolver):
    """Falls back from the API server's ClusterIP to its endpoints, which need no Service proxy."""

    def __init__(self) -> None:
        self.endpoints: list[tuple[str, int]] = []
        self._cluster_ip = ""

    def reroute(self, server: str, certified_name: str | None) -> tuple[str, str | None]:
        url = urlsplit(server)
        if url.scheme != "https" or not url.hostname or not addresses.parse(url.hostname):
            return server, certified_name
        self._cluster_ip = url.hostname
        return f"https://{PLACEHOLDER_HOST}:{url.port or 443}{url.path}", certified_name or url.hostname

    @property
    def options(self) -> dict[str, Any]:
        """Keyword arguments for aiohttp's TCPConnector."""
        routing = {"resolver": self, "use_dns_cache": False} if self._cluster_ip else {}
        return {"socket_factory": _kept_alive, **routing}

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=number,
                family=socket.AF_INET6 if ip_address(address).version == 6 else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address, number in [(self._cluster_ip, port), *self.endpoints]
        ]

    async def close(self) -> None:
        pass


def _kept_alive(address: AddrInfoType) -> socket.socket:
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in KEEP_ALIVE.items():
        if hasattr(socket, name):
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return opened
