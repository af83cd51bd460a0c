"""What must hold for any set of policies."""

from itertools import pairwise, permutations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.policy.world import LINKERD, SIDECAR, World, app, matrix, namespace, pod, thing

fixed = settings(max_examples=60, deadline=None, derandomize=True, database=None)

NAMES, HOMES, PORTS = ("web", "db", "scraper"), ("shop", "ops"), (79, 80, 8080, 8081)
RANK = {"deny": 0, "unknown": 1, "allow": 2}
PLAIN = (pod("web"), pod("db"), pod("ops/scraper"), namespace("shop"), namespace("ops", team="ops"))

homes = st.sampled_from(HOMES)
not_web = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}
selectors = st.sampled_from([{}, *map(app, NAMES), not_web])
teams = st.sampled_from([{}, {"matchLabels": {"team": "ops"}}])
peers = st.one_of(
    st.fixed_dictionaries({"podSelector": selectors}, optional={"namespaceSelector": teams}),
    st.sampled_from(
        [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}}, {"ipBlock": {"cidr": "10.0.0.0/8"}}]
    ),
)
ports = st.lists(
    st.sampled_from([{"port": 80}, {"port": "api"}, {"port": 80, "endPort": 8080}, {"protocol": "UDP"}]), max_size=2
)


def rules(side):
    return st.fixed_dictionaries({side: st.lists(peers, max_size=2), "ports": ports})


specs = st.fixed_dictionaries(
    {
        "podSelector": selectors,
        "policyTypes": st.sampled_from([["Ingress"], ["Egress"], ["Ingress", "Egress"]]),
        "ingress": st.lists(rules("from"), max_size=2),
        "egress": st.lists(rules("to"), max_size=2),
    }
)


def admin_rules(side):
    peer = st.fixed_dictionaries(
        {"pods": st.fixed_dictionaries({"namespaceSelector": teams, "podSelector": selectors})}
    )
    span = st.sampled_from([None, [{"portRange": {"start": 80, "end": 8080}}], [{"namedPort": "api"}]])
    rule = {"action": st.sampled_from(["Allow", "Deny", "Pass"]), side: st.tuples(peer), "ports": span}
    return st.lists(st.fixed_dictionaries(rule), max_size=2)


@st.composite
def policies(draw):
    found = [thing("NetworkPolicy", f"{draw(homes)}/p{n}", draw(specs)) for n in range(draw(st.integers(1, 3)))]
    for number in range(draw(st.integers(0, 2))):
        sides = {"ingress": draw(admin_rules("from")), "egress": draw(admin_rules("to"))}
        spec = {"priority": draw(st.sampled_from([100, 200])), "subject": {"namespaces": draw(teams)}, **sides}
        found.append(thing("AdminNetworkPolicy", f"a{number}", spec))
    return found


def answers(world):
    return {(*pair, port): world.ruling(*pair, port).answer for pair, port in product(permutations(NAMES, 2), PORTS)}


def never_worse(before, after):
    return all(RANK[after[call]] >= RANK[answer] for call, answer in before.items())


@fixed
@given(policies(), rules("from"), rules("to"))
def test_adding_an_allow_rule_never_removes_a_connection(found, inward, outward):
    spec = found[0]["spec"]
    wider = found[0] | {"spec": spec | {"ingress": [*spec["ingress"], inward], "egress": [*spec["egress"], outward]}}
    assert never_worse(answers(World(*PLAIN, *found)), answers(World(*PLAIN, wider, *found[1:])))


@fixed
@given(policies(), homes)
def test_adding_a_default_deny_never_adds_one(found, home):
    deny = thing("NetworkPolicy", f"{home}/deny", {"policyTypes": ["Ingress", "Egress"]})
    assert never_worse(answers(World(*PLAIN, *found, deny)), answers(World(*PLAIN, *found)))


@fixed
@given(policies())
def test_names_and_order_change_nothing(found):
    renamed = [one | {"metadata": one["metadata"] | {"name": f"z{9 - n}"}} for n, one in enumerate(found)]
    assert answers(World(*PLAIN, *found)) == answers(World(*reversed(renamed), *PLAIN))


@fixed
@given(policies())
def test_a_kind_that_is_not_evaluated_only_ever_adds_doubt(found):
    theirs = thing("NetworkPolicy", "c", {}, "crd.antrea.io/v1beta1")
    before, after = answers(World(*PLAIN, *found)), answers(World(*PLAIN, *found, theirs))
    assert all(after[call] in (answer, "unknown") for call, answer in before.items())


@fixed
@given(policies())
def test_the_ranges_of_the_matrix_agree_with_each_port_judged_alone(found):
    world = World(*PLAIN, *found)
    allowed = {(one["from"], one["to"]): one["ports"].get("TCP", []) for one in matrix(world.unplaced)["allowed"]}
    for (client, server, port), answer in answers(world).items():
        call = world.call(client, server, port)
        ranges = allowed.get((call.client.pod.workload, call.server.pod.workload), [])
        assert all(last + 1 < first for (_, last), (first, _) in pairwise(ranges))
        assert any(first <= port <= last for first, last in ranges) == (answer == "allow")


def fix_opens_the_call_and_closes_none(world, exact):
    before = answers(world)
    for call in [call for call, answer in before.items() if answer == "deny"][:2]:
        after = answers(world.fixed(*call))
        assert (after[call] != "deny", never_worse(before, after)) == (True, True)
        assert not exact or {one for one in after if after[one] != before[one]} == {call}


@fixed
@given(policies())
def test_a_network_fix_opens_the_one_call(found):
    fix_opens_the_call_and_closes_none(World(*PLAIN, *found), exact=True)


@st.composite
def linkerd(draw):
    default = draw(st.sampled_from(["deny", "all-authenticated", "cluster-unauthenticated", "audit"]))
    notes = {"config.linkerd.io/default-inbound-policy": default}
    found = [pod(name, draw(st.sampled_from([LINKERD, LINKERD, None])), notes) for name in ("web", "db", "ops/scraper")]
    for number in range(draw(st.integers(0, 2))):
        spec = {"podSelector": draw(selectors), "port": draw(st.sampled_from([80, "api"]))}
        found.append(thing("Server", f"s{number}", spec, creationTimestamp="2026-01-01T00:00:00Z"))
    return found


grants = st.builds(
    lambda server, name: {
        "targetRef": {"kind": "Server", "name": server},
        "requiredAuthenticationRefs": [{"kind": "ServiceAccount", "name": name}] if name else [],
    },
    st.sampled_from(["s0", "s1"]),
    st.sampled_from(["", *NAMES]),
)


@fixed
@given(linkerd(), grants, grants)
def test_a_linkerd_authorization_only_allows(found, one, other):
    found = [*found, thing("AuthorizationPolicy", "one", one)]
    assert never_worse(answers(World(*found)), answers(World(*found, thing("AuthorizationPolicy", "other", other))))
    fix_opens_the_call_and_closes_none(World(*found), exact=False)


sources = st.sampled_from([{"principals": ["*/sa/web"]}, {"notNamespaces": ["ops"]}, {"namespaces": ["ops"]}])
istio_rules = st.fixed_dictionaries(
    {},
    optional={
        "from": st.tuples(st.fixed_dictionaries({"source": sources})),
        "to": st.sampled_from([[{"operation": {"ports": ["80"]}}], [{"operation": {"methods": ["GET"]}}]]),
    },
)


def istio(action, name, *found):
    return thing("AuthorizationPolicy", name, {"action": action, "rules": found}, "security.istio.io/v1")


@fixed
@given(
    istio_rules, istio_rules, istio_rules, st.sampled_from(["STRICT", "PERMISSIVE"]), st.sampled_from([SIDECAR, None])
)
def test_an_istio_allow_rule_only_allows_and_a_deny_only_denies(one, other, denied, mode, client):
    base = (pod("web", client), pod("db", SIDECAR), pod("ops/scraper", SIDECAR))
    base += (thing("PeerAuthentication", "p", {"mtls": {"mode": mode}}),)
    narrow, wide = World(*base, istio("ALLOW", "a", one)), World(*base, istio("ALLOW", "a", one, other))
    denying = World(*wide.documents, istio("DENY", "d", denied))
    assert never_worse(answers(narrow), answers(wide))
    assert never_worse(answers(denying), answers(wide))
    fix_opens_the_call_and_closes_none(denying, exact=False)


def test_the_comparison_notices_a_lost_connection():
    assert not never_worse(answers(World(*PLAIN)), answers(World(*PLAIN, thing("NetworkPolicy", "deny", {}))))
