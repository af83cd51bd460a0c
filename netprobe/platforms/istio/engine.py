"""Answers what the judge asks of a mesh, from Istio's inbound policy."""

from netprobe.model import refs
from netprobe.model.flow import Answer, AppProtocol, Flow, Ruling
from netprobe.model.inventory import Inventory, Pod, ServicePort
from netprobe.model.mesh import Authorization, Mesh, Proxy
from netprobe.model.network_policy import Direction, Layer
from netprobe.model.policy_fix import FixWriter, Manifest
from netprobe.model.policy_scope import Scope
from netprobe.platforms.base import MeshEngine
from netprobe.platforms.istio import fixes
from netprobe.platforms.istio.policy import InboundPolicy

# In ambient mode, the ztunnels carry every connection to each other on this port.
HBONE_PORT = 15008
# Istio takes these for plain TCP without being told.
KNOWN_TCP_PORTS = (25, 3306)


class IstioEngine(MeshEngine):
    def __init__(self, inventory: Inventory, scope: Scope) -> None:
        self._scope = scope
        self._rules = inventory.rules
        self._policy = InboundPolicy(inventory.rules)
        self.root_namespace = self._policy.settings.root_namespace

    def inbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling:
        return self._scope.doubt(Layer.ISTIO, Direction.INGRESS, pod) or self._policy.judge(flow, pod, proxy)

    def outbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling | None:
        settings = self._policy.settings
        if flow.server.is_outside and proxy.mesh is Mesh.ISTIO and settings.registry_only:
            why = "Istio lets out only what a ServiceEntry lists (REGISTRY_ONLY), and netprobe doesn't read those"
            return Ruling(Answer.UNKNOWN, why, (settings.ref,))
        return self._scope.doubt(Layer.ISTIO, Direction.EGRESS, pod)

    def wire_ports(self, flow: Flow, pod: Pod, proxy: Proxy) -> tuple[int, ...]:
        return (HBONE_PORT if proxy.mesh is Mesh.AMBIENT else flow.port,)

    def detects_protocol(
        self, port: ServicePort, app_protocol: AppProtocol, pod: Pod, proxy: Proxy, number: int
    ) -> bool:
        return proxy.mesh is Mesh.ISTIO and app_protocol is AppProtocol.UNKNOWN and port.port not in KNOWN_TCP_PORTS

    def admit(self, writer: FixWriter, flow: Flow, pod: Pod, proxy: Proxy, denial: Ruling) -> list[Manifest]:
        denier, request = self._rules.items()[denial.by[0]], self._policy.request(flow, pod, proxy)
        if not isinstance(denier, Authorization):
            return fixes.permit_plain_text(self._policy, writer, flow, pod)
        return fixes.exempt(request, denier) if denier.action == "DENY" else fixes.allow(writer, request, pod, denier)

    def namespaces_with_policies(self) -> set[str]:
        return {refs.split(item.ref)[0] for item in self._rules.authorizations} | {
            refs.split(item.ref)[0] for item in self._rules.peer_authentications
        }
