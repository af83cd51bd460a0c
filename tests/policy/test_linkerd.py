"""Linkerd's rules, as its documentation and its policy controller's source give them."""

import pytest
import yaml

from netprobe.model.flow import AppProtocol
from tests.policy.world import LINKERD, World, app, pod, thing

WEB = "web.shop.serviceaccount.identity.linkerd.cluster.local"
CLIENTS = ("web", "scraper", "plain", "192.0.2.1")
SERVER = {"group": "policy.linkerd.io", "kind": "Server", "name": "api"}
HEALTH = {"readinessProbe": {"httpGet": {"path": "/healthz", "port": "api"}}}


def world(*things, client=None, **notes):
    notes = {f"config.linkerd.io/{name.replace('_', '-')}": value for name, value in notes.items()}
    pods = (pod("web", LINKERD, client), pod("ops/scraper", LINKERD), pod("plain"), pod("db", LINKERD, notes, HEALTH))
    return World(*pods, *things)


def server(name="api", created=None, **spec):
    spec = {"podSelector": app("db"), "port": "api", **spec}
    return thing("Server", name, spec, labels={"tier": "api"}, creationTimestamp=created)


def authorize(*proofs, target=SERVER):
    return thing("AuthorizationPolicy", "ap", {"targetRef": target, "requiredAuthenticationRefs": list(proofs)})


def by(kind, **spec):
    return [thing(kind, "who", spec), authorize({"kind": kind, "name": "who"})]


def route(name, *matches, kind="HTTPRoute", **more):
    return thing(kind, name, {"parentRefs": [SERVER], "rules": [{"matches": list(matches)}]}) | more


def admitted(place, **details):
    answers = {client: place.answer(client, **details) for client in CLIENTS}
    assert "unknown" not in answers.values()
    return {client for client, answer in answers.items() if answer == "allow"}


def get(path):
    return {"app_protocol": AppProtocol.HTTP, "method": "GET", "path": path}


POLICIES = [
    ("all-unauthenticated", set(CLIENTS)),
    ("audit", set(CLIENTS)),
    ("cluster-unauthenticated", {"web", "scraper", "plain"}),
    ("all-authenticated", {"web", "scraper"}),
    ("cluster-authenticated", {"web", "scraper"}),
    ("deny", set()),
]


@pytest.mark.parametrize(("policy", "let_in"), POLICIES)
def test_default_policies_wherever_they_are_set(policy, let_in):
    values = yaml.safe_dump({"proxy": {"defaultInboundPolicy": policy}})
    settings = thing("ConfigMap", "linkerd/linkerd-config", {}, "v1") | {"data": {"values": values}}
    for place in (world(default_inbound_policy=policy), world(settings), world(server(accessPolicy=policy))):
        assert admitted(place) == let_in
    assert admitted(world(settings, default_inbound_policy="deny")) == set()


@pytest.mark.parametrize(
    ("things", "let_in"),
    [
        ([], set()),
        ([authorize()], set(CLIENTS)),
        ([authorize({"kind": "ServiceAccount", "name": "web"})], {"web"}),
        ([authorize({"kind": "ServiceAccount", "name": "scraper"})], set()),
        ([authorize({"kind": "MeshTLSAuthentication", "name": "absent"})], set()),
        ([authorize(target={"kind": "Namespace", "name": "shop"})], set(CLIENTS)),
        ([authorize(target=SERVER | {"name": "other"})], set()),
        (by("MeshTLSAuthentication", identities=[WEB]), {"web"}),
        (by("MeshTLSAuthentication", identities=["*"]), {"web", "scraper"}),
        (by("MeshTLSAuthentication", identities=["*.ops.serviceaccount.identity.linkerd.cluster.local"]), {"scraper"}),
        (by("MeshTLSAuthentication", identityRefs=[{"kind": "Namespace", "name": "ops"}]), {"scraper"}),
        (by("NetworkAuthentication", networks=[{"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}]), {"192.0.2.1"}),
        (
            [
                thing("NetworkAuthentication", "far", {"networks": [{"cidr": "192.0.2.0/24"}]}),
                authorize({"kind": "NetworkAuthentication", "name": "far"}, {"kind": "ServiceAccount", "name": "web"}),
            ],
            set(),
        ),
    ],
)
def test_authorization_policies(things, let_in):
    assert admitted(world(server(), *things)) == let_in


@pytest.mark.parametrize(
    ("target", "client", "let_in"),
    [
        ({"name": "api"}, {"unauthenticated": True}, {"web", "scraper", "plain"}),
        ({"name": "api"}, {"unauthenticated": True, "networks": [{"cidr": "0.0.0.0/0"}]}, set(CLIENTS)),
        ({"name": "api"}, {"meshTLS": {"unauthenticatedTLS": True}}, {"web", "scraper"}),
        ({"selector": {"matchLabels": {"tier": "api"}}}, {"meshTLS": {"serviceAccounts": [{"name": "web"}]}}, {"web"}),
        ({"selector": {"matchLabels": {"tier": "other"}}}, {"unauthenticated": True}, set()),
    ],
)
def test_server_authorizations(target, client, let_in):
    assert (
        admitted(world(server(), thing("ServerAuthorization", "saz", {"server": target, "client": client}))) == let_in
    )


def test_a_denial_names_the_server_and_the_identity_and_its_fix_admits_that_alone():
    place = world(server())
    assert (place.ruling().by, WEB in place.ruling().why) == (("server/shop/api",), True)
    assert [one["kind"] for one in yaml.safe_load_all(place.fix())] == ["AuthorizationPolicy"]
    assert admitted(place.fixed()) == {"web"}


def test_a_fix_that_adds_a_server_keeps_those_that_were_let_in():
    fixed = world(default_inbound_policy="all-authenticated").fixed("192.0.2.1")
    assert admitted(fixed) == {"web", "scraper", "192.0.2.1"}


def test_only_a_port_that_asks_for_an_identity_is_said_to():
    asking = world(server(), authorize({"kind": "ServiceAccount", "name": "web"}))
    assert [asking.ruling(client).wants_identity for client in ("plain", "scraper")] == [True, False]
    assert not world(server()).ruling("plain").wants_identity


def test_the_oldest_server_has_a_port_and_a_number_needs_no_declaring():
    newer = server("a", "2026-02-01T00:00:00Z", accessPolicy="audit")
    assert world(newer, server("z", "2026-01-01T00:00:00Z")).ruling().by == ("server/shop/z",)
    assert [world(server(port=7)).answer(port=port) for port in (7, 8080)] == ["deny", "allow"]


def test_a_probes_path_is_open_until_a_route_is_attached():
    assert admitted(world(server()), **get("/healthz")) == set(CLIENTS)
    assert admitted(world(server()), **get("/healthz/more")) == set()
    assert admitted(world(server(), route("r", {"path": {"value": "/api"}})), **get("/healthz")) == set()


def test_a_request_takes_its_most_specific_route():
    target = {"group": "policy.linkerd.io", "kind": "HTTPRoute", "name": "public"}
    public = route("public", {"path": {"type": "PathPrefix", "value": "/api"}, "method": "GET"})
    private = route("private", {"path": {"type": "Exact", "value": "/api/keys"}})
    place = world(server(), public, private, authorize(target=target))
    paths = ("/api", "/api/items?x=1", "/api/keys", "/apiary")
    assert [place.answer(**get(path)) for path in paths] == ["allow", "allow", "deny", "deny"]
    assert place.answer() == "unknown"
    assert world(server(), public, private).answer() == "deny"


def test_a_route_counts_only_once_accepted_and_under_its_own_protocol():
    metadata = {"name": "r", "namespace": "shop", "creationTimestamp": "2026-01-01T00:00:00Z"}
    for accepted, answer in (("True", "deny"), ("False", "allow")):
        status = {"parents": [{"parentRef": SERVER, "conditions": [{"type": "Accepted", "status": accepted}]}]}
        narrow = route("r", {"path": {"value": "/api"}}, metadata=metadata, status=status)
        assert world(server(), authorize(), narrow).answer(**get("/other")) == answer
    calls = route("r", {"method": {"service": "a.B", "method": "C"}}, kind="GRPCRoute")
    answers = [
        world(server(proxyProtocol=protocol), authorize(), calls).answer(app_protocol=AppProtocol.GRPC, path=path)
        for protocol, path in (("gRPC", "/a.B/C"), ("gRPC", "/a.B/D"), ("HTTP/2", "/a.B/D"))
    ]
    assert answers == ["allow", "deny", "allow"]


def test_a_match_that_is_not_evaluated_is_unknown():
    by_header = route("r", {"headers": [{"name": "x-token", "value": "hunter2"}]})
    place = world(server(), authorize(), by_header)
    assert (place.answer(**get("/")), "hunter2" in repr(place.inventory)) == ("unknown", False)


def test_skipped_and_opaque_ports():
    assert admitted(world(server(), skip_inbound_ports="8000-8100")) == set(CLIENTS)
    skipping = {"config.linkerd.io/skip-outbound-ports": "80"}
    place = world(default_inbound_policy="all-authenticated", client=skipping)
    assert [place.answer(dialled_port=port) for port in (80, 81)] == ["deny", "allow"]
    assert admitted(world(server(proxyProtocol="opaque")), **get("/healthz")) == set()
    assert admitted(world(proxy_require_identity_inbound_ports="8080")) == {"web", "scraper"}
    assert world(server()).answer(protocol="UDP") == "allow"


@pytest.mark.parametrize(
    ("protocol", "notes", "why"),
    [("HTTP/1", {"opaque_ports": "8080"}, "among the opaque ports"), ("TLS", {}, "find no route")],
)
def test_proxies_that_disagree_on_the_protocol_refuse_meshed_clients_and_no_manifest_helps(protocol, notes, why):
    values = {"values": "proxy: {outboundTransportMode: transport-header}"}
    config = thing("ConfigMap", "linkerd/linkerd-config", None, "v1") | {"data": values}
    place = world(config, server(proxyProtocol=protocol, accessPolicy="all-unauthenticated"), **notes)
    assert (place.ruling(**get("/")).denies, place.fix(**get("/"))) == (True, "")
    assert why in place.ruling(**get("/")).why
    assert place.answer("plain", **get("/")) == "allow"


@pytest.mark.parametrize("place", ["containers", "initContainers"])
def test_an_injected_proxy_is_read_from_its_own_settings(place):
    env = {"_l5d_ns": "mesh", "_l5d_trustdomain": "corp", "LINKERD2_PROXY_INBOUND_DEFAULT_POLICY": "deny"}
    proxy = {"name": "linkerd-proxy", "env": [{"name": name, "value": value} for name, value in env.items()]}
    meshed = World(pod("web", **{place: [proxy]}), pod("db", **{place: [proxy]}))
    assert (meshed.answer(), "web.shop.serviceaccount.identity.mesh.corp" in meshed.ruling().why) == ("deny", True)
