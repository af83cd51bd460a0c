"""A policy that netprobe can't evaluate may weaken a finding. It never erases one, nor does it raise an alarm."""

from dataclasses import replace

import pytest

from lab.scenarios import ELSEWHERE, SCENARIOS
from netprobe.analysis import analyse
from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.network_policy import Layer, Unevaluated
from netprobe.model.report import Severity
from netprobe.model.snapshot import Role
from netprobe.parsing.fields import Fields
from netprobe.policy.reading import read_item
from netprobe.report.documents import load_snapshot
from netprobe.survey.recheck import changed_between
from tests import recorded
from tests.diagnosis import simulation as sim
from tests.diagnosis.test_policies import CALLS, NOT_EVALUATED, enforced, ruled
from tests.policy.world import app, thing

ALLOWING = {"selector": "all()", "ingress": [{"action": "Allow"}], "egress": [{"action": "Allow"}]}
ALLOW_ALL = thing("GlobalNetworkPolicy", "all", ALLOWING, "projectcalico.org/v3")
UNKNOWN = [
    [read_item(Fields(NOT_EVALUATED))],
    [Unevaluated(f"kind/{layer.lower()}", "netprobe may not list that kind", layer) for layer in Layer],
]


def errors_of(report):
    return {finding.id for finding in report.findings if finding.severity == "error"}


@pytest.mark.parametrize("name", SCENARIOS | ELSEWHERE)
def test_adding_one_to_a_recording_erases_no_error_and_adds_none(name):
    snapshot = load_snapshot(recorded.snapshot_of(name))
    before = analyse(snapshot).report
    for added in UNKNOWN:
        inventory = replace(snapshot.inventory, rules=snapshot.inventory.rules.applying(added))
        after = analyse(replace(snapshot, inventory=inventory)).report
        assert errors_of(after) <= errors_of(before) <= {finding.id for finding in after.findings}
        assert before.verdict == "healthy" or after.verdict != "healthy"
        if before.verdict == "healthy" and any(finding.severity == "warning" for finding in before.findings):
            assert analyse(replace(snapshot, inventory=inventory), Severity.WARNING).report.verdict != "healthy"
    if not snapshot.inventory.rules.may_deny:
        inventory = replace(snapshot.inventory, rules=snapshot.inventory.rules.applying([read_item(Fields(ALLOW_ALL))]))
        after = analyse(replace(snapshot, inventory=inventory)).report
        assert (after.verdict, errors_of(after)) == (before.verdict, errors_of(before)), "an allow-all policy counted"


def test_a_weakened_finding_names_the_policy_as_the_other_explanation():
    report = diagnose(
        sim.survey(ruled(NOT_EVALUATED, calls=[CALLS]), lambda check: enforced(check) and "s1-0" in check.pod)
    )
    [finding] = report.findings
    assert (report.verdict, finding.cause, finding.severity) == ("inconclusive", "endpoint-unreachable", "warning")
    assert "policy-denied" in finding.alternatives
    assert "clusternetworkpolicy.crd.antrea.io/all" in finding.summary


def test_no_policy_explains_a_dead_cluster_ip_whose_endpoints_answer():
    snapshot = sim.survey(ruled(NOT_EVALUATED), lambda check: check.role is Role.CLUSTER_IP)
    [finding] = diagnose(snapshot).findings
    assert (finding.cause, finding.severity) == ("service-proxy-broken", "error")


def admin_policy(action, subject):
    ingress = [{"action": action, "from": [{"namespaces": {}}]}]
    spec = {"priority": 1, "subject": {"pods": {"namespaceSelector": {}, "podSelector": subject}}, "ingress": ingress}
    return thing("AdminNetworkPolicy", "rule", spec, "policy.networking.k8s.io/v1alpha1")


S0 = ("pod/app/s0-0", "pod/app/s0-1", "service/app/s0")


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ([], [ALLOW_ALL], ()),
        ([], [admin_policy("Allow", {})], ()),
        ([admin_policy("Deny", app("other"))], [admin_policy("Deny", app("another"))], ()),
        ([admin_policy("Deny", app("s0"))], [], S0),
        ([], [admin_policy("Deny", app("s0"))], S0),
        ([], [thing("NetworkPolicy", "app/deny", {"podSelector": app("s0")})], S0),
    ],
)
def test_an_edited_policy_sets_aside_only_the_pods_that_it_treats_otherwise(before, after, changed):
    assert changed_between(ruled(*before), ruled(*after)) == changed


def test_a_denial_that_may_be_intended_is_no_error():
    assert errors_of(diagnose(sim.survey(ruled(NOT_EVALUATED, calls=[CALLS]), enforced))) == set()
