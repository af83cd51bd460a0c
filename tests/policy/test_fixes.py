"""A fix lets through no more than it must, and says so where it lets through more than the call."""

import pytest

from netprobe.model.flow import AppProtocol
from tests.policy.test_istio import policy, source
from tests.policy.world import AMBIENT, LINKERD, SIDECAR, World, app, pod, thing

DENY_INGRESS = thing("NetworkPolicy", "deny", {})


def labelled(name, **labels):
    return thing("Pod", name, pod(name)["spec"], labels=labels)


def warnings(world):
    return [line for line in world.fix().splitlines() if line.startswith("# It also")]


@pytest.mark.parametrize("client", ["web", "plain"])
def test_an_exception_to_an_istio_deny_is_for_one_client_and_one_port(client):
    world = World(pod("web", SIDECAR), pod("other", SIDECAR), pod("plain"), pod("db", SIDECAR), policy("DENY", {}))
    fixed = world.fixed(client)
    answers = {
        (one, port): fixed.ruling(one, port=port).answer for one in ("web", "other", "plain") for port in (8080, 9)
    }
    assert [call for call, answer in answers.items() if answer != "deny"] == [(client, 8080)]


def test_a_label_that_may_change_is_used_only_to_tell_workloads_apart():
    things = (labelled("web", app="web", version="1"), pod("db"), DENY_INGRESS)
    assert "version" not in World(*things).fix()
    world = World(*things, labelled("canary", app="web", version="2"))
    assert (world.fixed().ruling("canary").answer, warnings(world)) == ("deny", [])


def test_an_authorization_is_for_the_route_that_the_request_takes():
    def route(name):
        rules = [{"matches": [{"path": {"value": f"/{name}"}}]}]
        return thing("HTTPRoute", name, {"parentRefs": [{"kind": "Server", "name": "s"}], "rules": rules})

    server = thing("Server", "s", {"port": "api"})
    world = World(pod("web", LINKERD), pod("db", LINKERD), server, route("items"), route("admin"))
    fixed = world.fixed(app_protocol=AppProtocol.HTTP, path="/items")
    assert [fixed.ruling(app_protocol=AppProtocol.HTTP, path=path).answer for path in ("/items", "/admin")] == [
        "allow",
        "deny",
    ]


OPS = {"kind": "ServiceAccount", "name": "ops"}
FOR_NAMESPACE = {"targetRef": {"kind": "Namespace", "name": "shop"}, "requiredAuthenticationRefs": [OPS]}
CLOSED = {"config.linkerd.io/default-inbound-policy": "deny"}


@pytest.mark.parametrize(
    ("things", "expected"),
    [
        ([labelled("web"), pod("db"), pod("other"), DENY_INGRESS], "shop/other reach shop/db on port 8080"),
        ([pod("web", AMBIENT), pod("db", AMBIENT), DENY_INGRESS], "shop/web reach shop/db on other ports"),
        (
            [pod("web", SIDECAR), pod("db", SIDECAR), pod("vault", SIDECAR), policy("DENY", source(namespaces=["*"]))],
            "shop/web reach shop/vault on port 8080",
        ),
        (
            [pod("web", LINKERD), pod("db", LINKERD), pod("vault", LINKERD), thing("Server", "s", {"port": "api"})],
            "shop/web reach shop/vault on port 8080",
        ),
        (
            [
                *(pod(name, LINKERD, CLOSED) for name in ("web", "db", "ops")),
                thing("AuthorizationPolicy", "ops", FOR_NAMESPACE),
            ],
            "shop/ops reach shop/db on port 8080",
        ),
    ],
    ids=["no labels", "the mesh's own port", "a shared DENY", "a shared Server", "a Server wakes an authorization"],
)
def test_what_else_gets_through_is_named(things, expected):
    assert f"# It also lets {expected}." in warnings(World(*things))


def test_an_exact_fix_has_no_warning():
    server = thing("Server", "s", {"podSelector": app("db"), "port": "api"})
    world = World(pod("web", LINKERD), pod("db", LINKERD), pod("vault", LINKERD), server)
    assert (bool(world.fix()), warnings(world)) == (True, [])
