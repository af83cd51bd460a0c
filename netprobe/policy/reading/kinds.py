"""Every kind of object that has a say in who may reach whom."""

from collections.abc import Callable
from dataclasses import dataclass

from netprobe.model import refs
from netprobe.model.network_policy import Direction, Layer
from netprobe.model.rules import Item
from netprobe.parsing.fields import Fields, Heading
from netprobe.policy.reading import foreign, istio, linkerd, network

INGRESS, EGRESS = (Direction.INGRESS,), (Direction.EGRESS,)


@dataclass(frozen=True)
class Kind:
    group: str
    name: str
    read: Callable[[Heading, Fields], Item | None]
    layer: Layer = Layer.NETWORK
    directions: tuple[Direction, ...] = tuple(Direction)
    namespaced: bool = True
    qualified: bool = False
    """Whether references carry the group, to tell it from a kind of the same name that is evaluated beside it."""

    @property
    def plural(self) -> str:
        name = self.name.lower()
        return f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"

    @property
    def resource(self) -> str:
        return f"{self.plural}.{self.group}"

    def ref(self, namespace: str, name: str) -> str:
        kind = f"{self.name.lower()}.{self.group}" if self.qualified else self.name.lower()
        return refs.namespaced(kind, namespace if self.namespaced else "", name)

    def heading(self, document: Fields, namespace: str) -> Heading:
        meta = document.part("metadata")
        namespace = (meta.text("namespace") or namespace) if self.namespaced else ""
        version = document.text("apiVersion").rpartition("/")[2]
        created = str(meta.values.get("creationTimestamp", ""))
        return Heading(self.ref(namespace, meta.required("name")), namespace, version, created, document)


def _foreign(group: str, read: Callable[[Heading, Fields], Item | None], local: str, *wide: str) -> list[Kind]:
    return [Kind(group, name, read, namespaced=name == local, qualified=True) for name in (local, *wide) if name]


KINDS = (
    Kind("networking.k8s.io", "NetworkPolicy", network.network_policy),
    Kind("policy.networking.k8s.io", "AdminNetworkPolicy", network.admin_policy, namespaced=False),
    Kind("policy.networking.k8s.io", "BaselineAdminNetworkPolicy", network.baseline_policy, namespaced=False),
    *_foreign("policy.networking.k8s.io", foreign.anywhere, "", "ClusterNetworkPolicy"),
    *_foreign("crd.projectcalico.org", foreign.calico, "NetworkPolicy", "GlobalNetworkPolicy"),
    *_foreign("cilium.io", foreign.cilium, "CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"),
    *_foreign("crd.antrea.io", foreign.anywhere, "NetworkPolicy", "ClusterNetworkPolicy"),
    *_foreign("networking.k8s.aws", foreign.anywhere, "ApplicationNetworkPolicy", "ClusterNetworkPolicy"),
    *_foreign("k8s.ovn.org", foreign.outbound, "EgressFirewall"),
    *_foreign("networking.gke.io", foreign.outbound, "FQDNNetworkPolicy"),
    Kind("policy.linkerd.io", "Server", linkerd.server, Layer.LINKERD, INGRESS),
    Kind("policy.linkerd.io", "ServerAuthorization", linkerd.server_authorization, Layer.LINKERD, INGRESS),
    Kind("policy.linkerd.io", "AuthorizationPolicy", linkerd.authorization, Layer.LINKERD, INGRESS, qualified=True),
    Kind("policy.linkerd.io", "MeshTLSAuthentication", linkerd.mesh_tls_authentication, Layer.LINKERD, INGRESS),
    Kind("policy.linkerd.io", "NetworkAuthentication", linkerd.network_authentication, Layer.LINKERD, INGRESS),
    Kind("policy.linkerd.io", "HTTPRoute", linkerd.http_route, Layer.LINKERD, INGRESS, qualified=True),
    Kind("policy.linkerd.io", "EgressNetwork", linkerd.egress_network, Layer.LINKERD, EGRESS),
    Kind("gateway.networking.k8s.io", "HTTPRoute", linkerd.http_route, Layer.LINKERD, INGRESS),
    Kind("gateway.networking.k8s.io", "GRPCRoute", linkerd.grpc_route, Layer.LINKERD, INGRESS),
    Kind("security.istio.io", "AuthorizationPolicy", istio.authorization, Layer.ISTIO, INGRESS),
    Kind("security.istio.io", "PeerAuthentication", istio.peer_authentication, Layer.ISTIO, INGRESS),
    Kind("networking.istio.io", "EnvoyFilter", istio.envoy_filter, Layer.ISTIO, INGRESS),
    Kind("networking.istio.io", "DestinationRule", istio.destination_rule, Layer.ISTIO, INGRESS),
    Kind("networking.istio.io", "Sidecar", istio.sidecar, Layer.ISTIO, EGRESS),
)
# Files name Calico's objects by the group of its API server, which stores them under the other.
GROUP_ALIASES = {"projectcalico.org": "crd.projectcalico.org", "extensions": "networking.k8s.io"}
_BY_NAME = {(kind.group, kind.name): kind for kind in KINDS}


def kind_of(api_version: str, name: str) -> Kind | None:
    group = api_version.rpartition("/")[0]
    return _BY_NAME.get((GROUP_ALIASES.get(group, group), name))
