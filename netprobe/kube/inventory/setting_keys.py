"""What the name of a variable, flag or key says about its value."""

import re
from functools import lru_cache
from typing import NamedTuple

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# As in PGHOST and dbport. The words that merely end so are excepted.
GLUED = re.compile(r"(.+?)(hostname|host|address|addr|port|url|server)")
NOT_GLUED = frozenset(
    ("vhost", "ghost", "localhost", "hostport", "report", "support", "export", "import", "transport", "curl")
)

HOST_WORDS = frozenset(("host", "hosts", "hostname", "hostnames", "addr", "addrs", "address", "addresses"))
# A lone word under one of these is as often something else: SERVER=gunicorn, BACKEND=memory.
SERVER_WORDS = frozenset(
    """
    server servers endpoint endpoints url urls uri uris dsn broker brokers bootstrap target targets upstream upstreams
    backend backends peer peers nodes seed seeds members join connect connection conn service svc master hostport proxy
    ip fqdn quorum
    """.split()  # noqa: SIM905
)
PROTOCOL_WORDS = frozenset(("grpc", "http", "https", "tcp", "udp", "tls", "ssl", "rpc"))
# REDIS_HOST goes with REDIS_PORT, and failing that with REDIS_TLS_PORT, but not with REDIS_EXPORTER_PORT.
FILLER_WORDS = PROTOCOL_WORDS | {"api", "service", "server"}
TRAILING_WORDS = frozenset(("list", "string", "strings", "str", "number", "value", "override"))

LISTENING = re.compile(r"\b(listen\w*|bind)\b")
# These hold addresses that are let in, left alone, or given to others, such as browsers.
NOT_CALLED = re.compile(
    r"\b(no ?proxy|non proxy|allow\w*|cors|origins?|advertise\w*|announce\w*|whitelist|trusted|deny|exclude\w*|sans?"
    r"|vhost|virtual ?host|server ?name|redirect|callback|audiences?|issuer|referr?er|xmlns|replacement|regex"
    r"|(public|external|root|site) (base )?ur[il])\b"
    # Only at the end: IMAGE_PROVIDER_HOST and SCHEMA_REGISTRY_URL are called.
    r"|\b(link|docs?|runbook|homepage|description|summary|schema|image|header)( ur[il])?$"
)
# On loopback, these are ports that the program opens.
OWN_PORT = re.compile(
    r"\b(metrics?|health\w*|probes?|pprof|debug|profil\w+|admin|status|stats|telemetry|diagnostics)\b"
)
SECRET = re.compile(r"secret|passw|passphrase|(?<!by)pass\b|pwd|token|key\b|credential|\bauth(orization)?$")
# These are addresses, but outside the cluster the host's name may be all that guards them.
SECRET_ADDRESS = re.compile(r"webhook|dsn")


class Key(NamedTuple):
    stem: tuple[str, ...] = ()
    """What it is about: `db` for DB_HOST and DB_PORT."""
    names_host: bool = False
    """Whether even a lone word under it is a host."""
    is_address_like: bool = False
    names_port: bool = False
    is_listener: bool = False
    is_not_called: bool = False
    may_be_own_port: bool = False
    is_secret: bool = False
    is_secret_address: bool = False

    @property
    def subject(self) -> tuple[str, ...]:
        return tuple(word for word in self.stem if word not in FILLER_WORDS)


@lru_cache(maxsize=4096)
def read_key(name: str) -> Key:
    """`name` may be a path, such as `spring.redis.host`."""
    words = _words(name)
    text = " ".join(words)
    while len(words) > 1 and words[-1] in TRAILING_WORDS:
        words.pop()
    # COLLECTOR_PORT_GRPC is COLLECTOR_GRPC_PORT.
    if words[-2:-1] == ["port"] and words[-1] in PROTOCOL_WORDS:
        words[-2:] = words[-1], "port"
    last = words[-1] if words else ""
    # As .NET has them: ConnectionStrings__Orders.
    is_connection_string = words[:2] == ["connection", "strings"]
    is_passed_on = len(words) > 1 and last == "pass" and words[-2] in ("proxy", "grpc", "fastcgi", "uwsgi")
    # KAFKA_HOST_2 and KAFKA_PORT_2 go together.
    stem = (*words[:-1], *re.findall(r"\d+", name))
    return Key(
        stem=stem,
        names_host=last in HOST_WORDS,
        is_address_like=last in HOST_WORDS or last in SERVER_WORDS or is_passed_on or is_connection_string,
        names_port=last == "port",
        is_listener=bool(LISTENING.search(text)),
        is_not_called=bool(NOT_CALLED.search(text)),
        may_be_own_port=bool(OWN_PORT.search(text)),
        is_secret=bool(SECRET.search(text)) and not is_passed_on,
        is_secret_address=bool(SECRET_ADDRESS.search(text)),
    )


def holds_password(name: str) -> bool:
    """Whether all of the value is a secret. That of TOKEN_URL isn't."""
    key = read_key(name)
    return key.is_secret and not key.is_address_like and not key.names_port


def _words(name: str) -> list[str]:
    words: list[str] = []
    for word in map(str.lower, WORD.findall(name)):
        glued = None if word in NOT_GLUED else GLUED.fullmatch(word)
        words += glued.groups() if glued else [word]
    return words
