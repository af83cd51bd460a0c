"""What a client's sidecar does with a call. The lab's scenarios with sidecars show the main cases on the real Istio."""

from dataclasses import replace

import pytest

from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.mesh_routing import MisrouteKind, Requests
from netprobe.model.snapshot import Snapshot
from netprobe.policy.judge import Judge
from netprobe.redact import redacted
from tests.policy.test_istio import peers
from tests.policy.world import AMBIENT, SIDECAR, World, pod, thing

DB = thing("Service", "db", {"selector": {"app": "db"}, "ports": [{"name": "http", "port": 8080}]}, "v1")
TO_DB = {"service": "service/shop/db"}
STRICT = peers("default", "STRICT")


def istio(kind, name="x", **spec):
    return thing(kind, name, spec, "networking.istio.io/v1")


def world(*things, client=SIDECAR, server=SIDECAR):
    db = pod("db", {"labels": {"version": "v1", **server.get("labels", {})}})
    return World(pod("web", client), db, DB, *things)


def tls(mode, name="x", host="db", **more):
    return istio("DestinationRule", name, host=host, trafficPolicy={"tls": {"mode": mode}}, **more)


def misroutes(place):
    pods = tuple(replace(each, ready=True) for each in place.inventory.pods)
    judge, flow = Judge(replace(place.inventory, pods=pods)), place.call(**TO_DB)
    return list(judge.engine_of(flow.client.proxy).misroutes(flow, flow.client.pod, flow.client.proxy))


@pytest.mark.parametrize(
    ("thing_", "denied"),
    [
        (tls("DISABLE"), True),
        (tls("ISTIO_MUTUAL"), False),
        (tls("DISABLE", host="*.shop.svc.cluster.local"), True),
        (tls("DISABLE", host="db.shop"), False),
        (tls("DISABLE", "istio-system/x", host="*.local"), True),
        (tls("DISABLE", "elsewhere/x", host="db.shop.svc.cluster.local"), False),
        (tls("DISABLE", workloadSelector={"matchLabels": {"app": "other"}}), False),
        (istio("Sidecar", egress=[{"hosts": ["./*"]}]), False),
        (istio("Sidecar", egress=[{"hosts": ["istio-system/*"]}]), True),
    ],
)
def test_plain_text_is_refused_by_a_strict_server_alone(thing_, denied):
    assert world(thing_, STRICT).ruling(**TO_DB).answer == ("deny" if denied else "allow")
    assert world(thing_).ruling(**TO_DB).answer == "allow"


def test_ztunnel_follows_no_destination_rule():
    assert world(tls("DISABLE"), STRICT, client=AMBIENT, server=AMBIENT).ruling(**TO_DB).answer == "allow"


@pytest.mark.parametrize(
    ("things", "server", "fails"),
    [
        ([tls("ISTIO_MUTUAL")], {}, True),
        ([tls("ISTIO_MUTUAL"), peers("default", "DISABLE")], SIDECAR, True),
        ([tls("ISTIO_MUTUAL")], SIDECAR, False),
        ([tls("DISABLE")], {}, False),
    ],
)
def test_mutual_tls_needs_a_server_that_takes_it(things, server, fails):
    assert [each.kind for each in misroutes(world(*things, server=server))] == [MisrouteKind.WRONG_TLS] * fails


SUBSETS = istio("DestinationRule", host="db", subsets=[{"name": v, "labels": {"version": v}} for v in ("v1", "v2")])
BY_HEADER = [{"headers": {"canary": {"exact": "yes"}}}]


def route(*weighted, **more):
    return {"route": [{"destination": {"host": "db", "subset": name}, "weight": w} for name, w in weighted], **more}


@pytest.mark.parametrize(
    ("routes", "failing"),
    [
        ([route(("v1", 100), ("v2", 0))], []),
        ([route(("v1", 90), ("v2", 10))], [Requests.ALL]),
        ([route(("v3", 100))], [Requests.ALL]),
        ([route(("v2", 100), match=BY_HEADER), route(("v1", 100))], [Requests.MATCHING]),
        ([route(("v1", 100), match=BY_HEADER), route(("v2", 100))], [Requests.THE_REST]),
        ([route(("v1", 100)), route(("v2", 100))], []),
        ([route(("v2", 100), match=[{"sourceLabels": {"app": "other"}}]), route(("v1", 100))], []),
        ([route(("v2", 100), match=[{"port": 81}]), route(("v1", 100))], []),
    ],
)
def test_only_a_route_that_the_call_may_take_counts(routes, failing):
    place = world(SUBSETS, istio("VirtualService", hosts=["db"], http=routes))
    assert [each.requests for each in misroutes(place)] == failing


def test_a_gateways_routes_are_not_the_sidecars():
    routes = istio("VirtualService", hosts=["db"], gateways=["edge"], http=[route(("v2", 100))])
    assert misroutes(world(SUBSETS, routes)) == []


def entry(host, port=443, **more):
    return istio("ServiceEntry", hosts=[host], ports=[{"number": port, "name": "tls", "protocol": "TLS"}], **more)


@pytest.mark.parametrize(
    ("entries", "answer"),
    [
        ([], "deny"),
        ([entry("api.example.com")], "allow"),
        ([entry("*.example.com")], "allow"),
        ([entry("www.example.com")], "deny"),
        ([entry("api.example.com", 8443)], "deny"),
        ([entry("api.example.com", exportTo=["elsewhere"])], "deny"),
    ],
)
def test_registry_only_needs_a_service_entry(entries, answer):
    only = istio("Sidecar", outboundTrafficPolicy={"mode": "REGISTRY_ONLY"})
    call = {"server": "203.0.113.9", "port": 443, "host": "api.example.com"}
    assert world(only, *entries).answer(**call) == answer
    assert (world(*entries).answer(**call), world(only, *entries).answer(**TO_DB)) == ("allow", "allow")


def to(host, **more):
    return {"route": [{"destination": {"host": host, **more}}]}


@pytest.mark.parametrize(
    ("written", "kinds"),
    [
        (to("db", port={"number": 80}), [MisrouteKind.NO_SUCH_PORT]),
        (to("db", port={"number": 8080}), []),
        (to("db.shop"), [MisrouteKind.NO_SUCH_SERVICE]),
        (to("db.shop.svc"), [MisrouteKind.NO_SUCH_SERVICE]),
        (to("db.elsewhere.svc.cluster.local"), []),
        (to("db.example.com"), []),
    ],
)
def test_a_routes_host_and_port_must_exist(written, kinds):
    assert [each.kind for each in misroutes(world(istio("VirtualService", hosts=["db"], http=[written])))] == kinds


@pytest.mark.parametrize(
    ("routes", "failing"),
    [
        ([route(("v2", 100)), route(("v2", 100))], [Requests.ALL] * 2),
        ([route(("v2", 100)), route(("v1", 100))], [Requests.MATCHING]),
        ([route(("v2", 100), match=BY_HEADER)], [Requests.ALL]),
    ],
)
def test_a_call_fails_if_no_route_of_any_virtual_service_leads_anywhere(routes, failing):
    rivals = [istio("VirtualService", f"x{number}", hosts=["db"], http=[each]) for number, each in enumerate(routes)]
    assert [each.requests for each in misroutes(world(SUBSETS, *rivals))] == failing


def test_a_subset_may_select_by_the_labels_that_istiod_adds():
    subsets = istio(
        "DestinationRule", host="db", subsets=[{"name": "v1", "labels": {"topology.istio.io/cluster": "a"}}]
    )
    assert misroutes(world(subsets, istio("VirtualService", hosts=["db"], http=[route(("v1", 100))]))) == []


def test_a_sidecar_learns_of_the_hosts_that_its_routes_lead_to():
    narrow = istio("Sidecar", egress=[{"hosts": ["routes/*"]}])
    host = "db.shop.svc.cluster.local"
    imported = istio("VirtualService", "routes/x", hosts=[host], http=[to(host)])
    assert [world(narrow, STRICT, *more).ruling(**TO_DB).answer for more in ([], [imported])] == ["deny", "allow"]


@pytest.mark.parametrize(
    ("web", "answer"),
    [
        (pod("web", SIDECAR), "deny"),
        (pod("web", SIDECAR, {"traffic.sidecar.istio.io/includeOutboundIPRanges": "10.96.0.0/12"}), "allow"),
        (
            pod("web", SIDECAR, initContainers=[{"name": "istio-init", "args": ["-i", "10.96.0.0/12", "-x", ""]}]),
            "allow",
        ),
        (pod("web", SIDECAR, initContainers=[{"name": "istio-init", "args": ["-i", "*", "-x", ""]}]), "deny"),
    ],
)
def test_a_call_that_passes_the_sidecar_by_needs_no_service_entry(web, answer):
    only = istio("Sidecar", outboundTrafficPolicy={})
    assert World(web, only).ruling(server="203.0.113.9", port=443).answer == answer


@pytest.mark.parametrize(
    ("hosts", "answer"),
    [
        (["./*"], "allow"),
        (["*/*", "a/*"], "allow"),
        (["a/*", "b/*", "shop/db.shop.svc.cluster.local"], "allow"),
        (["*/*.shop.svc.cluster.local"], "allow"),
        (["a/*", "./web.shop.svc.cluster.local"], "deny"),
    ],
)
def test_a_redacted_sidecar_takes_in_what_it_did(hosts, answer):
    inventory = redacted(Snapshot(2, world(STRICT, istio("Sidecar", egress=[{"hosts": hosts}])).inventory)).inventory
    [service] = inventory.services
    client, server = sorted(inventory.pods, key=lambda each: service.selects(each.namespace, each.labels))
    flow = Flow(FlowEnd.of(client), FlowEnd.of(server), 8080, service=service.ref)
    assert Judge(inventory).judge(flow).ruling.answer == answer
