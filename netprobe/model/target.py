"""What the user says about a target, beyond its URL."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from netprobe.model import texts
from netprobe.model.secrets import SECRET_KEY

HOST_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", re.ASCII)


@dataclass(frozen=True, slots=True)
class Hop:
    url: texts.Url
    host: texts.Node
    """The edge host that probes it."""


@dataclass(frozen=True, slots=True)
class Chain:
    """A gateway, and what stands behind it, nearest first."""

    url: texts.Url
    hops: tuple[Hop, ...]


@dataclass(frozen=True, slots=True)
class Target:
    url: str
    ca: str = ""
    token: str = field(default="", repr=False)
    behind: tuple[Hop, ...] = ()
    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def has_credentials(self) -> bool:
        return bool(self.token) or any(SECRET_KEY.search(name) for name, _ in self.headers)


def chains_of(targets: Iterable[Target]) -> tuple[Chain, ...]:
    return tuple(Chain(target.url, target.behind) for target in targets if target.behind)


def certificates_in(text: str) -> str:
    return "\n".join(CERTIFICATE.findall(text))
