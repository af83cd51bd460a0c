"""`why`, the gate, the printed fix and `map`'s other ways of looking, on the store under kube-router."""

import time
from dataclasses import replace

import pytest

from lab import store
from lab.faults import Site
from lab.scenarios import ELSEWHERE, KUBE_ROUTER
from lab.scenarios.store import CALLS, CART, WORKER
from lab.store_app import PERIOD_SECONDS
from lab.symptoms import log_of, now
from tests.compatibility.conftest import netprobe

pytestmark = pytest.mark.lab
MISSPELT = ELSEWHERE["store-peer-misspelt@kube-router"]


@pytest.fixture(scope="module")
def site(cluster):
    lab = cluster(KUBE_ROUTER)
    store.deploy(lab)
    yield Site(lab, lab.nodes[0])
    store.remove(lab)


def complaints_about(calls, report):
    return [complaint for call in calls for complaint in call.complaints(report)]


def test_why_follows_a_call_to_a_member_of_a_headless_service(site):
    answer = netprobe(site.lab, "why", "deploy/cart", "tcp://redis-0.redis:6379", "-n", "store")
    assert (answer["verdict"], answer["findings"]) == ("healthy", [])


def test_an_expectation_of_a_cronjob_is_judged_from_its_template(site, tmp_path):
    (tmp_path / "netprobe.yaml").write_text("""
        expectations:
          - {name: passed open, namespace: store, from: cronjob/report, mustReach: "svc/checkout:5050"}
          - {name: passed closed, namespace: store, from: cronjob/report, mustNotReach: "svc/cart:7070"}
          - {name: failed closed, namespace: store, from: cronjob/report, mustReach: "svc/cart:7070"}
    """)
    report = netprobe(site.lab, "map", "--out", tmp_path, "--config", tmp_path / "netprobe.yaml")
    assert [checked["result"] for checked in report["gate"]["expectations"]] == ["passed", "passed", "failed"]


@pytest.mark.parametrize("name", ["store-egress-denied", "store-peer-misspelt"])
def test_the_printed_fix_repairs_the_site(name, site, tmp_path):
    lab = site.lab
    with ELSEWHERE[f"{name}@kube-router"].injected(site):
        [finding] = netprobe(lab, "map", "--out", tmp_path)["findings"]
        assert store.fetch_site(lab) != 200
        before = policies_of(lab)
        lab.kubectl("apply -f -", finding["fix"])
        try:
            store.wait_for_site(lab)
            # No request leads through the worker, which logs a round's failures only when the round ends.
            time.sleep(PERIOD_SECONDS)
            since = now()
            report = netprobe(lab, "map", "--out", tmp_path)
            time.sleep(PERIOD_SECONDS)
            assert log_of(lab, "store", "worker", since) == ""
            assert (report["verdict"], report["findings"]) == ("healthy", [])
        finally:
            for namespace, policy in policies_of(lab) - before:
                lab.kubectl(f"-n {namespace} delete networkpolicy {policy}")


def policies_of(lab):
    return {(item["metadata"]["namespace"], item["metadata"]["name"]) for item in lab.get("networkpolicies -A")}


def test_without_sockets_calls_are_predicted_and_a_denial_is_still_found(site, tmp_path):
    report = netprobe(site.lab, "map", "--out", tmp_path, "--no-sockets")
    assert (report["verdict"], report["findings"]) == ("healthy", [])
    # Only a Secret names the database.
    in_settings = [replace(call, basis="predicted") for call in CALLS if call.server != "service/data/postgres"]
    assert complaints_about(in_settings, report) == []
    assert [call for call in report["calls"] if "sockets" in call["seen_in"]] == []
    with MISSPELT.injected(site):
        report = netprobe(site.lab, "map", "--out", tmp_path, "--no-sockets")
    assert replace(MISSPELT, calls=()).complaints(MISSPELT.expects, report) == []


def test_attaching_probes_each_call_from_inside_its_client(site, tmp_path):
    """Without sockets, nothing else could have observed these calls."""
    report = netprobe(site.lab, "map", "--out", tmp_path, "--attach", "--no-sockets")
    assert (report["verdict"], report["findings"]) == ("healthy", [])
    assert complaints_about([call for call in CALLS if call.server != "service/data/postgres"], report) == []
    with MISSPELT.injected(site):
        report = netprobe(site.lab, "map", "--out", tmp_path, "--attach", "--no-sockets")
    assert MISSPELT.complaints(MISSPELT.expects, report) == []
    to_redis = {call["from"]: call["basis"] for call in report["calls"] if call["to"] == "service/store/redis"}
    assert to_redis == {CART: "observed", WORKER: "observed"}
