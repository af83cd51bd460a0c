"""Each kind of dependency comes to the flows that the policies would really see."""

from dataclasses import replace

import pytest

from netprobe.model.index import Index
from netprobe.model.inventory import (
    Dependency,
    DnsConfig,
    Endpoint,
    Node,
    Service,
    ServicePort,
    Source,
    SourceKind,
    Workload,
)
from netprobe.policy.flows import judge_dependencies
from netprobe.policy.judge import Judge
from tests.policy.world import World, app, pod, thing

WEB, DB, DNS = "workload/shop/web", "service/shop/db", "service/kube-system/kube-dns"
ADMIT_WEB = {"podSelector": app("db"), "ingress": [{"from": [{"podSelector": app("web")}], "ports": [{"port": 8080}]}]}
WORLD = World(
    *map(pod, ("web", "db", "spare", "kube-system/coredns")),
    thing("NetworkPolicy", "deny", {}),
    thing("NetworkPolicy", "db", ADMIT_WEB),
)
PODS = {found.name: found for found in WORLD.inventory.pods}


def endpoint(name, port=8080, **details):
    return Endpoint(PODS[name].addresses[0], port, PODS[name].node, PODS[name].ref, **details)


def headless(*ports):
    return Service("shop", "db", selector={"app": "db"}, ports=ports)


def call(server=DB, port=8080, kind=SourceKind.ENVIRONMENT, **details):
    return Dependency(WEB, server, Source(kind), port, **details)


def judged(dependency, *services, web=PODS["web"], **changes):
    """Each flow's server, port, protocol and answer, by the dependency's server."""
    dns_port = ServicePort(53, "UDP", endpoints=(endpoint("coredns", 53),))
    dns = Service("kube-system", "kube-dns", ("10.96.0.10",), ports=(dns_port,), is_dns=True)
    pods = tuple(filter(None, (PODS | {"web": web}).values()))
    inventory = replace(WORLD.inventory, pods=pods, services=(dns, *services), dependencies=(dependency,), **changes)
    return {
        found.dependency.server: [
            (
                flow.server.pod.name if flow.server.pod else flow.server.node,
                flow.port,
                flow.protocol,
                said.ruling.answer,
            )
            for flow, said in found.flows
        ]
        for found in judge_dependencies(Index(inventory), Judge(inventory))
    }


ONE_PORT = headless(ServicePort(8080, endpoints=(endpoint("db"),)))


@pytest.mark.parametrize(("label", "answer"), [("web", "allow"), ("report", "deny")])
def test_a_cron_job_is_judged_by_its_template(label, answer):
    template = replace(PODS["web"], node="", addresses=(), labels={"app": label})
    found = judged(call(), ONE_PORT, web=None, workloads=(Workload("shop", "web", "CronJob", template=template),))
    assert found == {DB: [("db", 8080, "TCP", answer)], DNS: [("coredns", 53, "UDP", "allow")]}


def test_a_failed_job_is_judged_and_a_pod_that_is_merely_going_is_not():
    ended = replace(PODS["web"], ending=True, labels={"app": "report"})
    assert judged(call(), ONE_PORT, web=replace(ended, failed_at=5))[DB] == [("db", 8080, "TCP", "deny")]
    assert judged(call(), ONE_PORT, web=ended) == {}


@pytest.mark.parametrize(
    ("member", "reached"),
    [("", ["db", "spare"]), ("db-0", ["db"]), ("spare", ["spare"]), ("10-1-0-2", ["db"]), ("db", []), ("db-7", [])],
)
def test_a_member_is_one_endpoint(member, reached):
    service = headless(ServicePort(8080, endpoints=(endpoint("db", hostname="db-0"), endpoint("spare"))))
    assert [flow[0] for flow in judged(call(member=member), service).get(DB, ())] == reached


def test_a_headless_service_need_not_list_a_port_that_its_pods_declare():
    assert judged(call(port=9125), ONE_PORT)[DB] == [("db", 9125, "UDP", "deny")]
    assert DB not in judged(call(port=9), ONE_PORT)


@pytest.mark.parametrize(("protocol", "flow"), [("", ("TCP", "allow")), ("UDP", ("UDP", "deny"))])
def test_the_protocol_picks_the_port(protocol, flow):
    service = headless(*(ServicePort(8080, name, endpoints=(endpoint("db"),)) for name in ("UDP", "TCP")))
    assert judged(call(protocol=protocol), service)[DB] == [("db", 8080, *flow)]


@pytest.mark.parametrize(
    ("port", "flow"), [(8080, (8080, "TCP", "allow")), (7, (7, "TCP", "deny")), (0, (8080, "TCP", "allow"))]
)
def test_a_workload_means_its_pods(port, flow):
    assert judged(call("workload/shop/db", port, by_name=False)) == {"workload/shop/db": [("db", *flow)]}


@pytest.mark.parametrize("kind", [SourceKind.ENVIRONMENT, SourceKind.LOG])
def test_a_name_that_leads_nowhere_needs_only_dns(kind):
    assert list(judged(call("", kind=kind, host="cache"))) == [DNS]
    assert judged(call("", kind=kind, host="localhost")) == {}
    assert judged(call("", kind=kind, host="cache", alias_of="127.0.0.1")) == {}


@pytest.mark.parametrize(("server", "needed"), [("10.96.0.10", [DNS]), ("192.0.2.53", [])])
def test_a_resolver_of_its_own_may_still_be_the_clusters(server, needed):
    web = replace(PODS["web"], own_resolver=True, dns_config=DnsConfig((server,), replaces_all=True))
    assert list(judged(call("", host="cache"), web=web)) == needed


def test_a_nodes_address_is_that_node_unless_the_port_is_a_node_port():
    nodes, url = (Node("n9", ("10.0.0.9",)),), "url/10.0.0.9:30125"
    dialled = call(url, 30125, by_name=False, protocol="UDP")
    assert judged(dialled, nodes=nodes) == {url: [("n9", 30125, "UDP", "allow")]}
    assert judged(dialled, headless(ServicePort(80, node_port=30125)), nodes=nodes) == {}
    assert judged(dialled) == {}
