"""All the evaluators, in the order that a connection meets them."""

from dataclasses import dataclass, replace

from netprobe.model.flow import Answer, Flow, Ruling, Stage, agreed
from netprobe.model.interception import client_proxy, identity, server_proxy
from netprobe.model.inventory import Inventory
from netprobe.model.mesh import Mesh
from netprobe.model.network_policy import Direction, Layer
from netprobe.model.policy_scope import Scope
from netprobe.policy.istio import IstioJudge
from netprobe.policy.linkerd import LinkerdJudge
from netprobe.policy.network import NetworkJudge

HBONE_PORT = 15008
UNMESHED = Ruling(Answer.ALLOW, "no mesh proxy stands before this port")
RANK = {Answer.DENY: 0, Answer.UNKNOWN: 1, Answer.ALLOW: 2}


@dataclass(frozen=True, slots=True)
class Judgement:
    rulings: dict[Stage, Ruling]

    @property
    def stage(self) -> Stage:
        """The first that denies, or else the first that is in doubt, or else the first that has a say."""
        return min(self.rulings, key=lambda stage: (RANK[self.rulings[stage].answer], not self.rulings[stage].by))

    @property
    def ruling(self) -> Ruling:
        return self.rulings[self.stage]

    def of_network(self) -> "Judgement":
        return Judgement({stage: ruling for stage, ruling in self.rulings.items() if stage is not Stage.MESH})


class Judge:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.has_rules = bool(inventory.rules.items()) or any(pod.proxy for pod in inventory.pods)
        self.scope = Scope(inventory)
        self.network = NetworkJudge(inventory, self.scope)
        self.linkerd = LinkerdJudge(inventory, self.scope)
        self.istio = IstioJudge(inventory, self.scope)

    def judge(self, flow: Flow) -> Judgement:
        ports = self.wire_ports(flow)
        rulings = {}
        for direction in (Direction.EGRESS, Direction.INGRESS):
            each = [self._on_port(direction, flow, port) for port in ports]
            doubt = f"the mesh may carry it on port {ports[-1]}, which a network policy treats otherwise"
            rulings[Stage(direction)] = agreed(each, doubt)
        return Judgement(rulings | {Stage.MESH: self.mesh(flow)})

    def mesh(self, flow: Flow) -> Ruling:
        near, far, client, server = client_proxy(flow), server_proxy(flow), flow.client.pod, flow.server.pod
        ruling = UNMESHED
        if far and server:
            ruling = (self.linkerd if far.mesh is Mesh.LINKERD else self.istio).judge(flow, server, far)
        if not near or not client or ruling.denies:
            return ruling
        outside = not server and not flow.server.node
        if near.mesh is Mesh.LINKERD:
            return (self.scope.doubt(Layer.LINKERD, Direction.EGRESS, client) if outside else None) or ruling
        if outside and near.mesh is Mesh.ISTIO and self.istio.settings.registry_only:
            why = "Istio lets out only what a ServiceEntry lists (REGISTRY_ONLY), and netprobe doesn't read those"
            return Ruling(Answer.UNKNOWN, why, (self.istio.settings.ref,))
        return self.scope.doubt(Layer.ISTIO, Direction.EGRESS, client) or ruling

    def wire_ports(self, flow: Flow) -> tuple[int, ...]:
        """The port that the CNI sees, or both if it isn't known which. Proxies talk to each other on their own."""
        far, pod = server_proxy(flow), flow.server.pod
        if not far or not pod or not identity(flow) or far.mesh is Mesh.ISTIO:
            return (flow.port,)
        if far.mesh is Mesh.AMBIENT:
            return (HBONE_PORT,)
        transport = self.linkerd.settings.transport
        if transport == "transport-header" or self.linkerd.is_opaque(pod, far, flow.port):
            return (far.inbound_port,)
        return (flow.port,) if transport else (flow.port, far.inbound_port)

    def _on_port(self, direction: Direction, flow: Flow, port: int) -> Ruling:
        ruling = self.network.judge(direction, flow if port == flow.port else replace(flow, port=port))
        if port == flow.port or not ruling.by:
            return ruling
        return replace(ruling, why=f"{ruling.why} (the mesh carries it on port {port})")
