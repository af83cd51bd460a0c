"""Answers what the judge asks of a mesh, from Linkerd's inbound policy."""

from netprobe.model import refs
from netprobe.model.flow import AppProtocol, Flow, Ruling
from netprobe.model.inventory import Inventory, Pod, ServicePort
from netprobe.model.mesh import Proxy
from netprobe.model.network_policy import Direction, Layer
from netprobe.model.policy_fix import FixWriter, Manifest
from netprobe.model.policy_scope import Scope
from netprobe.platforms.base import MeshEngine
from netprobe.platforms.linkerd import fixes
from netprobe.platforms.linkerd.policy import InboundPolicy


class LinkerdEngine(MeshEngine):
    def __init__(self, inventory: Inventory, scope: Scope) -> None:
        self._scope = scope
        self._servers = inventory.rules.servers
        self._policy = InboundPolicy(inventory.rules)

    def inbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling:
        return self._scope.doubt(Layer.LINKERD, Direction.INGRESS, pod) or self._policy.judge(flow, pod, proxy)

    def outbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling | None:
        return self._scope.doubt(Layer.LINKERD, Direction.EGRESS, pod) if flow.server.is_outside else None

    def wire_ports(self, flow: Flow, pod: Pod, proxy: Proxy) -> tuple[int, ...]:
        transport = self._policy.settings.transport
        if transport == "transport-header" or self._policy.is_opaque(pod, proxy, flow.port):
            return (proxy.inbound_port,)
        return (flow.port,) if transport else (flow.port, proxy.inbound_port)

    def detects_protocol(
        self, port: ServicePort, app_protocol: AppProtocol, pod: Pod, proxy: Proxy, number: int
    ) -> bool:
        server = self._policy.server_of(pod, number)
        is_told = self._policy.is_opaque(pod, proxy, number) or (server and server.protocol != "unknown")
        return not is_told and app_protocol not in (AppProtocol.HTTP, AppProtocol.GRPC)

    def admit(self, writer: FixWriter, flow: Flow, pod: Pod, proxy: Proxy, denial: Ruling) -> list[Manifest]:
        return fixes.admit(self._policy, writer, flow, pod, proxy)

    def namespaces_with_policies(self) -> set[str]:
        return {refs.split(server.ref)[0] for server in self._servers}

    def ports_in_policies(self, pod: Pod) -> set[int]:
        numbers = (int(server.port) for server in self._servers if server.port.isdecimal())
        return {number for number in numbers if self._policy.server_of(pod, number)}
