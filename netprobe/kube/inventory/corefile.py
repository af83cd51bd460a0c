"""Parses a Corefile into the ports that CoreDNS listens on and the servers that it forwards to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from netprobe.model import addresses
from netprobe.model.cluster_dns import DNS_PORT, Forward, Upstream

# A quoted word, a comment, the end of a line, or a bare word. Braces count only as words of their own.
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#.*|\n|[^\s"]\S*')
ZONE = re.compile(r"(?:\w+://)?([a-z0-9_.-]*?)\.?(?::(\d{1,5}))?")
SERVER = re.compile(r"(?:(\w+)://)?(?:\[(.+)\]|([^:]+))(?::(\d{1,5}))?")
RESOLV_CONF = "/etc/resolv.conf"
TLS_PORT = 853


@dataclass
class Corefile:
    ports: set[int] = field(default_factory=set)
    forwards: list[Forward] = field(default_factory=list)


def parse_corefile(text: str) -> Corefile:
    """Read what can be read. CoreDNS's own log says whether the file is valid."""
    corefile, zones = Corefile(), list[str]()
    for depth, words in _lines(text):
        if depth == 0 and words[0] != "import":
            keys = [match for word in words if (match := ZONE.fullmatch(word.lower().rstrip(",")))]
            zones = [key[1] for key in keys]
            corefile.ports.update(int(key[2] or DNS_PORT) for key in keys)
        elif depth == 1 and words[0] == "forward" and len(words) > 2:
            corefile.forwards += _forwards(zones, source=words[1], destinations=words[2:])
    return corefile


def parse_upstream(text: str) -> Upstream | None:
    """Parse a server as a Corefile or a log gives it. None if it is no address, as a file or a variable isn't."""
    if addresses.parse(bare := text.rpartition("://")[2]):
        return Upstream(bare, TLS_PORT if text.startswith("tls://") else DNS_PORT)
    match = SERVER.fullmatch(text)
    if not match or not addresses.parse(address := match[2] or match[3]):
        return None
    return Upstream(address, int(match[4] or DNS_PORT))


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the words of each line, after the number of blocks that the line is in."""
    depth, words = 0, list[str]()
    for token in (*TOKEN.findall(text), "\n"):
        if token in ("\n", "{", "}"):
            if words:
                yield depth, words
            depth, words = max(depth + (token == "{") - (token == "}"), 0), []
        elif not token.startswith("#"):
            words.append(token.strip('"'))


def _forwards(zones: list[str], source: str, destinations: list[str]) -> Iterator[Forward]:
    upstreams = tuple(filter(None, map(parse_upstream, destinations)))
    if not (own := ZONE.fullmatch(source.lower())):
        return
    for zone in zones:
        # A query has to be in both the server block's zone and the directive's.
        yield Forward(max(zone, own[1], key=len), upstreams, uses_resolv_conf=RESOLV_CONF in destinations)
