"""Service meshes: the proxy beside a pod, and what Linkerd's and Istio's objects tell it.

Snapshots store these, which is why they are here and not in `platforms`. Only `platforms` gives them a meaning.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from netprobe.model.network_policy import Block, Layer, Pods, Selector

Ranges = tuple[tuple[int, int], ...]
WITHHELD = "<withheld>"


def among(port: int, ranges: Ranges) -> bool:
    return any(first <= port <= last for first, last in ranges)


class Mesh(StrEnum):
    """How a pod is meshed."""

    LINKERD = "Linkerd"
    ISTIO = "Istio"
    AMBIENT = "Istio ambient"

    @property
    def layer(self) -> Layer:
        """Whose policies its proxies enforce. Proxies of one layer trust each other's identities."""
        return Layer.LINKERD if self is Mesh.LINKERD else Layer.ISTIO


@dataclass(frozen=True, slots=True)
class Proxy:
    mesh: Mesh
    identity: str
    skip_inbound: Ranges = ()
    skip_outbound: Ranges = ()
    skip_subnets: tuple[str, ...] = ()
    waypoint: str = ""
    # The rest are Linkerd's.
    default_policy: str = ""
    """From an annotation, which overrides the cluster's."""
    injected_policy: str = ""
    """The cluster's, as it was when the proxy was injected."""
    cluster_networks: tuple[str, ...] = ()
    opaque_ports: Ranges = ()
    identity_ports: Ranges = ()
    probe_paths: tuple[tuple[int, str], ...] = ()
    admin_port: int = 4191
    inbound_port: int = 4143


@dataclass(frozen=True, slots=True)
class LinkerdSettings:
    ref: str
    default_policy: str = ""
    cluster_networks: tuple[str, ...] = ()
    probe_networks: tuple[str, ...] = ()
    transport: str = ""
    """`transport-header` if proxies reach each other on their inbound port, `transparent` if on the application's."""


@dataclass(frozen=True, slots=True)
class Server:
    ref: str
    subject: Pods
    port: str
    protocol: str = "unknown"
    access_policy: str = "deny"
    labels: dict[str, str] = field(default_factory=dict)
    created: str = ""


@dataclass(frozen=True, slots=True)
class Clients:
    """Whom a Linkerd object admits. A field that is None asks for nothing."""

    networks: tuple[Block, ...] | None = None
    identities: tuple[str, ...] | None = None
    """Patterns of names, and service accounts as NAMESPACE/NAME or NAMESPACE/*."""


@dataclass(frozen=True, slots=True)
class Authentication:
    ref: str
    clients: Clients


@dataclass(frozen=True, slots=True)
class Grant:
    """An AuthorizationPolicy or a ServerAuthorization."""

    ref: str
    target: str = ""
    """A Server, a route or a namespace."""
    servers: Selector | None = None
    clients: Clients = field(default_factory=Clients)
    authentications: tuple[str, ...] = ()
    in_cluster: bool = False
    """Whether the client must be in the cluster's networks too."""


@dataclass(frozen=True, slots=True)
class Match:
    """An empty field matches anything."""

    exact: str = ""
    prefix: str = ""
    method: str = ""
    grpc_method: str = ""
    unevaluated: str = ""


@dataclass(frozen=True, slots=True)
class Route:
    ref: str
    servers: tuple[str, ...]
    """Those that have accepted it."""
    matches: tuple[Match, ...]
    created: str = ""


@dataclass(frozen=True, slots=True)
class IstioSettings:
    ref: str
    root_namespace: str = "istio-system"
    trust_domains: tuple[str, ...] = ("cluster.local",)
    registry_only: bool = False


@dataclass(frozen=True, slots=True)
class Authorization:
    ref: str
    labels: dict[str, str]
    action: str
    rules: tuple[dict[str, Any], ...]
    """As they were written, so that a fix can repeat them, but with WITHHELD for the values of headers and claims."""
    version: str = "v1"


@dataclass(frozen=True, slots=True)
class PeerAuthentication:
    ref: str
    labels: dict[str, str]
    mode: str = "UNSET"
    port_modes: dict[int, str] = field(default_factory=dict)
    created: str = ""
    version: str = "v1"
