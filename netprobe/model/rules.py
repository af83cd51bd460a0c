"""Everything that has a say in who may reach whom."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from netprobe.model import mesh
from netprobe.model.network_policy import NetworkPolicy, Unevaluated

Item = (
    NetworkPolicy
    | Unevaluated
    | mesh.LinkerdSettings
    | mesh.Server
    | mesh.Authentication
    | mesh.Grant
    | mesh.Route
    | mesh.IstioSettings
    | mesh.Authorization
    | mesh.PeerAuthentication
)
FIELDS: dict[type, str] = {
    NetworkPolicy: "network",
    Unevaluated: "unevaluated",
    mesh.LinkerdSettings: "linkerd",
    mesh.Server: "servers",
    mesh.Authentication: "authentications",
    mesh.Grant: "grants",
    mesh.Route: "routes",
    mesh.IstioSettings: "istio",
    mesh.Authorization: "authorizations",
    mesh.PeerAuthentication: "peer_authentications",
}


@dataclass(frozen=True, slots=True)
class Rules:
    network: tuple[NetworkPolicy, ...] = ()
    unevaluated: tuple[Unevaluated, ...] = ()
    linkerd: tuple[mesh.LinkerdSettings, ...] = ()
    servers: tuple[mesh.Server, ...] = ()
    authentications: tuple[mesh.Authentication, ...] = ()
    grants: tuple[mesh.Grant, ...] = ()
    routes: tuple[mesh.Route, ...] = ()
    istio: tuple[mesh.IstioSettings, ...] = ()
    authorizations: tuple[mesh.Authorization, ...] = ()
    peer_authentications: tuple[mesh.PeerAuthentication, ...] = ()

    def items(self) -> dict[str, Item]:
        """Return every object, by its reference."""
        return {item.ref: item for name in FIELDS.values() for item in getattr(self, name)}

    def applying(self, items: Iterable[Item]) -> "Rules":
        """As with `kubectl apply`, each replaces any of the same kind and name."""
        fields: dict[str, Any] = {name: [] for name in FIELDS.values()}
        for _, item in sorted((self.items() | {item.ref: item for item in items}).items()):
            fields[FIELDS[type(item)]].append(item)
        return Rules(**{name: tuple(found) for name, found in fields.items()})
