"""Reads a Linkerd proxy's counters of refused requests and connections. The rest of its metrics are passed over."""

import re
from collections import Counter

from netprobe.probes.attempt import Attempt
from netprobe.probes.metrics import matching_lines

MAX_ANSWERS = 200
COUNTER = re.compile(
    r"inbound_(?:(?:http|tcp)_authz_deny|http_route_not_found)_total\{(.*)\} (\d{1,15})(?:\.0)?", re.ASCII
)
LABEL = re.compile(r'\b(target_port|target_addr|client_id)="([\w.:\[\]-]{0,300})"', re.ASCII)


async def run(attempt: Attempt) -> None:
    """Each answer is `PORT IDENTITY COUNT`."""
    counts: Counter[str] = Counter()
    async for found in matching_lines(attempt, COUNTER):
        labels = dict(LABEL.findall(found[1]))
        port = labels.get("target_port") or labels.get("target_addr", "").rpartition(":")[2]
        if port and labels.get("client_id"):
            counts[f"{port} {labels['client_id']}"] += int(found[2])
    attempt.note(answers=tuple(f"{key} {count}" for key, count in counts.most_common(MAX_ANSWERS)))
