"""On each simulated platform, a healthy cluster raises no alarm, and each fault is still named."""

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import AgentState, ApiCall, Network, Role, Vantage
from tests.diagnosis import simulation as sim
from tests.managed.clusters import CLUSTERS
from tests.policy.world import app, thing

on_each = pytest.mark.parametrize("platform", CLUSTERS)
PAYMENTS = "https://payments.example.com"


def api_calls(model, failing=""):
    hooks = ("shop/validator", "operators/hook")
    present = [hook for hook in hooks if tuple(hook.split("/")) in model.objects["services"]]
    timed_out = Note(NoteKind.API_CALL_TIMEOUT, value="4")
    return tuple(
        ApiCall(f"service/{hook}", 443, 3, 3, timed_out) if hook == failing else ApiCall(f"service/{hook}", 443, 1, 0)
        for hook in present
    )


def report_of(model, drops=lambda check: False, failing_hook=""):
    return diagnose(model.survey(drops, api_calls=api_calls(model, failing_hook), targets=(PAYMENTS,)))


def named(report):
    return [(finding.cause.value, finding.severity.value) for finding in report.findings]


@on_each
def test_a_healthy_cluster_raises_no_alarm(platform):
    report = report_of(platform())
    assert (report.verdict, named(report)) == ("healthy", [])


def to_api_server(check):
    return check.service == "service/default/kubernetes" and check.source == Vantage("w3", Network.POD)


def to_own_host(check):
    is_to_host = check.role is Role.OWN_HOST or check.pod == "pod/shop/exporter-w3"
    return is_to_host and check.source == Vantage("w3", Network.POD)


def not_forwarded(check):
    is_to_its_host = check.pod == "pod/shop/exporter-w3"
    return sim.no_forwarding("w3")(check) and not is_to_its_host


NETWORK_FAULTS = {
    "node-unreachable": (sim.host_cut("w3"), "node/w3"),
    "network-partition": (lambda check: {check.source.node, check.node} == {"w2", "w3"}, "node/w3"),
    "overlay-broken": (sim.tunnel_cut("w3"), "node/w3"),
    "forwarding-broken": (not_forwarded, "node/w3"),
    "host-blocks-pods": (to_own_host, "node/w3"),
    "service-proxy-broken": (sim.no_cluster_ips("w3"), "node/w3"),
    "apiserver-unreachable": (to_api_server, "node/w3"),
    "port-filtered": (lambda check: check.probe.port == 8080 and sim.tunnel_cut("w2")(check), "node/w2"),
    "egress-broken": (lambda check: check.role is Role.TARGET and check.source.node == "w3", "node/w3"),
    "endpoint-unreachable": (lambda check: check.pod == "pod/shop/orders-w1", "pod/shop/orders-w1"),
    "backend-not-listening": (lambda check: "/orders-" in check.pod and sim.REFUSED, "workload/shop/orders"),
    "dns-server-failing": (lambda check: check.probe.protocol is Protocol.DNS, ""),
}


@on_each
@pytest.mark.parametrize("cause", NETWORK_FAULTS)
def test_a_fault_of_the_network_is_named(platform, cause):
    drops, place = NETWORK_FAULTS[cause]
    report = report_of(platform(), drops)
    assert named(report) == [(cause, "error")]
    assert not place or place in report.findings[0].where


@on_each
@pytest.mark.parametrize(
    ("state", "cause"),
    [(AgentState.NO_SANDBOX, "pod-sandbox-failing"), (AgentState.EXEC_FAILED, "kubelet-unreachable")],
)
def test_what_keeps_a_nodes_agents_silent_is_named(platform, state, cause):
    model = platform()
    model.silent["w3"] = state
    assert named(report_of(model)) == [(cause, "error")]


def orders(model, plural):
    return model.objects[plural]["shop", "orders"]


def without_orders(model):
    orders(model, "endpointslices")["endpoints"] = []
    return [model.objects["pods"].pop(("shop", f"orders-{node}")) for node in ("w1", "w2")]


def scale_to_nothing(model):
    without_orders(model)
    orders(model, "deployments")["spec"]["replicas"] = 0


def misspell_selector(model):
    orders(model, "endpointslices")["endpoints"] = []
    orders(model, "services")["spec"]["selector"] = {"app": "order"}


def delete_service(model):
    del model.objects["services"]["shop", "orders"], model.objects["endpointslices"]["shop", "orders"]


def change_port(model):
    orders(model, "services")["spec"]["ports"][0]["port"] = 81


def misspell_target_port(model):
    orders(model, "services")["spec"]["ports"][0]["targetPort"] = "htpp"
    orders(model, "endpointslices")["ports"] = []


def ask_for_load_balancer(model):
    orders(model, "services")["spec"]["type"] = "LoadBalancer"


def move_client_to_host(model):
    for node in ("w2", "w3"):
        model.objects["pods"]["shop", f"web-{node}"]["spec"] |= {"hostNetwork": True, "dnsPolicy": "ClusterFirst"}


def crash(model):
    for endpoint in orders(model, "endpointslices")["endpoints"]:
        endpoint["conditions"] = {"ready": False}
        status = model.objects["pods"]["shop", endpoint["targetRef"]["name"]]["status"]
        waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
        status |= {"conditions": [], "containerStatuses": [{"name": "app", "restartCount": 9, "state": waiting}]}


def deny(model):
    model.apply(thing("NetworkPolicy", "shop/closed", {"podSelector": app("orders")}))
    model.drops.append(lambda check: "/orders-" in check.pod and check.source != Vantage(check.node, Network.HOST))


MISTAKES = {
    "no-endpoints": scale_to_nothing,
    "service-selector-mismatch": misspell_selector,
    "service-missing": delete_service,
    "wrong-address": change_port,
    "service-port-mismatch": misspell_target_port,
    "load-balancer-pending": ask_for_load_balancer,
    "dns-policy-wrong": move_client_to_host,
    "backend-not-running": crash,
    "policy-denied": deny,
}


@on_each
@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_in_the_users_own_objects_is_named(platform, cause):
    model = platform()
    MISTAKES[cause](model)
    failure = "no such host" if cause in ("service-missing", "dns-policy-wrong") else "i/o timeout"
    model.keeps_logging["web-w2"] = f'Get "http://orders/": dial tcp: {failure}'
    report = report_of(model)
    assert [finding.cause for finding in report.findings] == [cause]
    assert report.verdict != "healthy" or cause == "load-balancer-pending"


@on_each
def test_a_webhook_that_only_the_api_server_can_not_reach_is_named(platform):
    assert named(report_of(platform(), failing_hook="shop/validator")) == [("webhook-unreachable", "error")]
