"""How the policies treat netprobe's own probes."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice

from netprobe.model import addresses, refs
from netprobe.model.cluster_dns import DNS_PORT
from netprobe.model.flow import AppProtocol, Flow, FlowEnd
from netprobe.model.index import Index
from netprobe.model.inventory import Endpoint, Pod, Service, ServicePort
from netprobe.model.network_policy import Direction
from netprobe.model.probe import GRPC_HEALTH, Protocol
from netprobe.model.snapshot import AGENT_LABELS, Check, Network, Role, Vantage
from netprobe.policy.flows import app_protocol_of, endpoints_of, is_dialled_directly, one_of_each_kind, to_endpoint
from netprobe.policy.judge import Judge, Judgement

SHARED_POD_AGENT_LABELS = AGENT_LABELS | {"netprobe/network": Network.POD.value}
POD_AGENT_LABELS = SHARED_POD_AGENT_LABELS | {"app.kubernetes.io/component": "agent"}
FEW_ENDPOINTS = 4


class AgentJudge:
    def __init__(self, index: Index, namespace: str) -> None:
        self._index, self._namespace = index, namespace
        inventory = index.inventory
        # On a first survey, the namespace is made after the cluster is listed.
        known = {namespace: AGENT_LABELS} | inventory.namespaces if inventory.namespaces else {}
        self.judge = Judge(replace(inventory, namespaces=known))
        self._ends: dict[Vantage, FlowEnd] = {}
        self._judged: dict[Check, list[Judgement]] = {}
        self._samples: dict[tuple[str, str], list[Endpoint]] = {}
        self._shut_out: dict[Check, bool] = {}

    def of(self, check: Check, client: FlowEnd | None = None) -> list[Judgement]:
        """Judge a probe once for each place where it may end up. `client` is who sent it, if no agent did."""
        if client:
            return [self.judge.judge(flow) for flow in self.flows(check, client)]
        if check not in self._judged:
            self._judged[check] = [self.judge.judge(flow) for flow in self.flows(check)]
        return self._judged[check]

    def may_deny(self, check: Check) -> bool:
        """Tell cheaply whether any policy could apply, which spares judging most of a large cluster's endpoints."""
        client, server, network = self._end_of(check.source).pod, self._index.pods.get(check.pod), self.judge.network
        if not server or server.proxy or network.selecting(Direction.INGRESS, server):
            return self.judge.has_rules
        return bool(client and network.selecting(Direction.EGRESS, client))

    def shuts_out(self, check: Check) -> bool:
        """Tell whether a network policy surely denies the probe, wherever it ends up."""
        if (is_shut_out := self._shut_out.get(check)) is None:
            judged = self.of(check) if self.may_deny(check) else []
            is_shut_out = bool(judged) and all(judgement.of_network().ruling.denies for judgement in judged)
            self._shut_out[check] = is_shut_out
        return is_shut_out

    def of_lookups(self, source: Vantage) -> list[Judgement]:
        dns, client = self._index.dns, self._end_of(source)
        flows = self._to_service(client, dns, f"{DNS_PORT}/UDP") if dns and source.network is Network.POD else []
        return [self.judge.judge(flow) for flow in flows]

    def flows(self, check: Check, client: FlowEnd | None = None) -> list[Flow]:
        index, probe, client = self._index, check.probe, client or self._end_of(check.source)
        service = index.services.get(check.service) or index.service_named(probe.host)
        if check.agent and check.agent.network is Network.POD:
            found = [Flow(client, self._end_of(Vantage(check.node, Network.POD)), probe.port)]
        elif check.role is Role.ENDPOINT and service and (port := index.port(service.ref, check.service_port)):
            server = FlowEnd(index.pods.get(check.pod), (probe.host,), check.node)
            flow = Flow(client, server, probe.port, port.protocol, app_protocol_of(port), waypoint=service.waypoint)
            found = [replace(flow, is_direct=is_dialled_directly(index, server.pod)) if client.proxy else flow]
        elif service and check.role in (Role.CLUSTER_IP, Role.TARGET):
            found = self._to_service(client, service, check.service_port or f"{probe.port}/TCP")
        else:
            known = (probe.host,) if addresses.parse(probe.host) else ()
            server = FlowEnd(None, known, check.node or index.node_at.get(probe.host, ""))
            found = [Flow(client, server, probe.port, probe.transport.upper())] if probe.host else []
        return [_as_sent(flow, check) for flow in found]

    def to_every_kind_of_endpoint(self, service: Service, port: ServicePort) -> list[Flow]:
        """List the flows from a pod-network agent, on any node, to a port."""
        source = next((source for source in self._index.sources if source.network is Network.POD), None)
        client = self._end_of(source or Vantage("", Network.POD))
        endpoints = one_of_each_kind(self._index, endpoints_of(self._index, service, port))
        return [to_endpoint(self._index, client, service, port, endpoint) for endpoint in endpoints]

    def _to_service(self, client: FlowEnd, service: Service, key: str) -> list[Flow]:
        if not (port := self._index.port(service.ref, key)):
            return []
        if (service.ref, key) not in self._samples:
            self._samples[service.ref, key] = self._sample(port.endpoints)
        return [to_endpoint(self._index, client, service, port, end) for end in self._samples[service.ref, key]]

    def _sample(self, endpoints: tuple[Endpoint, ...]) -> list[Endpoint]:
        """Pick ready endpoints. Of many that policies treat alike, two on different nodes stand for the rest."""
        ready = [endpoint for endpoint in endpoints if endpoint.ready]
        if len(ready) <= FEW_ENDPOINTS:
            return ready
        alike: dict[object, dict[str, Endpoint]] = defaultdict(dict)
        for endpoint in ready:
            pod = self._index.pods.get(endpoint.pod)
            traits = (pod.account, pod.proxy, pod.host_network, *pod.labels.items()) if pod else endpoint.address
            alike[endpoint.port, traits].setdefault(endpoint.node, endpoint)
        # Two, since policies spare traffic from the server's own node.
        return [endpoint for by_node in alike.values() for endpoint in islice(by_node.values(), 2)]

    def _end_of(self, vantage: Vantage) -> FlowEnd:
        if vantage not in self._ends:
            self._ends[vantage] = self._new_end(vantage)
        return self._ends[vantage]

    def _new_end(self, vantage: Vantage) -> FlowEnd:
        if vantage.network is not Network.POD:
            # A host's traffic to pods leaves from its tunnel's address as often as from its own.
            return FlowEnd(node=vantage.node)
        agent, workload = self._index.agents.get(vantage), refs.namespaced("workload", self._namespace, "agent")
        known = agent.addresses if agent else ()
        return FlowEnd.of(Pod(self._namespace, "agent", workload, "", vantage.node, known, POD_AGENT_LABELS))


def _as_sent(flow: Flow, check: Check) -> Flow:
    if check.probe.tls:
        return replace(flow, app_protocol=AppProtocol.OPAQUE)
    if check.probe.protocol is Protocol.GRPC:
        return replace(flow, app_protocol=AppProtocol.GRPC, path=GRPC_HEALTH)
    if check.probe.protocol is Protocol.HTTP:
        return replace(flow, app_protocol=AppProtocol.HTTP, method="GET", path=check.probe.subject or "/")
    return flow
