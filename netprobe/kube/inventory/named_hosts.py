"""Finds the hosts that a piece of configuration or a log names. Only host and port ever leave this module."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_TEXT = 64 * 1024
HOST = r"(?P<host>[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?|\[[0-9a-f:]{2,45}\])"
URL = re.compile(
    rf"(?P<scheme>https?)?://(?:/|[^\s\"']{{0,512}}@)?{HOST}(?::(?P<port>\d{{1,5}}))?(?![\w:@-])", re.IGNORECASE
)
HOST_AND_PORT = re.compile(rf"(?<![\w./-]){HOST}:(?P<port>\d{{1,5}})(?![\w@]|\.\d)", re.IGNORECASE)
SERVICE_NAME = re.compile(r"(?<![\w.-])(?P<host>(?:[a-z0-9-]{1,63}\.){2,3}svc)(?![\w-])", re.IGNORECASE)
# A lone word is taken for a host only under a key that says so: APP_NAME=web names no server.
KEYED = re.compile(
    rf"(?:host|hostname|addr|address|server|endpoint)s?[\"']? ?[=: ] *[\"']?{HOST}(?=[\"',\s]|$)", re.IGNORECASE
)
# Each of the patterns above needs one of these, and most lines have none.
MAY_NAME_A_HOST = re.compile(r":|svc|host|addr|server|endpoint", re.IGNORECASE)
PROXY_ERROR = re.compile(r"proxyconnect|proxyerror|tunnel connection failed|connect to proxy", re.IGNORECASE)
NETWORK_ERROR = re.compile(
    r"dial (tcp|udp)|i/o timeout|timed? ?out|deadline ?exceeded|connection (refused|reset)|no route to host"
    r"|unreachable|no such host|name resolution|name or service not known|(could not|unable to|failed to) "
    r"(resolve|connect)|unknownhost|econnrefused|etimedout|enotfound|eai_again|code = unavailable"
    r"|permission_?denied|403 forbidden|rbac: access denied|unauthorized (request|connection)|connection closed"
    rf"|\b(get|post|put|patch) \\?\"https?://[^\" ]*\": |{PROXY_ERROR.pattern}",
    re.IGNORECASE,
)
# As Python's urllib3 names a server.
POOL = re.compile(rf"HTTP(?P<secure>S?)ConnectionPool\(host='{HOST}', port=(?P<port>\d{{1,5}})\)")
# These list addresses that are to be let in or left alone, not called.
NOT_CALLED = re.compile(r"no_proxy|allow|cors|origin|advertise|listen|bind", re.IGNORECASE)


class Mention(NamedTuple):
    host: str
    port: int = 0
    in_url: bool = False
    over_http: bool = False
    over_https: bool = False


def in_setting(key: str, value: str) -> Iterator[Mention]:
    """A variable, an argument, or a ConfigMap's entry, which may be a whole file."""
    for line in filter(MAY_NAME_A_HOST.search, f"{key}={value[:MAX_TEXT]}".splitlines()):
        if not line.lstrip().startswith(("#", "//")) and not NOT_CALLED.search(re.split("[=:]", line.lstrip("="))[0]):
            yield from _in_line(line)
            yield from (_mention(match) for match in KEYED.finditer(line))


def in_log(text: str, with_urls: bool = False) -> tuple[bool, list[Mention]]:
    """Whether the log tells of a failed call, and to which hosts."""
    lines = [line for line in text[-MAX_TEXT:].splitlines() if NETWORK_ERROR.search(line)]
    # Go names the resolver as well as the host: "lookup db on 10.96.0.10:53: no such host".
    looked_up = [Mention(name) for line in lines for name in re.findall(r"\blookup ([a-z0-9.-]+)", line)]
    named = [mention for line in lines for mention in _in_line(line)]
    return bool(lines), named if with_urls else looked_up or named


def _in_line(line: str) -> Iterator[Mention]:
    yield from (_mention(match, in_url=True) for match in URL.finditer(line))
    for pool in POOL.finditer(line):
        yield Mention(pool["host"], _port(pool["port"]), True, not pool["secure"], bool(pool["secure"]))
    rest = URL.sub(" ", line)
    yield from (_mention(match) for pattern in (HOST_AND_PORT, SERVICE_NAME) for match in pattern.finditer(rest))


def _mention(match: re.Match[str], in_url: bool = False) -> Mention:
    parts = match.groupdict()
    port = parts.get("port") or {"http": 80, "https": 443}.get(parts.get("scheme") or "", 0)
    scheme = parts.get("scheme")
    return Mention(parts["host"].strip("[]").lower(), _port(port), in_url, scheme == "http", scheme == "https")


def _port(number: str | int) -> int:
    return int(number) if int(number) < 2**16 else 0
