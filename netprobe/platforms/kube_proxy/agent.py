"""What an agent asks the kube-proxy on its own node."""

from collections.abc import Callable
from contextlib import suppress

METRICS_PORT, HEALTH_PORT = 10249, 10256
LocalGet = Callable[[int, str], bytes]
"""Takes a port on the loopback address and a path, and returns the HTTP response. Raises OSError."""


def mode(get: LocalGet) -> str:
    """Ask for the mode, since the configuration may leave it to a default."""
    with suppress(OSError):
        body = get(METRICS_PORT, "/proxyMode").rpartition(b"\r\n")[2]
        if body in (b"iptables", b"ipvs", b"nftables"):
            return body.decode()
    return ""


def health(get: LocalGet) -> str:
    """Return the health check's HTTP status, `no answer`, or nothing if kube-proxy isn't listening."""
    try:
        status = get(HEALTH_PORT, "/healthz")[9:12]
    except OSError as error:
        return "no answer" if isinstance(error, TimeoutError) else ""
    return status.decode() if status.isdigit() else ""
