"""How an agent reads the metrics of its node's hub."""

import re

GAUGE = r'node_\w+_server_healthy_status\{server="https?://(?P<server>[\w.:\[\]-]{1,260})/?"\} (?P<healthy>[01])'
MAX_SERVERS = 8


class HubServers:
    """Lists the hub's API servers, each as `HOST:PORT up` or `HOST:PORT down`. Its health check says OK either way."""

    def __init__(self) -> None:
        self._gauge = re.compile(GAUGE, re.ASCII)
        self._servers: list[str] = []

    def read_line(self, line: str) -> None:
        if found := self._gauge.fullmatch(line):
            self._servers.append(f"{found['server']} {'up' if found['healthy'] == '1' else 'down'}")

    def answers(self) -> list[str]:
        return self._servers[:MAX_SERVERS]
