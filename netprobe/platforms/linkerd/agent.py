"""How an agent reads the error replies and the counters of Linkerd's proxy."""

import re
from collections import Counter
from collections.abc import AsyncIterator

from netprobe.model.probe import ProxyReply

ERROR_HEADER = "l5d-proxy-error"
# As they stand in that header, or in grpc-message.
ERRORS = {
    "unauthorized request on route": ProxyReply.DENIED,
    "unauthorized connection on": ProxyReply.DENIED,
    "traffic not allowed": ProxyReply.DENIED,
    "no route found for request": ProxyReply.NO_ROUTE,
    "service in fail-fast": ProxyReply.UPSTREAM_DOWN,
    "connect timed out after": ProxyReply.UPSTREAM_DOWN,
    "(os error 111)": ProxyReply.UPSTREAM_DOWN,
}
BARE_HEADERS = {":status", "date", "content-length", "connection"}
BARE_GRPC_HEADERS = {*BARE_HEADERS, "content-type", "grpc-status"}
# HTTP's statuses, then gRPC's.
BARE_STATUSES = {
    **dict.fromkeys((403, 404, 7, 5), ProxyReply.BARE_DENIAL),
    **dict.fromkeys((502, 504, 14, 4), ProxyReply.BARE_FAILURE),
}
MAX_ANSWERS = 200
# A client that gave up waiting leaves an error, which says nothing of who speaks first.
CLIENT_SPOKE = ("http/1", "http/2", "not_http")


def is_bare(headers: dict[str, str], *, is_grpc: bool) -> bool:
    """Tell whether a reply is a status and nothing else, which is all that a client with no identity is told."""
    if is_grpc:
        return headers.keys() <= BARE_GRPC_HEADERS
    return headers.keys() <= BARE_HEADERS and headers.get("content-length") == "0"


async def denials(lines: AsyncIterator[str]) -> list[str]:
    """Count the requests and connections that the proxy refused. Each answer is `PORT IDENTITY COUNT`."""
    counter = _counter("inbound_(?:(?:http|tcp)_authz_deny|http_route_not_found)_total")
    label = re.compile(r'\b(target_port|target_addr|client_id)="([\w.:\[\]-]{0,300})"', re.ASCII)
    counts: Counter[str] = Counter()
    async for line in lines:
        if found := counter.fullmatch(line):
            labels = dict(label.findall(found["labels"]))
            port = labels.get("target_port") or labels.get("target_addr", "").rpartition(":")[2]
            if port and labels.get("client_id"):
                counts[f"{port} {labels['client_id']}"] += int(found["count"])
    return [f"{key} {count}" for key, count in counts.most_common(MAX_ANSWERS)]


async def detections(lines: AsyncIterator[str]) -> list[str]:
    """Find the Service ports on which the pod never spoke in time. Each answer is `PORT NAME.NAMESPACE.svc COUNT`."""
    counter = _counter("outbound_tcp_detect_http_results_total")
    label = re.compile(r'\b(result|parent_(?:kind|namespace|name|port))="([\w./-]{1,63})"', re.ASCII)
    timeouts: Counter[str] = Counter()
    spoken: set[str] = set()
    async for line in lines:
        if not (found := counter.fullmatch(line)):
            continue
        labels, count = dict(label.findall(found["labels"])), int(found["count"])
        if labels.get("parent_kind") == "Service" and count:
            key = f"{labels.get('parent_port')} {labels.get('parent_name')}.{labels.get('parent_namespace')}.svc"
            if labels.get("result") == "read_timeout":
                timeouts[key] += count
            elif labels.get("result") in CLIENT_SPOKE:
                spoken.add(key)
    silent = [f"{key} {count}" for key, count in timeouts.most_common() if key not in spoken]
    return silent[:MAX_ANSWERS]


def _counter(name: str) -> re.Pattern[str]:
    return re.compile(name + r"\{(?P<labels>.*)\} (?P<count>\d{1,15})(?:\.0)?", re.ASCII)
