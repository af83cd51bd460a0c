"""What a denial's finding shows and offers: the rule that nearly matches, one finding for an edit, and a whole fix."""

from dataclasses import replace

import pytest
import yaml

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.inventory import (
    Dependency,
    Endpoint,
    Inventory,
    Node,
    Pod,
    Service,
    ServicePort,
    Source,
    SourceKind,
)
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Snapshot
from netprobe.policy.judge import Judge
from netprobe.redact import redacted
from tests.diagnosis.test_policies import ruled
from tests.policy.world import app, thing

DENY = thing("NetworkPolicy", "deny", {})
EDGE = {"matchLabels": {"team": "edge"}}


def store(*names):
    """Each workload has a pod that listens on 8080, behind a Service's port 80."""
    pods, services = [], []
    for number, full in enumerate((*names, "front/proxy", "kube-system/coredns")):
        namespace, _, name = full.rpartition("/")
        namespace, is_dns, host = namespace or "shop", name == "coredns", f"{number // 200}.{number % 200 + 1}"
        pod = Pod(namespace, name, f"workload/{namespace}/{name}", name, "n1", (f"10.1.{host}",), {"app": name})
        endpoints = (Endpoint(pod.addresses[0], 53 if is_dns else 8080, "n1", pod.ref),)
        port = ServicePort(53, "UDP", endpoints=endpoints) if is_dns else ServicePort(80, endpoints=endpoints)
        port = replace(port, target=str(endpoints[0].port))
        pods.append(replace(pod, ready=True, ports={"api": endpoints[0].port}))
        services.append(Service(namespace, name, (f"10.96.{host}",), pod.labels, (port,), is_dns=is_dns))
    namespaces = {"shop": {}, "front": {"tier": "outer"}, "kube-system": {}}
    return Inventory(nodes=(Node("n1"),), pods=tuple(pods), services=tuple(services), namespaces=namespaces)


STORE = store("web", "cart", "redis", "worker")


def call(client, server):
    client = client if "/" in client else f"shop/{client}"
    return Dependency(f"workload/{client}", f"service/shop/{server}", Source(SourceKind.ENVIRONMENT), 80)


def admit(server, *peers, ports=({"port": 8080},), name=""):
    rule = {"from": [{"podSelector": app(peer)} if isinstance(peer, str) else peer for peer in peers], "ports": ports}
    spec = {"podSelector": app(server) if server else {}, "ingress": [rule | {"ports": list(ports)}]}
    return thing("NetworkPolicy", name or f"allow-{server}", spec)


def let_out(*rules, name="out", client=""):
    spec = {"podSelector": app(client) if client else {}, "policyTypes": ["Egress"], "egress": list(rules)}
    return thing("NetworkPolicy", name, spec)


def snapshot(documents, calls, inventory=STORE):
    return Snapshot(SNAPSHOT_FORMAT, ruled(*documents, calls=calls, inventory=inventory), read_only=True)


def denials(*arguments):
    return diagnose(snapshot(*arguments)).findings


def near_misses(finding):
    return [line.removeprefix("found: ") for line in finding.evidence if "gress rule 1 of" in line]


SLIPS = {
    "label": (
        admit("redis", "worker", "crat"),
        "cart",
        "admits app=crat on 8080; cart's pods have app=cart",
    ),
    "left out": (admit("redis", "worker"), "cart", "admits app=worker on 8080; cart's pods have app=cart"),
    "namespace label": (
        admit("redis", {"namespaceSelector": EDGE}),
        "front/proxy",
        "admits namespaces with team=edge on 8080; proxy's namespace, front, has no label team",
    ),
    "no namespaceSelector": (
        admit("redis", "proxy"),
        "front/proxy",
        "admits app=proxy of its own namespace on 8080; proxy is in front, which takes a namespaceSelector",
    ),
    "one peer": (
        admit("redis", {"namespaceSelector": {"matchLabels": {"tier": "outer"}}, "podSelector": app("cart")}),
        "cart",
        "admits app=cart in namespaces with tier=outer on 8080; podSelector and namespaceSelector are in one peer,"
        " so both must match, and no pod does. As two peers, they would match cart",
    ),
    "port": (admit("redis", "cart", ports=[{"port": 81}]), "cart", "allows 81, and the call to redis needs 8080"),
    "Service's port": (
        admit("redis", "cart", ports=[{"port": 80}]),
        "cart",
        "allows 80, which is the Service's port; a policy needs the pod's, 8080",
    ),
    "port name": (
        admit("redis", "cart", ports=[{"port": "http"}]),
        "cart",
        "allows the port named http, and redis's pods have no port of that name; the call goes to 8080",
    ),
    "protocol": (
        admit("redis", "cart", ports=[{"port": 8080, "protocol": "UDP"}]),
        "cart",
        "allows 8080/UDP, and the call goes over TCP",
    ),
    "own selector": (
        admit("rdis", "cart", name="allow-redis"),
        "cart",
        "would allow it, but that policy selects app=rdis, which no pod has; redis's pods have app=redis",
    ),
    "except": (
        admit("redis", {"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16"]}}),
        "cart",
        "admits 10.0.0.0/8 except 10.1.0.0/16 on 8080; the client is at 10.1.0.2",
    ),
}


@pytest.mark.parametrize(("policy", "client", "expected"), SLIPS.values(), ids=SLIPS)
def test_the_rule_that_nearly_matches_is_shown_and_survives_redaction(policy, client, expected):
    taken = snapshot([DENY, policy], [call(client, "redis")])
    (finding,), (hidden,) = diagnose(taken).findings, diagnose(redacted(taken)).findings
    assert near_misses(finding) == [f"ingress rule 1 of allow-redis {expected}"]
    assert finding.id == "policy-denied:networkpolicy/shop/allow-redis"
    (line,) = near_misses(hidden)
    assert len(line.split()) == len(near_misses(finding)[0].split())
    assert not any(name in line for name in ("redis", "cart", "crat", "rdis", "team", "front", "outer"))


def test_a_rule_for_other_pods_or_wrong_in_two_ways_is_no_near_miss():
    others = [admit("web", "cart"), admit("redis", "worker", ports=[{"port": 9}])]
    (finding,) = denials([DENY, *others], [call("cart", "redis")])
    assert near_misses(finding) == []


def test_a_slip_that_stops_no_call_is_no_finding():
    assert denials([DENY, admit("redis", "crat", "cart")], [call("cart", "redis")]) == ()


CALLS = [call("web", "cart"), call("web", "redis"), call("cart", "redis")]
METRICS = [admit(server, "worker", ports=[{"port": 9090}]) for server in ("cart", "redis")]
OWN_EGRESS = [let_out({"to": [{"podSelector": {}}]}, name=f"from-{name}", client=name) for name in ("web", "cart")]


@pytest.mark.parametrize(
    ("documents", "blamed"),
    [
        ([DENY, *METRICS, admit("", {"podSelector": {}}, ports=[{"port": 80}], name="same-ns")], ["same-ns"]),
        ([DENY, *METRICS], ["deny"]),
        ([DENY, admit("cart", "www"), admit("redis", "www", "cart")], ["allow-cart"]),
        (OWN_EGRESS, ["from-web"]),
        ([DENY, admit("cart", "wbe"), admit("redis", "web", "crat")], ["allow-cart", "allow-redis"]),
        ([DENY, admit("cart", "worker"), admit("redis", "web")], ["allow-cart", "allow-redis"]),
    ],
    ids=["a shared policy edited", "deleted", "a client relabelled", "DNS's deleted", "two slips", "two omissions"],
)
def test_each_edit_gives_one_finding(documents, blamed):
    assert [finding.where[0].rpartition("/")[2] for finding in denials(documents, CALLS)] == blamed


def test_denied_dns_is_opened_to_every_pod_and_the_fix_says_what_it_cant_know():
    policy = let_out({"ports": [{"port": 53}]})
    unused = Dependency("workload/shop/web", "url/pay.example.com:443", Source(SourceKind.ENVIRONMENT), 443)
    (finding,) = denials([policy], [*CALLS, unused])
    assert near_misses(finding) == ["egress rule 1 of out allows 53/TCP, and DNS queries go over UDP"]
    manifests = list(yaml.safe_load_all(finding.fix))
    assert [manifest["spec"]["podSelector"] for manifest in manifests] == [{}, app("web"), app("cart")]
    assert denials([policy, *manifests], CALLS) == ()
    ends = {pod.name: FlowEnd.of(pod) for pod in STORE.pods}
    judge = Judge(ruled(policy, *manifests, inventory=STORE))
    assert judge.judge(Flow(ends["worker"], ends["coredns"], 53, "UDP")).ruling.answer == "allow"
    assert judge.judge(Flow(ends["worker"], ends["redis"], 8080)).ruling.answer == "deny"
    assert "shop/worker may make calls that netprobe can't know of" in finding.fix
    assert "It doesn't open pay.example.com:443" in finding.fix
    assert "It also lets" not in finding.fix


def test_a_client_that_is_known_only_by_its_sockets_gets_dns_too():
    seen = replace(call("web", "cart"), seen_in=Source(SourceKind.SOCKETS), by_name=False)
    (finding,) = denials([let_out()], [seen])
    assert denials([let_out(), *yaml.safe_load_all(finding.fix)], [call("web", "cart")]) == ()


def test_dns_that_admits_no_one_is_opened_to_every_namespace():
    closed = thing("NetworkPolicy", "kube-system/deny", {})
    (finding,) = denials([closed], CALLS)
    (manifest,) = yaml.safe_load_all(finding.fix)
    assert denials([closed, manifest], [call("front/proxy", "web")]) == ()


def test_a_pod_with_no_egress_and_an_unused_name_is_no_error():
    unused = Dependency("workload/shop/web", "", Source(SourceKind.ENVIRONMENT), 6831, host="jaeger")
    found = denials([let_out()], [unused])
    assert [finding.severity for finding in found if finding.cause == "policy-denied"] == ["warning"]


def admin_deny(priority):
    rule = {"action": "Deny", "from": [{"namespaces": {}}], "ports": [{"portNumber": {"port": 8080}}]}
    return thing(
        "AdminNetworkPolicy", "closed", {"priority": priority, "subject": {"namespaces": {}}, "ingress": [rule]}
    )


@pytest.mark.parametrize(("policy", "count"), [(DENY, 30), (let_out(), 31), (admin_deny(50), 30)])
def test_hundreds_of_calls_are_all_repaired(policy, count):
    inventory = store(*(f"w{number}" for number in range(30)))
    calls = [call(f"w{client}", f"w{(client + step) % 30}") for client in range(30) for step in range(1, 11)]
    (finding,) = denials([policy], calls, inventory)
    manifests = list(yaml.safe_load_all(finding.fix))
    assert (len(manifests), denials([policy, *manifests], calls, inventory)) == (count, ())
    assert denials([policy, *manifests], [call("w0", "w11")], inventory)


def test_a_call_that_no_manifest_can_open_is_named():
    (finding,) = denials([admin_deny(1)], CALLS)
    assert finding.fix.startswith("# No manifest can allow these calls")
    assert "shop/web to shop/redis on port 8080, shop/cart to shop/redis on port 8080." in finding.fix
