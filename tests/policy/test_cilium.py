"""Cilium's policies, as its documentation gives them. No real Cilium has run."""

import pytest

from netprobe.errors import NetprobeError
from netprobe.model.flow import Flow, FlowEnd
from netprobe.policy.fixes import write_fix
from tests.policy.world import World, app, namespace, pod, thing

OUTSIDE = "203.0.113.9"
OTHERS = {"web", "job", "scraper", OUTSIDE}
PODS = (pod("web"), pod("job"), pod("db"), pod("ops/scraper"), namespace("shop"), namespace("ops", team="sre"))
IN_OPS = {"matchLabels": {"k8s:io.kubernetes.pod.namespace": "ops"}}


def policy(name="p", kind="CiliumNetworkPolicy", **spec):
    return thing(kind, name, {"endpointSelector": app("db"), **spec}, "cilium.io/v2")


def on_port(port, **more):
    return {"toPorts": [{"ports": [{"port": str(port), "protocol": "TCP"}], **more}]}


def allowed(answers):
    assert "unknown" not in answers.values()
    return {name for name, answer in answers.items() if answer == "allow"}


def let_in(*things):
    world = World(*PODS, *things)
    return allowed({client: world.answer(client) for client in OTHERS})


def let_out(*things):
    world = World(*PODS, *things)
    return allowed({server: world.answer("db", server) for server in OTHERS})


@pytest.mark.parametrize(
    ("rule", "chosen"),
    [
        ({}, set()),
        ({"fromEndpoints": [{}]}, {"web", "job"}),
        ({"fromEndpoints": [{"matchLabels": {"k8s:app": "web"}}]}, {"web"}),
        ({"fromEndpoints": [app("scraper")]}, set()),
        ({"fromEndpoints": [IN_OPS]}, {"scraper"}),
        ({"fromEndpoints": [{"matchLabels": {"io.cilium.k8s.namespace.labels.team": "sre"}}]}, {"scraper"}),
        ({"fromEndpoints": [{"matchLabels": {"io.cilium.k8s.policy.serviceaccount": "job"}}]}, {"job"}),
        ({"fromEntities": ["cluster"]}, OTHERS - {OUTSIDE}),
        ({"fromEntities": ["world"]}, {OUTSIDE}),
        ({"fromEntities": ["all"]}, OTHERS),
        ({"fromEntities": ["host", "remote-node"]}, set()),
        ({"fromCIDR": ["0.0.0.0/0"]}, {OUTSIDE}),
        ({"fromCIDRSet": [{"cidr": "203.0.0.0/16", "except": ["203.0.113.0/24"]}]}, set()),
        (on_port(8080), OTHERS),
        (on_port("api"), OTHERS),
        ({"fromEndpoints": [{}], **on_port(80)}, set()),
    ],
)
def test_whom_a_rule_lets_in(rule, chosen):
    assert let_in(policy(ingress=[rule])) == chosen


def test_a_cluster_wide_policy_reaches_every_namespace():
    assert let_in(policy(kind="CiliumClusterwideNetworkPolicy", ingress=[{"fromEndpoints": [{}]}])) == OTHERS - {
        OUTSIDE
    }


def test_it_adds_to_a_network_policy():
    native = thing("NetworkPolicy", "n", {"podSelector": {}, "ingress": [{"from": [{"podSelector": app("job")}]}]})
    assert let_in(native, policy(ingress=[{"fromEndpoints": [app("web")]}])) == {"web", "job"}


def test_a_deny_rule_wins_and_no_fix_pretends_otherwise():
    world = World(
        *PODS, policy(ingress=[{"fromEntities": ["all"]}]), policy("q", ingressDeny=[{"fromEndpoints": [{}]}])
    )
    assert allowed({client: world.ruling(client).answer for client in OTHERS}) == {"scraper", OUTSIDE}
    assert (world.ruling().by, world.fix()) == (("ciliumnetworkpolicy.cilium.io/shop/q",), "")


@pytest.mark.parametrize(("switch", "chosen"), [({}, set()), ({"ingress": False}, OTHERS - {"web"})])
def test_a_deny_rule_alone_shuts_out_the_rest_unless_that_is_switched_off(switch, chosen):
    world = World(*PODS, policy(ingressDeny=[{"fromEndpoints": [app("web")]}], enableDefaultDeny=switch))
    assert allowed({client: world.ruling(client).answer for client in OTHERS}) == chosen


def test_each_of_several_specs_has_its_own_subject():
    specs = [{"endpointSelector": app(name), "ingress": [{"fromEndpoints": [app("job")]}]} for name in ("web", "db")]
    world = World(*PODS, policy() | {"spec": None, "specs": specs})
    assert [world.answer(*ends) for ends in (("web", "db"), ("db", "web"), ("job", "db"), ("db", "job"))] == [
        "deny",
        "deny",
        "allow",
        "allow",
    ]


def test_a_policy_for_hosts_selects_no_pod():
    hosts = thing("CiliumClusterwideNetworkPolicy", "h", {"nodeSelector": {}, "ingress": [{}]}, "cilium.io/v2")
    assert let_in(hosts) == OTHERS


def test_a_cidr_group():
    group = thing("CiliumCIDRGroup", "partners", {"externalCIDRs": ["203.0.113.0/24"]}, "cilium.io/v2")
    assert let_out(group, policy(egress=[{"toCIDRSet": [{"cidrGroupRef": "partners"}]}])) == {OUTSIDE}
    without = World(*PODS, policy(egress=[{"toCIDRSet": [{"cidrGroupRef": "partners"}]}]))
    assert (without.answer("db", OUTSIDE), without.answer("db", "web")) == ("unknown", "deny")


def test_a_service_stands_for_its_pods():
    service = thing("Service", "front", {"selector": {"app": "web"}, "ports": [{"port": 8080}]}, "v1")
    rule = {"toServices": [{"k8sService": {"serviceName": "front", "namespace": "shop"}}]}
    assert let_out(service, policy(egress=[rule])) == {"web"}


def test_a_layer_7_rule_leaves_only_its_own_calls_unknown():
    rule = {"fromEndpoints": [app("web")], **on_port(8080, rules={"http": [{"method": "GET"}]})}
    world = World(*PODS, policy(ingress=[rule, {"fromEndpoints": [IN_OPS]}]))
    answers = [world.answer(), world.answer(port=80), world.answer("job"), world.answer("scraper")]
    assert answers == ["unknown", "deny", "deny", "allow"]


def test_a_rule_that_only_lets_cilium_see_the_requests_leaves_no_doubt():
    assert let_in(policy(ingress=[on_port(8080, rules={"http": [{}]})])) == OTHERS


def test_a_name_leaves_only_calls_to_the_outside_unknown():
    world = World(*PODS, policy(egress=[{"toFQDNs": [{"matchPattern": "*.example.com"}], **on_port(443)}]))
    assert world.answer("db", OUTSIDE, 443) == "unknown"
    assert world.answer("db", OUTSIDE, 443, host="api.example.com") == "unknown"
    assert (world.answer("db", OUTSIDE, 80), world.answer("db", "web", 443)) == ("deny", "deny")


def test_a_label_that_cilium_ignores_leaves_a_doubt():
    member = {"statefulset.kubernetes.io/pod-name": "web-0"}
    rule = {"fromEndpoints": [{"matchLabels": member}]}
    assert "ignores" in World(pod("web", {"labels": member}), pod("db"), policy(ingress=[rule])).ruling().why
    assert "ignores" in World(pod("web", {"labels": member}), pod("db"), policy(ingressDeny=[rule])).ruling().why


def test_the_fix_for_an_outside_name_opens_nothing_in_the_cluster():
    world = World(*PODS, policy(egress=[{}]))
    call = Flow(world.parties["db"], FlowEnd(), 443, host="api.example.com")
    fixed = World(*world.documents, more=write_fix(world.judge, [call]))
    assert (fixed.ruling("db", OUTSIDE, 443).answer, fixed.ruling("db", "web", 443).answer) == ("allow", "deny")


@pytest.mark.parametrize(
    ("rule", "answer"),
    [
        ({"toEntities": ["remote-node"]}, "allow"),
        ({"toEntities": ["host"]}, "deny"),
        ({"toEntities": ["world"]}, "deny"),
    ],
)
def test_another_node_is_an_entity(rule, answer):
    world = World(*PODS, policy(egress=[rule]))
    flow = Flow(world.parties["db"], FlowEnd(addresses=("192.0.2.7",), node="n9"), 9100)
    assert world.judge.judge(flow).ruling.answer == answer


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (policy(ingress=[{"fromEntities": ["internet"]}]), "world"),
        (policy(ingress=[{"fromEndpoint": [{}]}]), "fromEndpoint"),
        (policy(ingress=[on_port(70000)]), "65535"),
        (thing("CiliumNetworkPolicy", "p", {"ingress": [{}]}, "cilium.io/v2"), "endpointSelector"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(wrong, said):
    with pytest.raises(NetprobeError, match=said):
        World(*PODS, wrong)
