"""Simulated: what a survey makes of policies, by whether they are enforced and whether anything depends on them."""

from dataclasses import replace

import pytest
import yaml

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model import refs
from netprobe.model.diagnostic import Diagnostic, Reason
from netprobe.model.inventory import (
    Dependency,
    Endpoint,
    Service,
    ServicePort,
    Source,
    SourceKind,
    Trouble,
    TroubleKind,
)
from netprobe.model.mesh import Mesh, Proxy
from netprobe.model.snapshot import Network, Role
from netprobe.parsing.fields import Fields
from netprobe.policy.reading import read_item
from netprobe.survey.recheck import changed_between
from tests.diagnosis import simulation as sim
from tests.diagnosis.simulation import cluster, either, findings, survey
from tests.policy.world import app, thing

DENY = thing("NetworkPolicy", "app/deny", {"podSelector": {}})
NO_EGRESS = thing("NetworkPolicy", "app/out", {"podSelector": app("s0"), "policyTypes": ["Egress"]})
NOT_EVALUATED = thing("ClusterNetworkPolicy", "all", {}, "crd.antrea.io/v1beta1")
CALLS = Dependency("workload/app/s0", "service/app/s1", Source(SourceKind.ARGUMENTS), 80)
DENIED = ("policy-denied", "networkpolicy/app/deny", "workload/app/s0")


def ruled(*documents, calls=(), inventory=None):
    inventory = inventory or cluster()
    rules = inventory.rules.applying(read_item(Fields(document)) for document in documents)
    return replace(inventory, rules=rules, dependencies=tuple(calls))


def with_pods(inventory, workload, **changes):
    pods = (replace(pod, **changes) if pod.workload == f"workload/app/{workload}" else pod for pod in inventory.pods)
    return replace(inventory, pods=tuple(pods))


def enforced(check):
    return check.pod and not (check.source.network is Network.HOST and check.source.node == check.node)


def test_a_default_deny_namespace_is_untested_and_hides_no_other_fault():
    report = diagnose(survey(ruled(DENY), enforced))
    assert (report.verdict, report.findings) == ("healthy", ())
    hidden = {gap.what for gap in report.untested if "networkpolicy/app/deny" in gap.why}
    assert hidden == {f"service/app/s{i}" for i in range(4)}
    dead = either(enforced, lambda check: check.pod == "pod/app/s1-0")
    assert findings(survey(ruled(DENY), dead)) == {("endpoint-unreachable", "pod/app/s1-0")}
    assert findings(survey(ruled(DENY), either(enforced, sim.tunnel_cut("m2")))) == {("overlay-broken", "node/m2")}


def test_a_policy_that_shuts_the_agents_in_is_inconclusive():
    shut = ruled(thing("NetworkPolicy", "netprobe/deny", {"policyTypes": ["Ingress", "Egress"]}))
    report = diagnose(survey(shut, lambda check: check.source.network is Network.POD or check.role is Role.POD_AGENT))
    assert (report.verdict, report.findings) == ("inconclusive", ())
    assert "networkpolicy/netprobe/deny" in report.incomplete


@pytest.mark.parametrize(("ports", "is_fault"), [([], True), ([{"port": 8001}], True), ([{"port": 80}], False)])
def test_a_port_that_a_policy_opens_is_not_excused_and_it_is_the_endpoints_that_counts(ports, is_fault):
    allow = thing("NetworkPolicy", "app/allow", {"podSelector": app("s1"), "ingress": [{"ports": ports}]})
    drops = enforced if not is_fault else lambda check: check.pod == "pod/app/s1-0" and enforced(check)
    found = findings(survey(ruled(allow), lambda check: check.service == "service/app/s1" and drops(check)))
    assert bool(found) == is_fault


def test_a_denied_dependency_is_one_finding_that_explains_the_crash_and_its_fix_ends_it():
    crashing = with_pods(cluster(), "s0", trouble=Trouble(TroubleKind.CRASHING, Diagnostic()))
    inventory = ruled(DENY, calls=[CALLS], inventory=crashing)
    assert findings(survey(inventory, enforced)) == {DENIED}
    finding = diagnose(survey(inventory, enforced)).findings[0]
    assert (finding.severity, finding.basis) == ("error", "predicted")
    fixed = ruled(DENY, *yaml.safe_load_all(finding.fix), calls=[CALLS])
    assert findings(survey(fixed, enforced)) == set()


def test_a_client_that_never_ran_is_a_fault_of_its_own():
    stuck = with_pods(cluster(), "s0", trouble=Trouble(TroubleKind.CANT_START, Diagnostic(Reason.IMAGE_PULL)))
    found = findings(survey(ruled(DENY, calls=[CALLS], inventory=stuck), enforced))
    assert found == {DENIED, ("backend-not-running", "workload/app/s0")}


def test_a_prediction_stands_unless_such_policies_are_seen_not_to_be_enforced():
    assert findings(survey(ruled(NO_EGRESS, calls=[CALLS]))) == {
        ("policy-denied", "networkpolicy/app/out", CALLS.client)
    }
    assert findings(survey(ruled(DENY, NO_EGRESS, calls=[CALLS]))) == {
        ("policy-not-enforced", "networkpolicy/app/deny")
    }


def test_a_node_that_enforces_nothing_is_named_and_cancels_no_denial():
    report = diagnose(survey(ruled(DENY, calls=[CALLS]), lambda check: enforced(check) and check.node != "m3"))
    assert [one.cause for one in report.findings] == ["policy-denied", "policy-not-enforced"]
    assert "not enforced on m3" in report.findings[1].summary


def test_a_policy_that_comes_during_the_survey_is_not_called_unenforced():
    snapshot = replace(survey(cluster()), inventory=ruled(DENY), changed=changed_between(cluster(), ruled(DENY)))
    assert findings(snapshot) == set()


def test_under_a_kind_that_is_not_evaluated_a_time_out_needs_other_evidence():
    report = diagnose(survey(ruled(NOT_EVALUATED, calls=[CALLS]), enforced))
    assert report.verdict == "inconclusive"
    assert any("clusternetworkpolicy.crd.antrea.io" in gap.why for gap in report.untested)
    assert findings(survey(ruled(NOT_EVALUATED), sim.tunnel_cut("m2"))) == {("overlay-broken", "node/m2")}


def with_dns():
    inventory = cluster()
    port = ServicePort(53, "UDP", endpoints=(Endpoint("172.30.0.1", 53, "m0", "pod/kube-system/dns"),))
    pod = replace(inventory.pods[0], namespace="kube-system", name="dns", workload="workload/kube-system/dns")
    pod = replace(pod, addresses=("172.30.0.1",))
    dns = Service("kube-system", "kube-dns", ("100.64.0.10",), ports=(port,), is_dns=True)
    return replace(inventory, pods=(*inventory.pods, pod), services=(*inventory.services, dns))


def test_dns_that_a_policy_may_hide_is_not_called_healthy():
    assert diagnose(survey(ruled(NOT_EVALUATED, inventory=with_dns()), enforced)).verdict == "inconclusive"


@pytest.mark.parametrize("by_name", [True, False])
def test_an_egress_policy_that_forgets_dns(by_name):
    forgetful = NO_EGRESS | {"spec": NO_EGRESS["spec"] | {"egress": [{"to": [{"podSelector": app("s1")}]}]}}
    report = diagnose(survey(ruled(forgetful, calls=[replace(CALLS, by_name=by_name)], inventory=with_dns())))
    assert [one.explains for one in report.findings] == [("service/kube-system/kube-dns",)] * by_name


@pytest.mark.parametrize(
    ("seen_in", "is_fault"), [(Source(SourceKind.ENVIRONMENT), False), (Source(SourceKind.LOG), True)]
)
def test_an_outside_host_counts_only_once_it_is_seen_to_be_called(seen_in, is_fault):
    call = Dependency(CALLS.client, "url/example.com:443", seen_in, 443)
    assert bool(findings(survey(ruled(NO_EGRESS, calls=[call])))) == is_fault


@pytest.mark.parametrize(
    ("rule", "is_fault"),
    [({"from": [{"podSelector": {}}]}, True), ({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}, False)],
)
def test_a_webhook_is_denied_only_if_every_address_of_the_api_server_would_be(rule, is_fault):
    hook = Dependency(refs.API_SERVICE, CALLS.server, Source(SourceKind.WEBHOOK, "a.b"), 80)
    policy = thing("NetworkPolicy", "app/deny", {"ingress": [rule]})
    assert bool(findings(survey(ruled(policy, calls=[hook]), enforced))) == is_fault


def test_a_meshed_pod_that_cant_be_connected_to_is_no_doing_of_the_mesh():
    meshed = with_pods(cluster(), "s1", proxy=Proxy(Mesh.LINKERD, "s1", default_policy="deny"))
    assert findings(survey(meshed, lambda check: check.pod == "pod/app/s1-0")) == {
        ("endpoint-unreachable", "pod/app/s1-0")
    }


@pytest.mark.parametrize(("ports", "is_proof"), [({"web": 8001}, True), ({}, False)])
def test_getting_past_linkerd_is_no_proof_on_a_port_whose_policy_it_had_yet_to_ask_for(ports, is_proof):
    inventory = with_pods(cluster(), "s1", proxy=Proxy(Mesh.LINKERD, "s1", default_policy="deny"), ports=ports)
    services = (replace(one, ports=(replace(one.ports[0], http_path="/"),)) for one in inventory.services)
    causes = {cause for cause, *_ in findings(survey(replace(inventory, services=tuple(services))))}
    assert causes == ({"policy-not-enforced"} if is_proof else set())
