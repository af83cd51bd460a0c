"""Denials of calls as the real inventory reader finds them, and what shows that such a call is made."""

from dataclasses import replace

import pytest
import yaml

from netprobe.analysis import analyse
from netprobe.model.index import Index
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Snapshot
from netprobe.model.sockets import Connections, FailureCounts, NodeSockets, PodSockets
from netprobe.policy.flows import judge_dependencies
from netprobe.policy.judge import Judge
from netprobe.redact import redacted
from netprobe.report.documents import load_snapshot
from netprobe.routes.socket_calls import with_sockets
from netprobe.survey.watching import doubts_about_clients
from tests import recorded
from tests.diagnosis.test_denials import DENY, admit, let_out, near_misses
from tests.diagnosis.test_policies import ruled
from tests.kube.cluster import Cluster, env

TIMED_OUT = "call to http://db:8080/ failed: <urlopen error timed out>"
NO_DNS = "call to db.shop:8080/orders failed: [Errno -3] Temporary failure in name resolution"


def serve(cluster, name, *ports, pods=(), namespace="shop", **spec):
    """A Service with its pods. A port is a number, or a number and a protocol."""
    pairs = [port if isinstance(port, tuple) else (port, "TCP") for port in ports]
    named = [
        {"name": f"p{number}{protocol}".lower(), "port": number, "protocol": protocol} for number, protocol in pairs
    ]
    cluster.service(name, pairs[0][0], namespace, ports=[port | {"targetPort": port["port"]} for port in named], **spec)
    endpoints = []
    for pod in pods or [name]:
        made = cluster.pod(pod, labels={"app": name}, owner=("StatefulSet", name))
        made["metadata"]["namespace"] = namespace
        cluster.objects["pods"][namespace, pod] = cluster.objects["pods"].pop(("shop", pod))
        target = {"kind": "Pod", "namespace": namespace, "name": pod}
        address = made["status"]["podIPs"][0]["ip"]
        endpoints.append({"addresses": [address], "hostname": pod, "nodeName": "n1", "targetRef": target})
    cluster.objects["endpointslices"][namespace, name] |= {"ports": named, "endpoints": endpoints}


@pytest.fixture
def cluster():
    cluster = Cluster()
    cluster.add("nodes", "n1", "", status={"conditions": [{"type": "Ready", "status": "True"}]})
    cluster.add("namespaces", "kube-system", "")
    serve(cluster, "kube-dns", (53, "UDP"), 53, namespace="kube-system")
    serve(cluster, "db", 8080)
    serve(cluster, "redis", 6379, pods=["redis-0", "redis-1"], clusterIPs=["None"])
    serve(cluster, "statsd", (8125, "UDP"))
    serve(cluster, "queue", 15692, 5672)
    return cluster


async def taken(cluster, *policies):
    reader = cluster.reader()
    inventory = await reader.with_all_logs(await reader.read())
    return Snapshot(
        SNAPSHOT_FORMAT, ruled(*policies, calls=inventory.dependencies, inventory=inventory), read_only=True
    )


def denials(snapshot):
    """The findings, which must be as grave once the snapshot is redacted."""
    plain, hidden = (analyse(each).report.findings for each in (snapshot, redacted(snapshot)))
    assert [(each.cause, each.severity) for each in plain] == [(each.cause, each.severity) for each in hidden]
    return plain


def opened_ports(fix):
    rules = (rule for manifest in yaml.safe_load_all(fix) for rule in manifest["spec"]["ingress"])
    return sorted(f"{port['port']}/{port['protocol']}" for rule in rules for port in rule["ports"])


def with_env(**variables):
    return lambda cluster: cluster.pod(container={"env": env(**variables)})


KINDS = {
    "headless member": (with_env(REDIS_ADDR="redis-0.redis:6379"), ["6379/TCP"]),
    "UDP": (with_env(STATSD_HOST="statsd", STATSD_PORT="8125"), ["8125/UDP"]),
    "no port": (with_env(QUEUE_HOST="queue"), ["15692/TCP", "5672/TCP"]),
    "CronJob": (lambda cluster: cluster.cron_job("web", {"env": env(DB_ADDR="db:8080")}), ["8080/TCP"]),
    "failed Job": (lambda cluster: cluster.job_pod("web", {"env": env(DB_ADDR="db:8080")}, ended_ago=9), ["8080/TCP"]),
    "init container": (
        lambda cluster: cluster.pod(initContainers=[{"name": "migrate", "env": env(DB_ADDR="db:8080")}]),
        ["8080/TCP"],
    ),
}


@pytest.mark.parametrize(("add_client", "ports"), KINDS.values(), ids=KINDS)
async def test_each_kind_of_call_is_denied_and_then_repaired(cluster, add_client, ports):
    add_client(cluster)
    assert denials(await taken(cluster)) == ()
    (finding,) = denials(await taken(cluster, DENY))
    assert (finding.cause, finding.severity, finding.where[-1]) == ("policy-denied", "error", "workload/shop/web")
    assert opened_ports(finding.fix) == ports
    assert ("Nothing shows which port" in finding.fix) == (len(ports) > 1)
    assert denials(await taken(cluster, DENY, *yaml.safe_load_all(finding.fix))) == ()


async def test_a_socket_tells_which_port_to_open(cluster):
    with_env(QUEUE_HOST="queue")(cluster)
    address = cluster.objects["services"]["shop", "queue"]["spec"]["clusterIPs"][0]
    stuck = PodSockets(outbound=(Connections(address, 5672, failed=(1.0, 11.0), unanswered_syns=6),))
    (finding,) = denials(with_sockets(await taken(cluster, DENY), {"n1": NodeSockets({"web": stuck})}))
    assert (finding.basis, opened_ports(finding.fix)) == ("observed", ["5672/TCP"])


async def test_a_cron_jobs_failed_run_is_the_evidence(cluster):
    container = {"env": env(DB_URL="http://db:8080/")}
    cluster.cron_job("report", container)
    cluster.job_pod("report-29000000", container, ended_ago=1200, labels={"app": "report"})
    cluster.log("report-29000000-x", TIMED_OUT, ago=1201)
    (finding,) = denials(await taken(cluster, DENY, admit("db", "redis")))
    assert (finding.basis, finding.where[-1]) == ("observed", "workload/shop/report")
    assert finding.evidence[0].startswith("fails: the log of report-29000000-x shows connections that timed out for db")
    assert "found: shop/report calls shop/db (seen in its environment, its log)" in finding.evidence
    assert denials(await taken(cluster, DENY, admit("db", "report"))) == ()


async def test_egress_to_tcp_53_alone_is_repaired_for_an_address_that_only_a_log_shows(cluster):
    cluster.pod("cart", {"env": env(REDIS_ADDR="redis-0.redis:6379")})
    cluster.pod("worker")
    cluster.log("worker", NO_DNS)
    policy = let_out({"ports": [{"port": 53}]})
    (finding,) = denials(await taken(cluster, policy))
    assert "to kube-system/kube-dns on port 53/UDP, and to shop/db on port 8080" in finding.summary
    assert near_misses(finding) == ["egress rule 1 of out allows 53/TCP, and DNS queries go over UDP"]
    assert finding.evidence[0].startswith("fails: the log of worker shows failed look-ups")
    fix = list(yaml.safe_load_all(finding.fix))
    cluster.logs.clear()
    cluster.pod("worker", {"env": env(DB_ADDR="db:8080")})
    cluster.objects["pods"]["shop", "worker"]["status"]["podIPs"] = [{"ip": "10.244.2.2"}]
    assert denials(await taken(cluster, policy, *fix)) == ()
    cluster.pod("stranger", {"env": env(DB_ADDR="db:8080")})
    assert [each.where[-1] for each in denials(await taken(cluster, policy, *fix))] == ["workload/shop/stranger"]


async def test_a_denied_call_is_an_error_before_its_client_has_tried_it(cluster):
    with_env(DB_URL="http://db:8080/")(cluster)
    (finding,) = denials(with_sockets(await taken(cluster, DENY), {"n1": NodeSockets({"web": PodSockets()})}))
    assert (finding.cause, finding.severity, finding.basis) == ("policy-denied", "error", "predicted")


@pytest.mark.parametrize("fault", ["peer-misspelt", "controller-denied", "cronjob-denied", "egress-denied"])
def test_the_fix_for_a_recorded_denial_allows_every_call_of_the_healthy_store(fault):
    broken, healthy = (load_snapshot(recorded.snapshot_of(f"store-{name}@kube-router")) for name in (fault, "healthy"))
    (finding,) = [each for each in analyse(broken).report.findings if each.cause == "policy-denied"]
    calls = {*healthy.inventory.dependencies, *broken.inventory.dependencies}

    def denied(*manifests):
        inventory = ruled(*manifests, calls=calls, inventory=broken.inventory)
        return [each.dependency for each in judge_dependencies(Index(inventory), Judge(inventory)) if each.denied]

    assert denied()
    assert denied(*yaml.safe_load_all(finding.fix)) == []
    assert "It also lets" not in finding.fix


@pytest.mark.parametrize(("seconds", "failures", "severity"), [(17, 0, "info"), (8, 0, "error"), (17, 4, "error")])
async def test_a_denied_setting_is_unused_if_its_client_is_watched_making_only_others(
    cluster, seconds, failures, severity
):
    with_env(DB_URL="http://db:8080/", API_ADDR="api:8080")(cluster)
    serve(cluster, "api", 8080)
    address = cluster.objects["services"]["shop", "api"]["spec"]["clusterIPs"][0]
    sockets = PodSockets((Connections(address, 8080, worked=(1.0,)),), ever=FailureCounts(failed_connects=failures))
    snapshot = with_sockets(await taken(cluster, DENY, admit("api", "web")), {"n1": NodeSockets({"web": sockets})})
    (finding,) = denials(replace(snapshot, seconds=seconds))
    assert finding.severity == severity
    assert bool(doubts_about_clients(snapshot).pods) == (not failures)
