"""What CoreDNS's Corefile and log say: where it sends the names that it doesn't know, and what goes wrong for it."""

from dataclasses import dataclass
from enum import StrEnum

from netprobe.model import texts

DNS_PORT = 53
NODE_CACHE_MARKS = ("local-dns", "localdns")


@dataclass(frozen=True, slots=True, order=True)
class Upstream:
    address: texts.Address
    port: int = DNS_PORT


@dataclass(frozen=True, slots=True)
class Forward:
    """One `forward` directive."""

    zone: texts.Domain = ""
    """Empty for the root, and so for every name that no other zone has."""
    upstreams: tuple[Upstream, ...] = ()
    uses_resolv_conf: bool = False
    """Whether it forwards to the servers in its pod's /etc/resolv.conf, which are usually the node's."""


class DnsProblem(StrEnum):
    LOOP = "loop"
    COREFILE_ERROR = "corefile-error"
    UPSTREAM_FAILS = "upstream-fails"
    """Queries that it forwards time out, or are turned away."""
    API_UNREACHABLE = "api-unreachable"
    API_FORBIDDEN = "api-forbidden"


@dataclass(frozen=True, slots=True)
class LoggedDnsProblem:
    """The lines of one DNS pod's log that tell of the same problem."""

    pod: texts.Ref
    problem: DnsProblem
    lines: int = 1
    upstream: Upstream | None = None
    corefile_line: int = 0
    """Zero if the log doesn't say where the error is."""


@dataclass(frozen=True, slots=True)
class ClusterDns:
    config_map: texts.Ref = ""
    """The one that holds the Corefile. Empty if none could be read."""
    forwards: tuple[Forward, ...] = ()
    ports: tuple[int, ...] = ()
    """Those that the Corefile has CoreDNS listen on."""
    has_sidecar: bool = False
    """Whether its pods have another container, which may be an upstream on their loopback."""
    logged: tuple[LoggedDnsProblem, ...] = ()
    """Of the last few minutes, or of a crashing pod's last run."""

    def forward_of(self, name: str) -> Forward | None:
        """Find the directive that takes a name: the one with the longest zone that the name is in."""
        name = name.lower().rstrip(".")
        taking = [forward for forward in self.forwards if not forward.zone or f".{name}".endswith(f".{forward.zone}")]
        return max(taking, key=lambda forward: len(forward.zone), default=None)


def is_node_cache(workload: str) -> bool:
    """Tell by its reference whether a workload is a DNS cache on each node, as NodeLocal DNSCache is."""
    return any(mark in workload for mark in NODE_CACHE_MARKS)
