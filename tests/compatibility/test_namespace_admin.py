"""A developer who is bound to the built-in role `admin` in the store's namespace, and has no other right."""

import gzip
import json
import subprocess
import sys

import pytest

from lab import store
from lab.faults import Site
from lab.scenario import Scenario
from lab.scenarios import ELSEWHERE, KUBE_ROUTER
from lab.scenarios.store import DNS_DROPPED
from tests.compatibility.conftest import netprobe
from tests.managed.test_namespace_admin import RECORDED, RECORDINGS

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def site(cluster):
    lab = cluster(KUBE_ROUTER)
    store.deploy(lab)
    lab.kubectl("-n store create rolebinding developer --clusterrole=admin --user=developer")
    yield Site(lab, lab.nodes[0])
    store.remove(lab)


@pytest.fixture
def kubeconfig(site, tmp_path):
    document = json.loads(site.lab.kubectl("config view --raw --flatten -o json"))
    document["users"][0]["user"]["as"] = "developer"
    document["contexts"][0]["context"]["namespace"] = "store"
    (tmp_path / "kubeconfig").write_text(json.dumps(document))
    return tmp_path / "kubeconfig"


@pytest.fixture
def run_map(site, kubeconfig, tmp_path, request):
    def run(*flags, record_as=""):
        report = netprobe(site.lab, "map", "--kubeconfig", kubeconfig, "--out", tmp_path / "out", *flags)
        if record_as in RECORDED and request.config.getoption("--record"):
            snapshot = json.loads((tmp_path / "out/snapshot.json").read_text()) | {"kubectl": ["kubectl"]}
            content = gzip.compress(json.dumps(snapshot).encode(), mtime=0)
            (RECORDINGS / f"{record_as}.json.gz").write_bytes(content)
        return report

    return run


def causes(report):
    return [finding["cause"] for finding in report["findings"]]


def test_a_healthy_namespace_is_called_so_only_once_it_is_probed(site, run_map):
    def versions():
        return {pod["metadata"]["name"]: pod["metadata"]["resourceVersion"] for pod in site.lab.get("-n store pods")}

    before, report = versions(), run_map(record_as="healthy")
    assert (report["verdict"], causes(report), report["cluster"]["namespaces"]) == ("inconclusive", [], ["store"])
    assert "netprobe map -n store --attach" in report["incomplete"]
    assert [gap["what"] for gap in report["untested"]] == ["kind/cluster-wide"]
    report = run_map("-n", "store", "--attach", record_as="healthy-attached")
    assert (report["verdict"], causes(report)) == ("healthy", [])
    assert versions() == before


def test_why_reaches_into_a_namespace_that_cannot_be_read(site, kubeconfig):
    question = ["why", "--kubeconfig", kubeconfig, "deploy/worker", "svc/data/postgres:5432"]
    assert netprobe(site.lab, *question)["verdict"] == "inconclusive"
    assert netprobe(site.lab, *question, "--attach")["verdict"] == "healthy"
    question[-2] = "deploy/cart"
    assert netprobe(site.lab, *question, "--attach")["verdict"] == "broken"


def test_why_names_a_renamed_service(site, kubeconfig):
    with ELSEWHERE["store-service-renamed@kube-router"].injected(site):
        answer = netprobe(site.lab, "why", "--kubeconfig", kubeconfig, "deploy/checkout", "http://cart:7070/")
    assert (answer["verdict"], causes(answer)) == ("broken", ["service-missing"])


def test_a_namespace_of_someone_else_is_refused_in_one_sentence(site, kubeconfig, tmp_path):
    words = [sys.executable, "-m", "netprobe", "map", "--kubeconfig", kubeconfig, "-n", "data", "--out", tmp_path / "o"]
    done = subprocess.run([*site.lab.enter(), *words], capture_output=True, text=True, timeout=60)
    assert done.returncode == 3
    assert "check the namespace's name" in done.stdout


@pytest.fixture
def pods_have_names(site):
    def serve(corefile):
        patch = json.dumps({"data": {"Corefile": corefile}})
        site.lab.kubectl(f"-n kube-system patch configmap coredns --patch '{patch}'")
        site.lab.kubectl("-n kube-system delete pods -l k8s-app=kube-dns")
        site.lab.wait_until_settled()

    usual = site.lab.get("-n kube-system configmap coredns")[0]["data"]["Corefile"]
    serve(usual.replace("cluster.local", "cluster.local {\n pods insecure\n }"))
    yield
    serve(usual)
    store.wait_for_site(site.lab)


def test_only_a_name_that_is_a_service_is_dialled_in_another_namespace(site, pods_have_names, run_map):
    """The alias stands for an outside host. It leads to the same pod, so a connect would succeed."""
    lab = site.lab
    address = lab.get("-n data pod postgres-0")[0]["status"]["podIP"].replace(".", "-")
    lab.kubectl(f"-n data create service externalname billing --external-name {address}.data.pod.cluster.local")
    settings = "ORDERS_ADDR=postgres.data:5432 BILLING_ADDR=billing.data:5432"
    lab.kubectl(f"-n store set env deployment/worker {settings}")
    try:
        lab.kubectl("-n store rollout status deployment/worker")
        lab.wait_until_settled()
        report = run_map("--attach", record_as="other-namespace-attached")
    finally:
        lab.kubectl("-n store set env deployment/worker ORDERS_ADDR- BILLING_ADDR-")
        lab.kubectl("-n data delete service billing")
        lab.wait_until_settled()
    states = {call["dials"]: call["state"] for call in report["calls"]}
    assert (states["postgres.data:5432"], states["billing.data:5432"]) == ("open", "unknown")
    assert (report["verdict"], causes(report)) == ("healthy", [])


@pytest.mark.parametrize(
    ("name", "from_the_api", "attached"),
    [
        ("store-controller-denied", None, None),
        ("store-port-filtered-for-one-peer", "endpoint-unreachable", "port-filtered"),
        ("store-cluster-ip-misdirected", "", "service-proxy-broken"),
        ("store-egress-denied", "policy-denied", "policy-denied"),
        ("store-port-wrong", "wrong-address", ""),
        ("store-ingress-backend-misspelt", "service-missing", ""),
        ("store-peer-misspelt", "policy-denied", ""),
        ("store-service-renamed", "service-missing", ""),
        ("dns-dropped", "", "dns-server-failing"),
    ],
)
def test_a_fault(name, from_the_api, attached, site, run_map):
    """None stands for a fault that the account can't see, and "" for a way of looking that isn't tried."""
    scenario = ELSEWHERE.get(f"{name}@kube-router") or Scenario(name, "", DNS_DROPPED, [])
    runs = [((), from_the_api, name), (("--attach",), attached, f"{name}-attached")]
    with scenario.injected(site):
        reports = [(run_map(*flags, record_as=record), cause) for flags, cause, record in runs if cause != ""]
    for report, cause in reports:
        assert (report["verdict"], causes(report)) == (("broken", [cause]) if cause else ("inconclusive", []))
