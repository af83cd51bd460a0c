"""Reads a Linkerd proxy's counters of protocol detection, for the Services that its pod calls."""

import re
from collections import Counter

from netprobe.probes.attempt import Attempt
from netprobe.probes.metrics import matching_lines

MAX_ANSWERS = 200
COUNTER = re.compile(r"outbound_tcp_detect_http_results_total\{(.*)\} (\d{1,15})(?:\.0)?", re.ASCII)
LABEL = re.compile(r'\b(result|parent_(?:kind|namespace|name|port))="([\w./-]{1,63})"', re.ASCII)
# A client that gave up waiting leaves an error, which says nothing of who speaks first.
CLIENT_SPOKE = ("http/1", "http/2", "not_http")


async def run(attempt: Attempt) -> None:
    """Each answer is `PORT NAME.NAMESPACE.svc COUNT`, for a port on which the client never spoke in time."""
    timeouts: Counter[str] = Counter()
    spoken: set[str] = set()
    async for found in matching_lines(attempt, COUNTER):
        labels = dict(LABEL.findall(found[1]))
        if labels.get("parent_kind") == "Service" and int(found[2]):
            key = f"{labels.get('parent_port')} {labels.get('parent_name')}.{labels.get('parent_namespace')}.svc"
            if labels.get("result") == "read_timeout":
                timeouts[key] += int(found[2])
            elif labels.get("result") in CLIENT_SPOKE:
                spoken.add(key)
    answers = [f"{key} {count}" for key, count in timeouts.most_common() if key not in spoken]
    attempt.note(answers=tuple(answers[:MAX_ANSWERS]))
