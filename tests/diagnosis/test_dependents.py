"""Webhooks, proxy variables and resolvers, on recordings with one thing changed."""

from dataclasses import replace

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.inventory import Source, SourceKind
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Network, Role
from tests.diagnosis.test_conditions import recording


def told(snapshot, **inventory):
    report = diagnose(replace(snapshot, inventory=replace(snapshot.inventory, **inventory)))
    return [(one.cause, one.severity, *one.alternatives) for one in report.findings]


def test_a_webhook_that_keeps_the_agents_from_starting_is_still_named():
    snapshot = replace(recording("webhook-filtered"), agents=(), observations=())
    assert told(snapshot) == [("webhook-unreachable", "error", "endpoint-unreachable")]


@pytest.mark.parametrize(
    ("seen_in", "trouble", "found"),
    [
        (None, {"logs_network_error": True}, [("proxy-env", "error")]),
        (None, {"logs_network_error": False}, [("backend-not-running", "warning", "proxy-env")]),
        (None, None, []),
        (Source(SourceKind.ARGUMENTS), {"logs_network_error": False}, [("proxy-env", "error")]),
        (Source(SourceKind.ARGUMENTS), None, [("proxy-env", "warning")]),
    ],
)
def test_a_proxy_variable_is_blamed_as_far_as_the_evidence_goes(seen_in, trouble, found):
    snapshot = recording("proxy-captures-api")
    inventory = snapshot.inventory
    pods = [replace(one, trouble=one.trouble and trouble and replace(one.trouble, **trouble)) for one in inventory.pods]
    proxied_calls = (replace(inventory.proxied_calls[0], seen_in=seen_in),)
    assert told(snapshot, pods=tuple(pods), proxied_calls=proxied_calls, dependencies=()) == found


def test_a_node_whose_resolver_knows_the_cluster_clears_the_dns_policy():
    snapshot = recording("dns-policy-wrong")

    def answered(one):
        if (one.check.role, one.check.source.network) != (Role.LOOKUP, Network.HOST):
            return one
        return replace(one, first=(replace(one.first[0], outcome=Outcome.OK, answers=(one.check.expects,)),))

    found = told(replace(snapshot, observations=tuple(map(answered, snapshot.observations))))
    assert found == [("backend-not-running", "warning")]


@pytest.mark.parametrize(
    ("selector", "named"), [({"pool": "batch"}, True), ({"pool": "batch", "disk": "ssd"}, False), ({}, False)]
)
def test_the_namespaces_annotation_is_named_only_if_it_is_what_rules_nodes_out(selector, named):
    snapshot = recording("namespace-confines-pods")
    pods = [
        replace(one, trouble=one.trouble and replace(one.trouble, node_selector=selector))
        for one in snapshot.inventory.pods
    ]
    [finding] = diagnose(replace(snapshot, inventory=replace(snapshot.inventory, pods=tuple(pods)))).findings
    assert ("annotation" in finding.summary) == named


def test_several_webhooks_behind_one_firewall_are_one_finding():
    snapshot = recording("webhook-filtered")
    calls = (*snapshot.api_calls, replace(snapshot.api_calls[0], service="service/shop/web", port=80))
    [finding] = diagnose(replace(snapshot, api_calls=calls)).findings
    assert finding.where == ("service/extra/extra", "service/shop/web")
