"""An account that may read one namespace: recordings of the lab's store, and a simulated cluster for what it lacks."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest

from netprobe.analysis import analyse
from netprobe.kube.client.api import Refusal
from netprobe.kube.inventory.access import confinement
from netprobe.model.inventory import Untested
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Outcome, Phase, Result
from netprobe.model.question import read_question
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Role, Snapshot
from netprobe.redact import redacted
from netprobe.report import terminal
from netprobe.report.documents import load_snapshot
from netprobe.survey import attach_to_clients
from netprobe.why.answer import answer_about
from netprobe.why.focus import focus_snapshot
from tests.kube.cluster import env
from tests.managed.model import Model
from tests.reports.samples import analysed

RECORDINGS = Path(__file__).with_name("namespace_admin")
RECORDED = {
    "healthy": ("inconclusive", []),
    "healthy-attached": ("healthy", []),
    "other-namespace-attached": ("healthy", []),
    "store-controller-denied-attached": ("inconclusive", []),
    "store-port-filtered-for-one-peer": ("broken", ["endpoint-unreachable"]),
    "store-port-filtered-for-one-peer-attached": ("broken", ["port-filtered"]),
    "store-cluster-ip-misdirected-attached": ("broken", ["service-proxy-broken"]),
    "store-egress-denied": ("broken", ["policy-denied"]),
    "store-service-renamed": ("broken", ["service-missing"]),
    "dns-dropped-attached": ("broken", ["dns-server-failing"]),
}
CONNECTED = Result(Outcome.OK, Phase.CONNECT, connected=True)
TIMED_OUT = Result(Outcome.TIMEOUT, Phase.CONNECT)
NO_SUCH_NAME = Result(Outcome.NO_SUCH_NAME, Phase.RESOLVE)


def outcome(snapshot):
    report = analyse(snapshot).report
    return report.verdict, [finding.cause for finding in report.findings]


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording(name):
    snapshot = load_snapshot(RECORDINGS / f"{name}.json.gz")
    assert outcome(snapshot) == outcome(redacted(snapshot)) == RECORDED[name]
    text = terminal.render(analyse(snapshot).report)
    assert (text.count("kind/"), "RBAC" in text) == (1, False)


class Shop(Model):
    """The account may read only the namespace `shop`."""

    def __init__(self, **settings):
        super().__init__(
            "v1.34.0", pods="10.1.{}.{}", hosts="10.0.0.{}", services="10.96.0.{}", api=(["10.0.0.9"], 443)
        )
        for name in ("w0", "w1"):
            self.node(name)
        self.dns(["w0"])
        self.expose("data/postgres", {5432: 5432}, self.workload("data/postgres", ["w0"]))
        self.expose("shop/orders", {80: 8080}, self.workload("shop/orders", ["w0", "w1"]))
        self.expose(
            "shop/web", {80: 80}, self.workload("shop/web", ["w0", "w1"], env=env(A_URL="http://orders", **settings))
        )

    async def list_all(self, path, kind, **params):
        if "/namespaces/shop/" not in path:
            resource = path.rpartition("/")[2]
            message = f'{resource} is forbidden: User "dev" cannot list resource "{resource}" in API group ""'
            raise Refusal.parsed(403, message)
        return await super().list_all(path, kind, **params)

    async def get(self, path, kind, **params):
        if path == "/api/v1/namespaces/shop":
            path = "/api/v1/namespaces//namespaces/shop"
        return await super().get(path, kind, **params)

    def reader(self):
        reader = super().reader("shop")
        reader.confine(("shop",), required=("shop",))
        return reader

    def admit(self, server, peer):
        spec = {"podSelector": {"matchLabels": {"app": server}}, "ingress": [{"from": [peer]}]}
        meta = {"name": f"allow-{server}", "namespace": "shop"}
        self.apply({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": meta, "spec": spec})

    def read(self):
        return Snapshot(SNAPSHOT_FORMAT, asyncio.run(self._read()), agent_namespace="netprobe", namespaces=("shop",))

    def attached(self, fate=lambda check: None):
        snapshot = self.read()
        checks = [check for own in attach_to_clients.plan(snapshot)[0].values() for check in own]
        seen = (attach_to_clients.observation_of(check, fate(check) or [CONNECTED] * 3) for check in checks)
        return replace(snapshot, client_probes=tuple(seen), attached=True)


@pytest.mark.parametrize("host", ["postgres.data", "postgres.data.svc.cluster.local", "pg-0.postgres.data"])
def test_a_call_into_another_namespace_is_no_fault_until_it_fails(host):
    shop = Shop(DB_URL=f"postgres://{host}:5432/")
    assert outcome(shop.read()) == ("inconclusive", [])
    assert outcome(shop.attached()) == ("healthy", [])
    failing = shop.attached(lambda check: check.role is Role.TARGET and [TIMED_OUT] * 3)
    assert outcome(failing) == ("broken", ["endpoint-unreachable"])


def test_a_name_that_is_no_service_is_left_untested():
    snapshot = Shop(PAY_URL="https://example.com/").attached(lambda check: check.url and [NO_SUCH_NAME] * 3)
    assert {seen.check.probe.services_only for seen in snapshot.client_probes if seen.check.url} == {True}
    assert outcome(snapshot) == ("healthy", [])
    assert "url/example.com:443" in {gap.what for gap in analyse(snapshot).report.untested}


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        (["postgres.data"], ("broken", ["service-missing"])),
        (["cache.data.svc"], ("broken", ["service-missing"])),
        (["telemetry.example"], ("inconclusive", ["service-missing"])),
        (["orders", "postgres.data"], ("broken", ["dns-server-failing"])),
    ],
)
def test_look_ups_that_keep_failing_in_a_log_outweigh_probes_that_pass(hosts, expected):
    shop = Shop(DB_URL="http://postgres.data:80/")
    shop.keeps_logging = {"web-w0": "\n".join(f"dial tcp: lookup {host}: no such host" for host in hosts)}
    assert outcome(shop.attached()) == expected


def test_a_selector_of_namespace_labels_is_settled_by_the_probes():
    shop = Shop()
    shop.admit("orders", {"namespaceSelector": {"matchLabels": {"team": "shop"}}})
    assert outcome(shop.read()) == ("inconclusive", [])
    assert outcome(shop.attached()) == ("healthy", [])
    assert outcome(shop.attached(lambda check: [TIMED_OUT] * 3))[0] == "broken"


@pytest.mark.parametrize(
    ("peer", "verdict"),
    [
        (None, "healthy"),
        ({"namespaceSelector": {}}, "healthy"),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ingress-nginx"}}}, "healthy"),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ingres-nginx"}}}, "inconclusive"),
        ({"namespaceSelector": {"matchLabels": {"role": "edge"}}}, "inconclusive"),
        ({"podSelector": {}}, "inconclusive"),
    ],
)
def test_an_ingress_whose_controller_is_unseen_is_no_fault_but_may_be_a_doubt(peer, verdict):
    shop = Shop()
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}}
    rules = [{"host": "shop.example.com", "http": {"paths": [path]}}]
    shop.add("ingresses", "site", spec={"ingressClassName": "nginx", "rules": rules})
    if peer:
        shop.admit("web", peer)
    assert outcome(shop.attached()) == (verdict, [])


def test_it_is_not_healthy_if_a_probe_fails_now_and_then_or_a_client_was_not_probed():
    shop = Shop()
    flaky = shop.attached(lambda check: check.role is Role.CLUSTER_IP and [CONNECTED, TIMED_OUT, CONNECTED])
    refused = Untested("workload/shop/web", Note(NoteKind.TEXT, text="its image has no python3"))
    assert outcome(flaky) == outcome(replace(shop.attached(), gaps=(refused,))) == ("inconclusive", [])


def test_a_fault_of_one_replicas_node_is_found():
    def from_w1_to_w0(check):
        return (check.source.node, check.node) == ("w1", "w0") and [TIMED_OUT] * 3

    [finding] = analyse(Shop().attached(from_w1_to_w0)).report.findings
    assert (finding.cause, finding.where) == ("port-filtered", ("node/w0", "node/w1", "service/shop/orders"))


def test_a_namespace_that_opts_out_is_not_attached_to():
    shop = Shop()
    shop.add("namespaces", "shop", "", {"annotations": {"netprobe/skip": "true"}})
    assert attach_to_clients.plan(shop.read())[0] == {}


@pytest.mark.parametrize(
    ("rights", "wanted", "confined_to"),
    [
        ({"pods shop"}, (), ("shop",)),
        ({"pods shop", "pods data"}, ("data", "other"), ("data",)),
        ({"pods shop", "nodes "}, (), ("shop",)),
        ({"pods shop", "nodes ", "pods/exec netprobe"}, ("shop",), ()),
        ({"pods ", "pods shop"}, ("shop",), ("shop",)),
        ({"pods ", "pods shop", "nodes "}, (), ()),
        (set(), (), ()),
    ],
)
async def test_who_is_confined(rights, wanted, confined_to):
    class Reviewer:
        async def post(self, path, body, kind):
            asked = body["spec"]["resourceAttributes"]
            resource = "/".join(filter(None, (asked["resource"], asked.get("subresource"))))
            return {"status": {"allowed": f"{resource} {asked.get('namespace', '')}" in rights}}

    assert await confinement(Reviewer(), wanted, "shop", "netprobe") == confined_to


def test_why_names_a_missing_service_with_no_probe():
    shop = Shop(B_URL="http://order:80/")
    question = read_question("deploy/web", "http://order:80/", "shop")
    answer = answer_about(*focus_snapshot(shop.read(), question))
    assert (answer.verdict, [finding.cause for finding in answer.findings]) == ("broken", ["service-missing"])
    assert "Did you mean orders?" in answer.findings[0].summary


def test_an_expectation_about_another_namespace_is_unknown(gated):
    text = """expectations:
      - {namespace: shop, from: deploy/web, mustReach: svc/orders}
      - {namespace: shop, from: deploy/web, mustReach: svc/data/postgres}"""
    report = gated(Shop().attached(), text)
    assert ([checked.result for checked in report.gate.expectations], report.findings) == (["passed", "unknown"], ())


def test_an_egress_rule_for_another_namespace_is_not_taken_to_deny_a_call_there():
    shop = Shop(DB_URL="postgres://postgres.data:5432/")
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"to": [{"namespaceSelector": {}}]}]}
    meta = {"name": "inside-only", "namespace": "shop"}
    shop.apply({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": meta, "spec": spec})
    shop.log("web-w0", "dial tcp postgres.data:5432: connect: connection refused", ago=60)
    snapshot = shop.attached()
    assert outcome(snapshot) == ("healthy", [])
    assert {call["state"] for call in analyse(snapshot).report.calls} == {"open"}
    question = read_question("deploy/web", "tcp://postgres.data:5432", "shop")
    assert answer_about(*focus_snapshot(shop.read(), question)).verdict == "inconclusive"


def test_a_mesh_proxy_that_accepts_every_connection_shows_nothing():
    proxy = next(pod.proxy for pod in analysed("healthy@istio-sidecars").snapshot.inventory.pods if pod.proxy)
    snapshot = Shop().read()
    pods = tuple(replace(pod, proxy=proxy) for pod in snapshot.inventory.pods)
    snapshot = replace(snapshot, inventory=replace(snapshot.inventory, pods=pods))
    checks = [check for own in attach_to_clients.plan(snapshot)[0].values() for check in own]
    seen = tuple(attach_to_clients.observation_of(check, [CONNECTED] * 3) for check in checks)
    report = analyse(replace(snapshot, attached=True, client_probes=seen)).report
    assert (report.verdict, [call["basis"] == "observed" for call in report.calls]) == ("inconclusive", [False])


def test_an_exposed_service_is_probed_and_another_that_nothing_calls_is_listed():
    shop = Shop()
    shop.expose("shop/front", {80: 9999}, shop.workload("shop/front", ["w0"]), type="NodePort")
    assert outcome(shop.attached()) == ("healthy", [])
    refused = shop.attached(lambda check: "front" in check.service and [Result(Outcome.REFUSED, Phase.CONNECT)] * 3)
    assert outcome(refused)[0] != "healthy"
    assert "service/shop/web" in {gap.what for gap in analyse(refused).report.untested}


def test_a_services_name_in_another_namespace_is_never_dropped():
    portless = analyse(Shop(DB_HOST="postgres.data.svc.cluster.local").attached()).report
    assert any("postgres.data" in gap.what for gap in portless.untested)
    missing = Shop(DB_URL="postgres://postgres.data.svc:5432/").attached(lambda check: check.url and [NO_SUCH_NAME] * 3)
    assert outcome(missing) == ("inconclusive", ["service-missing"])


@pytest.mark.parametrize(
    ("peer", "cause"), [({"podSelector": {}}, "policy-denied"), ({"namespaceSelector": {}}, "endpoint-unreachable")]
)
def test_a_clients_own_egress_policy_is_named_if_it_admits_no_other_namespace(peer, cause):
    shop = Shop(DB_URL="postgres://postgres.data:5432/")
    rules = [{"to": [peer]}, {"ports": [{"port": 53, "protocol": "UDP"}]}]
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": rules}
    meta = {"name": "out", "namespace": "shop"}
    shop.apply({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": meta, "spec": spec})
    assert outcome(shop.attached()) == ("healthy", [])
    assert outcome(shop.attached(lambda check: check.role is Role.TARGET and [TIMED_OUT] * 3)) == ("broken", [cause])


def test_why_finds_the_log_of_a_call_to_another_namespace_however_it_is_spelt():
    shop = Shop(DB_URL="postgres://postgres.data:5432/")
    shop.keeps_logging = {"web-w0": "dial tcp postgres.data:5432: i/o timeout"}
    question = read_question("deploy/web", "tcp://postgres.data.svc:5432", "shop")
    assert answer_about(*focus_snapshot(shop.read(), question)).verdict == "broken"
