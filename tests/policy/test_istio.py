"""Istio's rules. test_observed.py holds the evaluator against what the real proxies did with random ones."""

import pytest

from netprobe.model.flow import AppProtocol
from tests.policy.world import AMBIENT, SIDECAR, World, app, pod, thing

WEB = "cluster.local/ns/shop/sa/web"
CLIENTS = ("web", "scraper", "plain")
GET = {"app_protocol": AppProtocol.HTTP, "method": "GET", "path": "/items"}


def world(*things, mode=SIDECAR):
    return World(pod("web", mode), pod("ops/scraper", mode), pod("plain"), pod("db", mode), *things)


def policy(action, *rules, name="p", selector=None, **meta):
    spec = {"action": action, "rules": list(rules), "selector": selector}
    return thing("AuthorizationPolicy", name, spec, "security.istio.io/v1", **meta)


def source(**fields):
    return {"from": [{"source": fields}]}


def operation(**fields):
    return {"to": [{"operation": fields}]}


def peers(name, mode, created=None, **spec):
    return thing("PeerAuthentication", name, {"mtls": {"mode": mode}, **spec}, creationTimestamp=created)


@pytest.mark.parametrize("mode", [SIDECAR, AMBIENT])
@pytest.mark.parametrize(
    ("things", "let_in"),
    [
        ([], set(CLIENTS)),
        ([policy("ALLOW")], set()),
        ([policy("ALLOW", {})], set(CLIENTS)),
        ([policy("ALLOW", selector=app("other"))], set(CLIENTS)),
        ([policy("ALLOW", name="ops/p")], set(CLIENTS)),
        ([policy("ALLOW", name="istio-system/p")], set()),
        ([policy("AUDIT", {})], set(CLIENTS)),
        ([policy("DENY", {}, annotations={"istio.io/dry-run": "true"})], set(CLIENTS)),
        ([policy("ALLOW", source(principals=[WEB]))], {"web"}),
        ([policy("ALLOW", source(principals=["*"]))], {"web", "scraper"}),
        ([policy("ALLOW", source(principals=["*/sa/scraper"]))], {"scraper"}),
        ([policy("ALLOW", source(namespaces=["sh*"]))], {"web"}),
        ([policy("ALLOW", source(serviceAccounts=["web"]))], {"web"}),
        ([policy("ALLOW", source(ipBlocks=["10.1.0.2"]))], {"plain"}),
        ([policy("ALLOW", source(namespaces=["ops"]) | operation(ports=["9"]))], set()),
        ([policy("ALLOW", {"when": [{"key": "source.namespace", "notValues": ["ops"]}]})], {"web", "plain"}),
        ([policy("DENY", source(notNamespaces=["shop"]))], {"web"}),
        ([policy("ALLOW", {}), policy("DENY", source(principals=[WEB]), name="d")], {"scraper", "plain"}),
    ],
)
def test_authorization(things, let_in, mode):
    answers = {client: world(*things, mode=mode).answer(client) for client in CLIENTS}
    assert answers == {client: "allow" if client in let_in else "deny" for client in CLIENTS}


@pytest.mark.parametrize(
    ("rule", "as_http", "as_tcp"),
    [
        (policy("ALLOW", operation(methods=["GET"], paths=["/item*"])), "allow", "deny"),
        (policy("ALLOW", operation(methods=["POST"])), "deny", "deny"),
        (
            policy("ALLOW", {"to": [{"operation": {"ports": ["8080"]}}, {"operation": {"paths": ["/"]}}]}),
            "allow",
            "deny",
        ),
        (policy("DENY", operation(methods=["POST"])), "allow", "deny"),
        (policy("DENY", operation(methods=["POST"], ports=["9"])), "allow", "allow"),
        (policy("ALLOW", source(requestPrincipals=["*"])), "unknown", "deny"),
        (policy("CUSTOM", {}), "unknown", "unknown"),
    ],
)
def test_conditions_on_a_request_fail_closed_on_plain_tcp(rule, as_http, as_tcp):
    assert (world(rule).answer(**GET), world(rule).answer(app_protocol=AppProtocol.OPAQUE)) == (as_http, as_tcp)


@pytest.mark.parametrize(
    ("rule", "answer"),
    [
        (policy("ALLOW", operation(methods=["GET"])), "deny"),
        (policy("DENY", operation(methods=["POST"], ports=["8080"])), "deny"),
        (policy("DENY", operation(methods=["POST"])), "allow"),
        (policy("CUSTOM", {}), "allow"),
    ],
)
def test_ztunnel_sees_no_request_and_skips_an_entry_that_asks_for_nothing_else(rule, answer):
    assert world(rule, mode=AMBIENT).answer(**GET) == answer


@pytest.mark.parametrize(("mode", "answer"), [(SIDECAR, "deny"), (AMBIENT, "unknown")])
def test_an_exception_for_one_port_leaves_the_others_in_doubt_in_ambient_mode(mode, answer):
    own = peers("own", "UNSET", selector=app("db"), portLevelMtls={"9000": {"mode": "PERMISSIVE"}})
    place = world(peers("all", "STRICT"), own, mode=mode)
    assert [place.answer("plain"), place.answer("plain", port=9000), place.answer()] == [answer, "allow", "allow"]


def test_a_sidecar_sends_plain_text_where_the_namespace_turns_mutual_tls_off():
    assert world(peers("all", "DISABLE"), peers("own", "STRICT", selector=app("db"))).ruling().denies


def test_an_undeclared_protocol_is_unknown_where_it_matters():
    assert world(policy("ALLOW", operation(paths=["*"]))).answer() == "unknown"


@pytest.mark.parametrize(
    ("things", "answer"),
    [
        ([peers("istio-system/all", "STRICT")], "deny"),
        ([peers("istio-system/all", "STRICT", selector=app("db"))], "allow"),
        ([peers("istio-system/all", "STRICT"), peers("here", "PERMISSIVE")], "allow"),
        ([peers("istio-system/all", "STRICT"), peers("here", "UNSET")], "deny"),
        ([peers("here", "PERMISSIVE"), peers("db", "STRICT", selector=app("db"))], "deny"),
        ([peers("db", "STRICT", selector=app("db"), portLevelMtls={"8080": {"mode": "DISABLE"}})], "allow"),
        ([peers("here", "STRICT", portLevelMtls={"8080": {"mode": "DISABLE"}})], "deny"),
        ([peers("a", "STRICT", "2026-02-01T00:00:00Z"), peers("z", "PERMISSIVE", "2026-01-01T00:00:00Z")], "allow"),
    ],
)
def test_peer_authentication(things, answer):
    place = world(*things)
    assert (place.answer("plain"), place.ruling("plain").wants_identity) == (answer, answer == "deny")
    assert place.answer("web") == "allow"


def test_a_fix_goes_through_every_layer_and_opens_one_port():
    place = world(
        peers("here", "STRICT"), policy("ALLOW", source(principals=[WEB])), thing("NetworkPolicy", "deny", {})
    )
    fixed = place.fixed("plain")
    assert (fixed.answer("plain"), fixed.answer("plain", port=8081), fixed.answer("scraper")) == (
        "allow",
        "deny",
        "deny",
    )


def test_without_mutual_tls_there_is_no_principal():
    assert world(peers("here", "DISABLE"), policy("ALLOW", source(principals=[WEB]))).answer() == "deny"


def test_a_headers_value_is_not_kept_and_so_its_policy_is_not_rewritten():
    secret = {"when": [{"key": "request.headers[x-key]", "notValues": ["hunter2"]}]}
    place = world(policy("DENY", source(principals=[WEB]), secret))
    assert (place.ruling().denies, place.fix(), "hunter2" in repr(place.inventory)) == (True, "", False)


@pytest.mark.parametrize(
    ("kind", "spec", "answer"),
    [
        ("EnvoyFilter", {"configPatches": [{"patch": {"value": {"name": "envoy.filters.http.ext_authz"}}}]}, "unknown"),
        ("EnvoyFilter", {"configPatches": [{"patch": {"value": {"name": "istio.stats"}}}]}, "allow"),
    ],
)
def test_other_objects_that_may_decide_make_it_unknown(kind, spec, answer):
    assert world(thing(kind, "x", spec, "networking.istio.io/v1")).answer() == answer


def test_a_waypoint_makes_it_unknown():
    assert world(policy("ALLOW"), mode=AMBIENT).answer(waypoint="gate") == "unknown"
