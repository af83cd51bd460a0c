"""What is particular to one platform, each with its healthy look-alike. The clusters are simulated."""

import asyncio

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.kube.agents.images import DEFAULT_IMAGE, image_for
from netprobe.kube.client.api import Refusal
from netprobe.kube.inventory.webhooks import call_from_api_server
from netprobe.model.index import Index
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import AgentState, Network, Role
from tests.diagnosis import simulation as sim
from tests.kube.cluster import env
from tests.managed import clusters
from tests.managed.model import WORKERS
from tests.managed.test_clusters import named, report_of
from tests.policy.world import app, thing


def test_a_security_group_that_may_stop_a_known_call_is_no_clean_bill():
    model = clusters.eks()
    model.workload("shop/billing", ["w0"], env=env(LEDGER_ADDR="ledger.data:5432"))
    assert named(report_of(model)) == []
    model.keeps_logging["billing-w0"] = "dial tcp ledger.data:5432: i/o timeout"
    [finding] = report_of(model).findings
    assert (finding.cause, finding.severity) == ("policy-denied", "error")
    assert "securitygrouppolicies" in finding.next[0]


def test_a_node_group_that_opens_only_dns_and_the_high_ports_is_one_finding():
    def drops(check):
        is_low = check.probe.port < 1024 and check.probe.port != 53 and check.role is not Role.CLUSTER_IP
        return is_low and check.node not in ("", check.source.node)

    [finding] = report_of(clusters.eks(), drops).findings
    assert (finding.cause, finding.severity) == ("port-filtered", "error")


@pytest.mark.parametrize(
    ("said", "hint"),
    [
        ('Get "https://100.64.3.9:9443/": Address is not allowed', "hostNetwork"),
        ("proxy error from 127.0.0.1:6443 while dialing 10.42.5.10:9443, code 502: 502 Bad Gateway", "tunnel"),
    ],
)
def test_the_control_planes_own_errors_are_no_answer_from_a_webhook(said, hint):
    class Unreaching:
        async def ping(self, path, seconds):
            if ":validator:" in path:
                raise Refusal.parsed(503, f"error trying to reach service: {said}")

    model = clusters.k3s()
    calls, _ = asyncio.run(call_from_api_server(Unreaching(), Index(model.survey().inventory, ())))
    [finding] = diagnose(model.survey(api_calls=tuple(calls))).findings
    assert (finding.cause, hint in finding.summary) == ("webhook-unreachable", True)


def is_query(check):
    return check.probe.protocol is Protocol.DNS


def with_dns_on_leaving_node():
    model = clusters.eks(dns_on=["w0"])
    model.objects["nodes"]["", "w0"]["spec"]["taints"] = [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]
    return model


@pytest.mark.parametrize("platform", [lambda: clusters.eks(dns_on=["fargate-1"]), with_dns_on_leaving_node])
def test_dns_is_tested_wherever_its_pods_run(platform):
    assert named(report_of(platform())) == []
    assert named(report_of(platform(), is_query)) == [("dns-server-failing", "error")]


def test_a_dns_service_without_pods_is_idle_only_if_queries_are_answered():
    report = report_of(clusters.eks(dns_on=()), is_query)
    assert (report.verdict, len(report.findings)) == ("broken", 1)


def test_a_node_that_is_stopped_under_its_workloads_is_a_fault():
    model = clusters.aks()
    model.workload("shop/report", ["parked"])
    model.silent["parked"] = AgentState.UNSEEN
    assert "node/parked" in report_of(model).findings[0].where


@pytest.mark.parametrize(
    ("platform", "cause"), [(clusters.gke, "dns-server-failing"), (clusters.aks, "service-proxy-broken")]
)
def test_a_hung_dns_cache_is_told_from_the_service_proxy(platform, cause):
    def drops(check):
        is_from_pod = (check.source.node, check.source.network) == ("w3", Network.POD)
        return is_query(check) and check.role is Role.CLUSTER_IP and is_from_pod

    [finding] = report_of(platform(), drops).findings
    assert (finding.cause, "node/w3" in finding.where) == (cause, True)


@pytest.mark.parametrize(("platform", "denied"), [(clusters.gke, True), (clusters.aks, False)])
def test_cilium_matches_no_node_by_its_address(platform, denied):
    model = platform()
    model.add("configmaps", "cilium-config", "kube-system", data={"enable-policy": "default"})
    model.workload("shop/scraper", ["w0"], env=env(NODE_ADDR=f"{model.host_of('w3')}:9100"))
    egress = [{"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}, {"ports": [{"port": 53, "protocol": "UDP"}]}]
    spec = {"podSelector": app("scraper"), "policyTypes": ["Egress"], "egress": egress}
    model.apply(thing("NetworkPolicy", "scraper", spec))
    assert [finding.cause for finding in report_of(model).findings] == ["policy-denied"] * denied


def test_a_policy_for_hosts_hides_no_dead_cluster_ip():
    model = clusters.gke()
    spec = {"nodeSelector": {}, "ingress": [{"fromEntities": ["cluster"]}]}
    model.apply(thing("CiliumClusterwideNetworkPolicy", "hosts", spec, "cilium.io/v2"))
    assert named(report_of(model, sim.no_cluster_ips("w3"))) == [("service-proxy-broken", "error")]


SLIM, FULL = "public.ecr.aws/docker/library/python:3.12-slim", "docker.io/library/python:3.12"


@pytest.mark.parametrize(
    ("images", "chosen"),
    [
        ({}, DEFAULT_IMAGE),
        ({SLIM: 2}, SLIM),
        ({SLIM: 2, DEFAULT_IMAGE: 3}, DEFAULT_IMAGE),
        ({FULL: 4}, DEFAULT_IMAGE),
        ({FULL: 5}, FULL),
        ({"docker.io/library/python:3.9-slim": 5, "registry.example.com/library/python:3.12-slim": 5}, DEFAULT_IMAGE),
    ],
)
def test_the_agents_take_a_stock_image_that_the_nodes_have(images, chosen):
    model = clusters.k3s()
    for number, name in enumerate(WORKERS):
        held = [{"names": [image]} for image, count in images.items() if number < count]
        model.objects["nodes"]["", name]["status"]["images"] = [*held, {"names": None}]
    assert asyncio.run(image_for(model, WORKERS)) == chosen


def test_a_stopped_node_of_the_control_plane_is_never_taken_for_parked():
    model = clusters.aks()
    model.objects["nodes"]["", "parked"]["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
    model.silent["parked"] = AgentState.UNSEEN
    assert "node/parked" in report_of(model).findings[0].where


@pytest.mark.parametrize(
    ("platform", "verdict"), [(lambda: clusters.eks(dns_on=()), "broken"), (clusters.gke_with_cloud_dns, "healthy")]
)
def test_a_caches_answer_clears_a_dns_service_without_pods_only_where_the_cloud_resolves(platform, verdict):
    model = platform()
    model.on_each_node("kube-system/node-local-dns")
    model.resolver = "169.254.20.10"
    assert report_of(model).verdict == verdict
