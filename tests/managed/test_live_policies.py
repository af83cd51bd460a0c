"""Policies as a cluster serves them, and not as manifests have them. The clusters are simulated."""

import pytest
import yaml

from netprobe.diagnose.diagnosis import diagnose
from netprobe.redact import redacted
from tests.managed import clusters
from tests.managed.test_clusters import deny, named, report_of
from tests.policy.test_calico import ALLOW, DENY, STORED, V3, everywhere
from tests.policy.world import thing


def global_policy(rule, version):
    return everywhere(rule, version=version, selector="app == 'orders'", types=["Ingress"], order=1)


def under_calico():
    model = clusters.aks()
    model.on_each_node("calico-system/calico-node")
    return model


@pytest.mark.parametrize(("stored", "also_served"), [(STORED, []), (V3, []), (STORED, [V3])])
def test_calicos_fix_is_in_the_group_that_users_write_even_once_redacted(stored, also_served):
    model = under_calico()
    for version in (stored, *also_served):
        model.apply(global_policy(DENY, version))
    snapshot = model.survey(lambda check: "/orders-" in check.pod and check.source.node != check.node)
    for each in (snapshot, redacted(snapshot)):
        [fix] = [finding.fix for finding in diagnose(each).findings if finding.cause == "policy-denied"]
        assert yaml.safe_load(fix)["apiVersion"] == (also_served or [stored])[0]


def test_a_kind_is_read_from_the_group_that_serves_it():
    model = under_calico()
    model.apply(thing("IPPool", "left-over", {}, STORED))
    model.apply(global_policy(DENY, V3))
    assert "globalnetworkpolicy.projectcalico.org/p" in model.survey().inventory.rules.items()


def test_the_policies_of_a_cni_that_is_gone_have_no_say():
    model = clusters.gke()
    deny(model)
    model.apply(global_policy(ALLOW, STORED))
    assert named(report_of(model)) == [("policy-denied", "error")]
