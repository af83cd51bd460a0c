"""How an agent reads the metrics of its node's hub."""

import re
from collections.abc import AsyncIterator

GAUGE = r'node_\w+_server_healthy_status\{server="https?://(?P<server>[\w.:\[\]-]{1,260})/?"\} (?P<healthy>[01])'
MAX_SERVERS = 8


async def hub_servers(lines: AsyncIterator[str]) -> list[str]:
    """List the hub's API servers, each as `HOST:PORT up` or `HOST:PORT down`. Its health check says OK either way."""
    gauge = re.compile(GAUGE, re.ASCII)
    servers = []
    async for line in lines:
        if found := gauge.fullmatch(line):
            servers.append(f"{found['server']} {'up' if found['healthy'] == '1' else 'down'}")
    return servers[:MAX_SERVERS]
