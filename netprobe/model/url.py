"""Turns the URLs that users type into probes."""

import re
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from netprobe.errors import NetprobeError
from netprobe.model import addresses
from netprobe.model.probe import DEFAULT_TIMEOUT, Probe, Protocol
from netprobe.model.secrets import masked
from netprobe.model.spelling import nearest

# scheme: protocol, whether it uses TLS, default port (None: the URL must give one), example
SCHEMES: dict[str, tuple[Protocol, bool, int | None, str]] = {
    "tcp": (Protocol.TCP, False, None, "tcp://db.example.com:5432"),
    "udp": (Protocol.UDP, False, None, "udp://192.0.2.7:7"),
    "icmp": (Protocol.ICMP, False, 0, "icmp://192.0.2.7"),
    "dns": (Protocol.DNS, False, 53, "dns://192.0.2.53/example.com?type=AAAA&transport=tcp"),
    "tls": (Protocol.TLS, True, 443, "tls://example.com:443"),
    "http": (Protocol.HTTP, False, 80, "http://example.com/healthz"),
    "https": (Protocol.HTTP, True, 443, "https://example.com/healthz"),
    "grpc": (Protocol.GRPC, False, None, "grpc://example.com:9090/my.Service"),
    "grpcs": (Protocol.GRPC, True, 443, "grpcs://example.com/my.Service"),
    "mtu": (Protocol.MTU, False, 0, "mtu://192.0.2.7"),
    "trace": (Protocol.TRACE, False, None, "trace://db.example.com:5432"),
    "unix": (Protocol.UNIX, False, 0, "unix:///run/app.sock"),
}
RECORDS = ("A", "AAAA", "CNAME", "MX", "NS", "PTR", "SOA", "SRV", "TXT")
NUMERIC = re.compile(r"((0x[0-9a-f]*|\d+)(\.|$))+", re.IGNORECASE)
HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)


def parse_url(url: str, timeout: float = DEFAULT_TIMEOUT) -> Probe:
    scheme = url.partition("://")[0].lower()
    shown = masked(re.sub(r"^(\w+://)?.*@", r"\1…@", url, flags=re.DOTALL))
    if "://" not in url or scheme not in SCHEMES:
        known = ", ".join(f"{name}://" for name in SCHEMES)
        near = nearest(scheme, SCHEMES) if "://" in url else ""
        fix = f"Did you mean {near}://? " * bool(near) + f"Start it with one of {known}"
        raise NetprobeError(f"{shown!r} is not a URL that netprobe can probe", fix)
    try:
        if not url.isprintable():
            raise ValueError("it holds a control character")
        return _probe(url, urlsplit(url), timeout)
    except ValueError as error:
        raise NetprobeError(f"{shown!r} is malformed: {error}", f"Write it like {SCHEMES[scheme][3]}") from error


def check_target(url: str) -> str:
    """Returns the URL, if agents on the nodes can probe it."""
    if parse_url(url).protocol is Protocol.UNIX:
        message = f"agents can't probe {url}, as they don't see their nodes' files"
        raise NetprobeError(message, "Run `netprobe probe` with that URL on the node itself")
    if parse_url(url).protocol in (Protocol.MTU, Protocol.TRACE):
        raise NetprobeError(f"{url} is for `netprobe probe` alone", "A survey measures and traces paths by itself")
    return url


def _probe(url: str, parts: SplitResult, timeout: float) -> Probe:
    protocol, tls, default_port, _ = SCHEMES[parts.scheme]
    if protocol is Protocol.UNIX:
        path = unquote(url.partition("://")[2])
        if not path.startswith("/") or "\0" in path:
            raise ValueError("it needs an absolute path")
        return Probe(protocol, path, timeout=timeout)
    if "@" in parts.netloc:
        raise ValueError("it holds credentials, which would end up in reports")
    port = _port(parts, default_port)
    if protocol is Protocol.DNS:
        return _dns_probe(parts, port, timeout)
    return Probe(protocol, _host(parts.hostname or ""), port, _subject(protocol, parts), tls=tls, timeout=timeout)


def _host(host: str) -> str:
    if not host:
        raise ValueError("it names no host")
    if addresses.parse(host):
        return host
    try:
        name = host.encode("idna").decode()
    except UnicodeError:
        name = ""
    # The C library would read 10.1.2 as the address 10.1.0.2, and so probe a host that nobody named.
    if len(name) > 253 or not HOST_NAME.fullmatch(name) or NUMERIC.fullmatch(name):
        raise ValueError(f"{host!r} is neither a host name nor an address")
    return name


def _port(parts: SplitResult, default: int | None) -> int:
    if parts.netloc.count(":") > 1 and not parts.netloc.startswith("["):
        raise ValueError("an IPv6 address goes in square brackets")
    try:
        port = parts.port
    except ValueError:
        port = 0
    if port == 0:
        raise ValueError("its port must be a number from 1 to 65535")
    if port and parts.scheme == "icmp":
        raise ValueError(f"{parts.scheme} has no ports")
    if port is not None:
        return port
    if default is None:
        raise ValueError("it needs a port")
    return default


def _subject(protocol: Protocol, parts: SplitResult) -> str:
    if protocol is Protocol.HTTP:
        return quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/?=&:@!$'()*+,;")
    if parts.query:
        raise ValueError(f"{parts.scheme} takes no query")
    if protocol is not Protocol.GRPC and parts.path.strip("/"):
        raise ValueError(f"{parts.scheme} takes no path")
    return unquote(parts.path.strip("/"))


def _dns_probe(parts: SplitResult, port: int, timeout: float) -> Probe:
    server, name = parts.hostname or "", unquote(parts.path.strip("/"))
    if not name:
        if addresses.parse(server) or parts.port:
            raise ValueError("it names a server but nothing to look up")
        server, name = "", server
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    record, transport = options.pop("type", "A").upper(), options.pop("transport", "udp").lower()
    if options:
        raise ValueError(f"its options are type and transport, not {', '.join(options)}")
    if record not in RECORDS:
        raise ValueError(f"type must be one of {', '.join(RECORDS)}")
    if transport not in ("udp", "tcp"):
        raise ValueError("transport must be udp or tcp")
    return Probe(Protocol.DNS, server and _host(server), port, _host(name), record, transport == "tcp", timeout=timeout)
