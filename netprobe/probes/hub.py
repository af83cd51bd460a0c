"""Reads which API servers an OpenYurt hub can reach. Its health check says OK whether or not it reaches any."""

import re

from netprobe.probes.attempt import Attempt
from netprobe.probes.metrics import matching_lines

GAUGE = re.compile(r'node_\w+_server_healthy_status\{server="https?://([\w.:\[\]-]{1,260})/?"\} ([01])', re.ASCII)
MAX_SERVERS = 8


async def run(attempt: Attempt) -> None:
    """Each answer is `HOST:PORT up` or `HOST:PORT down`."""
    servers = [f"{found[1]} {'up' if found[2] == '1' else 'down'}" async for found in matching_lines(attempt, GAUGE)]
    attempt.note(answers=tuple(servers[:MAX_SERVERS]))
