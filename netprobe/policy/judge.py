"""Asks every policy engine about a flow, in the order that a connection meets them, and combines their answers."""

from dataclasses import dataclass, replace

from netprobe.model.flow import Answer, Flow, Ruling, Stage, agreed
from netprobe.model.interception import client_proxy, identity, server_proxy
from netprobe.model.inventory import Inventory
from netprobe.model.mesh import Proxy
from netprobe.model.network_policy import Direction
from netprobe.model.policy_scope import Scope
from netprobe.platforms import registry
from netprobe.platforms.base import MeshEngine
from netprobe.policy.network import NetworkJudge

UNMESHED = Ruling(Answer.ALLOW, "no mesh proxy stands before this port")
RANK = {Answer.DENY: 0, Answer.UNKNOWN: 1, Answer.ALLOW: 2}


@dataclass(frozen=True, slots=True)
class Judgement:
    """What each stage of one flow answers."""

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
        self.has_rules = inventory.rules.may_deny or any(pod.proxy for pod in inventory.pods)
        self._scope = Scope(inventory)
        self.network = NetworkJudge(inventory)
        self.mesh_engines = {mesh.layer: mesh.engine(inventory) for mesh in registry.MESHES}

    def judge(self, flow: Flow) -> Judgement:
        ports = self.wire_ports(flow)
        doubt = f"the mesh may carry it on port {ports[-1]}, which a network policy treats otherwise"
        rulings = {}
        for direction in (Direction.EGRESS, Direction.INGRESS):
            rulings[Stage(direction)] = agreed([self._on_port(direction, flow, port) for port in ports], doubt)
        return Judgement(rulings | {Stage.MESH: self._in_mesh(flow)})

    def engine_of(self, proxy: Proxy) -> MeshEngine:
        return self.mesh_engines[proxy.mesh.layer]

    def wire_ports(self, flow: Flow) -> tuple[int, ...]:
        """Return the port that the CNI sees, or each that it may be. Proxies may talk on a port of their own."""
        proxy, server = server_proxy(flow), flow.server.pod
        if proxy and server and identity(flow):
            return self.engine_of(proxy).wire_ports(flow, server, proxy)
        return (flow.port,)

    def _in_mesh(self, flow: Flow) -> Ruling:
        ruling, outbound = UNMESHED, None
        if flow.client.pod and (proxy := client_proxy(flow)):
            outbound = self.engine_of(proxy).outbound(flow, flow.client.pod, proxy)
        # The flow then doesn't get to this server, or may not.
        if outbound and outbound.by_client:
            return outbound
        if flow.server.pod and (proxy := server_proxy(flow)):
            doubt = self._scope.doubt(proxy.mesh.layer, Direction.INGRESS, flow.server.pod)
            ruling = doubt or self.engine_of(proxy).inbound(flow, flow.server.pod, proxy)
        return ruling if ruling.denies else outbound or ruling

    def _on_port(self, direction: Direction, flow: Flow, port: int) -> Ruling:
        ruling = self.network.judge(direction, flow if port == flow.port else replace(flow, port=port))
        if port == flow.port or not ruling.by:
            return ruling
        return replace(ruling, why=f"{ruling.why} (the mesh carries it on port {port})")
