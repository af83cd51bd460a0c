"""NetworkPolicy, the admin kinds, and the kinds that aren't evaluated. Every denial also tests its fix."""

from dataclasses import replace

import pytest

from netprobe.model.flow import FlowEnd
from tests.policy.world import AMBIENT, LINKERD, World, app, namespace, pod, thing

PODS = (pod("web"), pod("db"), pod("ops/scraper"), namespace("shop"), namespace("ops", team="ops"))
DENY = thing("NetworkPolicy", "deny", {"podSelector": {}})
OPS = {"matchLabels": {"team": "ops"}}


def ingress(*rules):
    return thing("NetworkPolicy", "to-db", {"podSelector": app("db"), "ingress": list(rules)})


def admin(name, priority, *actions, direction="ingress", peer=None):
    side = "from" if direction == "ingress" else "to"
    rules = [{"action": action, side: [peer or {"namespaces": {}}]} for action in actions]
    spec = {"subject": {"namespaces": {}}, direction: rules}
    if priority is None:
        return thing("BaselineAdminNetworkPolicy", name, spec)
    return thing("AdminNetworkPolicy", name, spec | {"priority": priority})


@pytest.mark.parametrize(
    ("peers", "let_in"),
    [
        ([], {"web", "scraper", "192.0.2.1"}),
        ([{"podSelector": {}}], {"web"}),
        ([{"namespaceSelector": {}}], {"web", "scraper"}),
        ([{"namespaceSelector": OPS, "podSelector": app("web")}], set()),
        ([{"namespaceSelector": OPS}, {"podSelector": app("web")}], {"web", "scraper"}),
        ([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ops"}}}], {"scraper"}),
        (
            [{"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["ops"]}]}}],
            {"web"},
        ),
        ([{"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "Exists"}]}}], {"scraper"}),
        ([{"ipBlock": {"cidr": "192.0.2.0/24"}}], {"192.0.2.1"}),
        ([{"ipBlock": {"cidr": "192.0.2.0/24", "except": ["192.0.2.0/30"]}}], set()),
    ],
)
def test_peers(peers, let_in):
    world = World(*PODS, ingress({"from": peers}))
    answers = {client: world.answer(client) for client in ("web", "scraper", "192.0.2.1")}
    assert answers == {client: "allow" if client in let_in else "deny" for client in answers}


@pytest.mark.parametrize(
    ("ports", "open_ones"),
    [
        ([{"port": 8080}], {"8080/TCP"}),
        ([{"port": "api"}], {"8080/TCP"}),
        ([{"port": "stats"}], set()),
        ([{"port": "stats", "protocol": "UDP"}], {"9125/UDP"}),
        ([{"port": 8081, "endPort": 9125}], {"9125/TCP"}),
        ([{"protocol": "UDP"}], {"8080/UDP", "9125/UDP"}),
    ],
)
def test_ports(ports, open_ones):
    world = World(*PODS, ingress({"ports": ports}))
    tried = [(port, protocol) for port in (8080, 9125) for protocol in ("TCP", "UDP")]
    assert {f"{n}/{kind}" for n, kind in tried if world.answer(port=n, protocol=kind) == "allow"} == open_ones


@pytest.mark.parametrize(
    ("spec", "out", "back"),
    [
        ({}, "allow", "deny"),
        ({"egress": []}, "allow", "deny"),
        ({"egress": [{"ports": [{"port": 53}]}]}, "deny", "deny"),
        ({"policyTypes": ["Egress"]}, "deny", "allow"),
        ({"policyTypes": ["Ingress"], "egress": [{"ports": [{"port": 53}]}], "ingress": [{}]}, "allow", "allow"),
    ],
)
def test_defaulting(spec, out, back):
    world = World(*PODS, thing("NetworkPolicy", "p", {"podSelector": app("web"), **spec}))
    assert (world.answer("web", "db"), world.answer("db", "web")) == (out, back)


def test_the_ruling_names_the_object_and_the_rule():
    world = World(*PODS, DENY, ingress({"ports": [{"port": 1}]}, {"from": [{"podSelector": app("web")}]}))
    assert world.ruling().why == "ingress rule 2 of networkpolicy/shop/to-db allows it"
    assert world.ruling("scraper").by == ("networkpolicy/shop/to-db", "networkpolicy/shop/deny")


@pytest.mark.parametrize(
    ("policies", "answer", "by"),
    [
        ([admin("a", 5, "Allow"), DENY], "allow", "adminnetworkpolicy/a"),
        ([admin("a", 5, "Deny", "Allow"), ingress({})], "deny", "adminnetworkpolicy/a"),
        ([admin("a", 5, "Allow"), admin("z", 4, "Deny")], "deny", "adminnetworkpolicy/z"),
        ([admin("a", 5, "Pass"), admin("b", 6, "Allow"), DENY], "deny", "networkpolicy/shop/deny"),
        ([admin("a", 5, "Pass"), admin("default", None, "Deny")], "deny", "baselineadminnetworkpolicy/default"),
        ([admin("default", None, "Deny"), ingress({})], "allow", "networkpolicy/shop/to-db"),
        ([admin("a", 5, "Allow"), admin("b", 5, "Deny")], "unknown", "adminnetworkpolicy/b"),
        (
            [admin("a", 5, "Deny", direction="egress", peer={"networks": ["10.0.0.0/8"]})],
            "deny",
            "adminnetworkpolicy/a",
        ),
        ([admin("a", 5, "Deny", peer={"serviceAccounts": {}})], "unknown", "adminnetworkpolicy/a"),
    ],
)
def test_admin_policies(policies, answer, by):
    world = World(*PODS, *policies)
    assert (world.answer(), world.ruling().by[0]) == (answer, by)


def test_nothing_comes_before_priority_zero_so_no_fix_is_made_up():
    assert World(*PODS, admin("a", 0, "Deny")).fix() == ""


def test_what_cnis_differ_on_is_unknown():
    assert World(*PODS, ingress({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]})).answer() == "unknown"
    on_host = (pod("web", hostNetwork=True), pod("db"))
    assert World(*on_host, ingress({"from": [{"podSelector": app("web")}]})).answer() == "unknown"
    assert World(*on_host, DENY).answer() == "deny"
    assert World(*on_host, DENY).fixed().answer() == "allow"


def test_a_namespace_that_is_not_given_has_unknown_labels():
    world = World(pod("db"), pod("ops/scraper"), ingress({"from": [{"namespaceSelector": OPS}]}))
    assert world.answer("scraper") == "unknown"


def test_a_node_reaches_its_own_pods_alone():
    world = World(*PODS, DENY)
    calls = (replace(world.call(), client=FlowEnd(node=node)) for node in (world.parties["db"].node, "other"))
    assert [world.judge.judge(call).ruling.answer for call in calls] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("kind", "name", "in_doubt"),
    [
        ("NetworkPolicy", "shop/theirs", {"db", "web"}),
        ("NetworkPolicy", "elsewhere/theirs", set()),
        ("ClusterNetworkPolicy", "theirs", {"db", "web"}),
    ],
)
def test_a_kind_that_is_not_evaluated_is_named_wherever_it_may_apply(kind, name, in_doubt):
    world = World(*PODS, DENY, thing(kind, name, {}, "crd.antrea.io/v1beta1"))
    rulings = {server: world.ruling("scraper", server) for server in ("db", "web")}
    assert {name for name, one in rulings.items() if one.answer == "unknown" and "theirs" in one.by[0]} == in_doubt


@pytest.mark.parametrize(("port", "answer"), [(8080, "deny"), (15008, "allow")])
def test_ambient_traffic_arrives_on_the_tunnels_port(port, answer):
    assert World(pod("web", AMBIENT), pod("db", AMBIENT), ingress({"ports": [{"port": port}]})).answer() == answer


def test_linkerd_carries_an_opaque_port_on_its_own():
    world = World(pod("web", LINKERD), pod("db", LINKERD), ingress({"ports": [{"port": 5432}, {"port": 8080}]}))
    assert (world.answer(port=5432), "4143" in world.ruling(port=5432).why) == ("deny", True)
    assert world.answer() == "unknown"


def test_a_fix_opens_one_path_and_shuts_no_other():
    tracked = thing("NetworkPolicy", "deny", {"podSelector": {"matchLabels": {"version": "2"}}})
    old = pod("db") | {"metadata": {"name": "old-db", "namespace": "shop", "labels": {"app": "db", "version": "1"}}}
    fixed = World(pod("web"), pod("db", {"labels": {"version": "2"}}), old, pod("ops/scraper"), tracked).fixed()
    others = [fixed.answer(port=8081), fixed.answer("scraper"), fixed.answer("scraper", "old-db")]
    assert (fixed.answer(), others) == ("allow", ["deny", "deny", "allow"])
