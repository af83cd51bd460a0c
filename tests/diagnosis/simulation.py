"""A simulated cluster, for shapes that the lab can't take. It runs the real planner against a rule for what fails."""

import random
from dataclasses import replace

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.index import Index
from netprobe.model.inventory import Endpoint, Inventory, Node, Pod, Service, ServicePort
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Outcome, Phase, Result
from netprobe.model.snapshot import SPARE_PORT_ROLES, Agent, AgentState, Network, Observation, Role, Snapshot, Vantage
from netprobe.plan.follow_ups import follow_ups
from netprobe.plan.sweep import sweep
from netprobe.policy.agents import AgentJudge

NOW = 10_000
DNS = "service/kube-system/kube-dns"
REFUSED = Result(Outcome.REFUSED, Phase.CONNECT)


def cluster(nodes=6, services=4, zones=0):
    """Nodes m0…, in three pools. Service s{i} has two pods, on neighbouring nodes."""
    pods = [
        Pod(
            "app",
            f"s{i}-{j}",
            f"workload/app/s{i}",
            node=f"m{(i + j) % nodes}",
            labels={"app": f"s{i}"},
            ready=True,
            addresses=(f"172.{16 + j}.{i // 250}.{i % 250}",),
        )
        for i in range(services)
        for j in range(2)
    ]

    def service(i):
        endpoints = tuple(
            Endpoint(pod.addresses[0], 8000 + i % 2, pod.node, pod.ref) for pod in pods[2 * i : 2 * i + 2]
        )
        port = ServicePort(80, target="8000", endpoints=endpoints)
        return Service("app", f"s{i}", (f"100.65.{i // 250}.{i % 250}",), {"app": f"s{i}"}, (port,))

    def node(i):
        zone = {"topology.kubernetes.io/zone": f"z{i // 3 % zones}"} if zones else {}
        return Node(f"m{i}", (f"192.0.{2 + i // 250}.{i % 250}",), {"nodepool": f"p{i % 3}", "name": f"m{i}"} | zone)

    api = ServicePort(443, target="443", endpoints=(Endpoint("198.51.100.1", 443), Endpoint("198.51.100.2", 443)))
    return Inventory(
        taken=NOW,
        nodes=tuple(map(node, range(nodes))),
        pods=tuple(pods),
        services=(Service("default", "kubernetes", ("100.64.0.1",), ports=(api,)), *map(service, range(services))),
    )


def with_dns(inventory, trouble=None):
    """Add the cluster's DNS, with a replica on m0 and on m1."""
    labels, workload = {"k8s-app": "kube-dns"}, "workload/kube-system/coredns"
    pods = [
        Pod("kube-system", f"coredns-{i}", workload, "", f"m{i}", (f"172.18.0.{i}",), labels, own_resolver=True)
        for i in range(2)
    ]
    pods = [replace(pod, ready=not trouble, trouble=trouble) for pod in pods]
    endpoints = tuple(Endpoint(pod.addresses[0], 53, pod.node, pod.ref, pod.ready) for pod in pods)
    ports = tuple(ServicePort(53, protocol, target="53", endpoints=endpoints) for protocol in ("UDP", "TCP"))
    service = Service("kube-system", "kube-dns", ("100.64.0.10",), labels, ports, is_dns=True)
    return replace(inventory, pods=(*inventory.pods, *pods), services=(*inventory.services, service))


def agents_of(inventory, host_agents=True):
    found = []
    for i, node in enumerate(inventory.nodes):
        address = f"172.31.{i // 250}.{i % 250}"
        found.append(Agent(Vantage(node.name, Network.POD), AgentState.ANSWERED, None, (address,), 7979))
        host = Agent(Vantage(node.name, Network.HOST), AgentState.ANSWERED, None, node.addresses, 40000)
        found.append(host if host_agents else Agent(host.vantage, AgentState.REFUSED, Note(NoteKind.TEXT, text="no")))
    return tuple(found)


def survey(inventory, drops=lambda check: False, host_agents=True, seed=0, agents=(), **snapshot):
    """`drops` sees each ClusterIP probe twice: as sent, and as it leaves the node for one endpoint.

    It returns whether the probe times out, or else the result to give it.
    """
    index, dice = Index(inventory, agents or agents_of(inventory, host_agents)), random.Random(seed)

    def send(check):
        hops = [check]
        if check.role is Role.CLUSTER_IP:
            one = dice.choice(index.port(check.service, check.service_port).endpoints)
            probe = replace(check.probe, host=one.address, port=one.port)
            hops.append(replace(check, role=Role.ENDPOINT, probe=probe, node=one.node, pod=one.pod))
        if fate := next(filter(None, map(drops, hops)), None):
            return fate if isinstance(fate, Result) else Result(Outcome.TIMEOUT, Phase.CONNECT)
        if check.role in SPARE_PORT_ROLES:
            return REFUSED
        return Result(Outcome.OK, Phase.CONNECT, connected=True, round_trip_ms=0.4)

    orders = sweep(index, snapshot.get("targets", ()))
    seen = {check: Observation(check, tuple(send(check) for _ in range(o.attempts))) for check, o in orders.items()}
    policies = AgentJudge(index, "netprobe")
    for _ in range(3):
        for check, order in follow_ups(index, list(seen.values()), policies.shuts_out).items():
            before = seen.get(check, Observation(check))
            seen[check] = replace(before, again=(*before.again, *(send(check) for _ in range(order.attempts))))
    agents = tuple(index.agents.values())
    return Snapshot(
        1, inventory, agent_namespace="netprobe", agents=agents, observations=tuple(seen.values()), **snapshot
    )


def findings(snapshot):
    """Each as its cause and the nodes or other things that it names."""
    return {
        (f.cause.value, *(ref for ref in f.where if not ref.startswith("label/"))) for f in diagnose(snapshot).findings
    }


def only_finding(snapshot):
    found = diagnose(snapshot).findings
    assert len(found) == 1, found
    return found[0]


def _between_nodes(check, node):
    return check.node and check.node != check.source.node and node in (check.node, check.source.node)


def to_a_pod(check):
    return check.role in (Role.POD_AGENT, *SPARE_PORT_ROLES) or bool(check.pod)


def host_cut(node):
    return lambda check: _between_nodes(check, node)


def tunnel_cut(node):
    return lambda check: _between_nodes(check, node) and to_a_pod(check)


def no_forwarding(node):
    def drops(check):
        leaves = check.source == Vantage(node, Network.POD) and check.node != node
        return leaves or (check.node == node and check.source.node != node and to_a_pod(check))

    return drops


def no_cluster_ips(node):
    return lambda check: check.role is Role.CLUSTER_IP and check.source.node == node


def no_api(node):
    return lambda check: check.source == Vantage(node, Network.POD) and check.probe.host.startswith("198.51.100.")


def either(*rules):
    return lambda check: next(filter(None, (rule(check) for rule in rules)), False)
