"""Calico's policies. test_observed.py holds the evaluator against what the real Felix did with random ones."""

import json

import pytest
import yaml

from netprobe.errors import NetprobeError
from tests.policy.world import World, app, namespace, pod, thing

V3, STORED = "projectcalico.org/v3", "crd.projectcalico.org/v1"
CLIENTS = {"web", "job", "scraper", "203.0.113.9"}
PODS = (
    pod("web", {"labels": {"tier": "front-end"}}),
    pod("job"),
    pod("db"),
    pod("ops/scraper", {"labels": {"tier": "back-end"}}),
    namespace("ops", team="sre"),
    namespace("shop"),
    *(
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": name, "namespace": "shop", "labels": labels},
        }
        for name, labels in {"web": {}, "job": {"a": "b"}}.items()
    ),
)
ALLOW, DENY, PASS = ({"action": action} for action in ("Allow", "Deny", "Pass"))


def policy(*ingress, name="p", kind="NetworkPolicy", version=V3, **spec):
    return thing(kind, name, {"selector": "app == 'db'", "ingress": list(ingress), **spec}, version)


def everywhere(*ingress, **spec):
    return policy(*ingress, kind="GlobalNetworkPolicy", **spec)


def tier(name, order, **spec):
    return thing("Tier", name, {"order": order, **spec}, V3)


def allow(**source):
    return ALLOW | {"source": source}


def let_in(*things, **details):
    world = World(*PODS, *things)
    answers = {client: world.answer(client, **details) for client in CLIENTS}
    assert "unknown" not in answers.values()
    return {client for client, answer in answers.items() if answer == "allow"}


@pytest.mark.parametrize(
    ("selector", "chosen"),
    [
        ("all()", {"web", "job", "scraper"}),
        ('app == "web"', {"web"}),
        ("tier != 'front-end'", {"job", "scraper"}),
        ("has(tier) && !(app == 'web')", {"scraper"}),
        ("app == 'job' || app == 'web' && has(none)", {"job"}),
        ("app in {'web', 'job'}", {"web", "job"}),
        ("tier not in {'front-end'}", {"job", "scraper"}),
        ("tier contains 'nt-e'", {"web"}),
        ("tier starts with 'back'", {"scraper"}),
        ("tier ends with '-end'", {"web", "scraper"}),
        ("!!has(tier)", {"web", "scraper"}),
        ("projectcalico.org/namespace == 'ops'", {"scraper"}),
        ("projectcalico.org/serviceaccount == 'job'", {"job"}),
    ],
)
def test_the_selector_language(selector, chosen):
    assert let_in(everywhere(allow(selector=selector))) == chosen


@pytest.mark.parametrize("version", [V3, STORED])
@pytest.mark.parametrize(
    ("source", "chosen"),
    [
        ({}, CLIENTS),
        ({"selector": "has(tier)"}, {"web"}),
        ({"selector": "has(tier)", "namespaceSelector": "all()"}, {"web", "scraper"}),
        ({"namespaceSelector": "team == 'sre'"}, {"scraper"}),
        ({"notSelector": "app == 'web'"}, {"job"}),
        ({"serviceAccounts": {"names": ["web"]}}, {"web"}),
        ({"serviceAccounts": {"selector": "a == 'b'"}}, {"job"}),
        ({"nets": ["203.0.113.0/24"]}, {"203.0.113.9"}),
        ({"notNets": ["10.0.0.0/8"]}, {"203.0.113.9"}),
    ],
)
def test_a_namespaced_policys_sources(version, source, chosen):
    assert let_in(policy(allow(**source), version=version, types=["Ingress"])) == chosen


def test_a_global_network_set_is_reached_only_by_asking_for_it():
    partners = thing("GlobalNetworkSet", "partners", {"nets": ["203.0.113.0/24"]}, V3, labels={"role": "partner"})
    selector = "role == 'partner'"
    assert let_in(partners, policy(allow(selector=selector))) == set()
    assert let_in(partners, policy(allow(selector=selector, namespaceSelector="global()"))) == {"203.0.113.9"}
    assert let_in(partners, everywhere(allow(selector=selector))) == {"203.0.113.9"}


NATIVE = thing("NetworkPolicy", "native", {"podSelector": {}, "ingress": [{"from": [{"podSelector": app("web")}]}]})
IN_SECURITY = {"name": "security.p", "tier": "security"}


@pytest.mark.parametrize(
    ("things", "chosen"),
    [
        ([policy(DENY, order=1), policy(ALLOW, name="q", order=2)], set()),
        ([policy(DENY, order=2), policy(ALLOW, name="q", order=1)], CLIENTS),
        ([policy(DENY), policy(ALLOW, name="q", order=1e6)], CLIENTS),
        ([policy({"action": "Log"}, allow(selector="app == 'job'"))], {"job"}),
        ([NATIVE, policy(DENY, order=999)], set()),
        ([NATIVE, policy(DENY, order=1001)], {"web"}),
        ([NATIVE, tier("security", 10), policy(**IN_SECURITY)], set()),
        ([NATIVE, tier("security", 10, defaultAction="Pass"), policy(**IN_SECURITY)], {"web"}),
        ([NATIVE, tier("security", 10), policy(PASS, ALLOW, **IN_SECURITY)], {"web"}),
        ([NATIVE, tier("security", 10), policy(ALLOW, **IN_SECURITY)], CLIENTS),
        ([NATIVE, tier("security", 10), policy(DENY, selector="has(none)", **IN_SECURITY)], {"web"}),
        ([policy(PASS)], CLIENTS),
        ([everywhere(DENY, preDNAT=True, applyOnForward=True)], CLIENTS),
    ],
)
def test_tiers_and_order(things, chosen):
    assert let_in(*things) == chosen


@pytest.mark.parametrize(
    ("destination", "open_ports"),
    [({"ports": [80, "8000:8080"]}, {80, 8080}), ({"ports": ["api"]}, {8080}), ({"notPorts": [80]}, {8080, 9090})],
)
def test_ports(destination, open_ports):
    world = World(*PODS, policy(ALLOW | {"protocol": "TCP", "destination": destination}))
    assert {port for port in (80, 8080, 9090) if world.answer(port=port) == "allow"} == open_ports
    assert world.answer(protocol="UDP") == "deny"


@pytest.mark.parametrize(
    "unsure",
    [
        policy(ALLOW, name="absent.p", tier="absent"),
        policy(ALLOW | {"protocol": "TCP", "source": {"ports": ["40000:50000"]}}),
    ],
)
def test_what_can_not_be_told_is_unknown(unsure):
    assert World(*PODS, unsure).answer() == "unknown"


def test_the_fix_for_a_rule_that_denies_comes_just_before_it_and_opens_nothing_else():
    world = World(*PODS, tier("security", 10), everywhere(DENY, order=50, **IN_SECURITY))
    [fix] = yaml.safe_load_all(world.fix())
    assert (fix["spec"]["tier"], fix["spec"]["order"] < 50) == ("security", True)
    fixed = world.fixed()
    assert {client for client in CLIENTS if not fixed.ruling(client).denies} == {"web"}
    assert fixed.ruling(port=9090).denies


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (policy(selector="app = 'db'"), "spec.selector is no selector of Calico's"),
        (policy(selector="app == db"), "in quotes"),
        (policy(selector="(" * 99 + "all()" + ")" * 99), "levels of brackets"),
        (policy({"action": "allow"}), "Allow"),
        (policy(ALLOW | {"destination": {"ports": ["80-90"]}}), "8080:8090"),
        (policy(ALLOW | {"from": {}}), "from"),
        (policy(types=["ingress"]), "Ingress and Egress"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(wrong, said):
    with pytest.raises(NetprobeError, match=said):
        World(*PODS, more=json.dumps(wrong))
