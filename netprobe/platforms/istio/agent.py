"""How an agent recognises the error replies of Envoy, which is Istio's sidecar."""

from netprobe.model.probe import ProxyReply

# As they stand in the body, or in grpc-message.
ERRORS = {
    "RBAC: access denied": ProxyReply.DENIED,
    "no healthy upstream": ProxyReply.UPSTREAM_DOWN,
    "connection failure": ProxyReply.UPSTREAM_DOWN,
    "reset reason: connection timeout": ProxyReply.UPSTREAM_DOWN,
    "upstream connect error": ProxyReply.OTHER,
}
# Envoy adds this to whatever it got from an upstream, and to nothing that it made up itself.
RELAYED_HEADER = "x-envoy-upstream-service-time"
STATUSES = (403, 503)
MAX_BODY = 512


def may_explain_in_body(status: int, headers: dict[str, str]) -> bool:
    length = headers.get("content-length", "")
    is_short = length.isascii() and length.isdecimal() and 0 < int(length) <= MAX_BODY
    return status in STATUSES and is_short and headers.get("content-type") == "text/plain"
