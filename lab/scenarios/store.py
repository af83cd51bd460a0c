"""Faults of the store, whose policies hide every one of its pods from netprobe's agents."""

import json
from collections.abc import Sequence

from lab.faults import Fault, Firewall, Kubectl, Manifest, Script
from lab.scenario import Expect, ExpectCall, Scenario
from lab.store import CART_CLUSTER_IP, SITE_URL, Edit, ReportFails, SiteAnswers, SiteRecovers, Store
from lab.symptoms import Logs

FRONTEND, CART, CHECKOUT = "workload/store/frontend", "workload/store/cart", "workload/store/checkout"
WORKER, REPORT = "workload/store/worker", "workload/store/report"
CART_SERVICE = "service/store/cart"
CALLS = [
    ExpectCall("ingress/store/store", "service/store/frontend"),
    ExpectCall(FRONTEND, CART_SERVICE),
    ExpectCall(FRONTEND, "service/store/catalog"),
    ExpectCall(FRONTEND, "service/store/checkout"),
    ExpectCall(CART, "service/store/redis", dials="redis-0.redis:6379"),
    ExpectCall(CHECKOUT, CART_SERVICE),
    ExpectCall(CHECKOUT, "service/store/catalog"),
    ExpectCall(WORKER, "service/store/catalog"),
    ExpectCall(WORKER, "service/store/redis"),
    ExpectCall(WORKER, "service/data/postgres"),
    ExpectCall(REPORT, "service/store/checkout", basis="predicted"),
]
TO_A_DEAD_ADDRESS = (
    f"for chain in PREROUTING OUTPUT; do iptables -t nat -%s $$chain -d {CART_CLUSTER_IP} -j DNAT --to 10.244.9.9; done"
)
MISSPELT_BACKEND = {"op": "replace", "path": "/spec/rules/0/http/paths/0/backend/service/name", "value": "fronted"}
SPECIFIC_ROUTE = "10.244.2.0/25"


def fails(client: str, address: str) -> Logs:
    return Logs(client, f"call to {address}", "store")


def broken(client: str, server: str) -> ExpectCall:
    return ExpectCall(client, server, state="broken", basis="")


def edit_peers(policy: str, operation: str, path: str, value: object = None) -> Edit:
    """Patches the peers of a policy's one rule."""
    patch = [{"op": operation, "path": f"/spec/ingress/0/from/{path}", "value": value}]
    return Edit(f"patch networkpolicy {policy} --type=json --patch '{json.dumps(patch)}'")


def in_store(
    name: str,
    about: str,
    faults: Sequence[Fault],
    expects: Sequence[Expect],
    calls: Sequence[ExpectCall] = (),
    arguments: str = "",
) -> Scenario:
    return Scenario(name, about, [SiteRecovers(), *faults], expects, arguments, given=[Store()], calls=calls)


ITS_NAMESPACES = "-n store -n data"
STORE_SCENARIOS = [
    in_store("store-healthy", "no fault: a shop under default-deny", [], [], CALLS),
    in_store(
        "store-alone-healthy", "no fault, in a survey of only the shop's namespaces", [], [], CALLS, ITS_NAMESPACES
    ),
    in_store(
        "store-alone-peer-misspelt",
        "the policy that admits cart to redis misspells it, in a survey of only the shop's namespaces",
        [edit_peers("allow-redis", "replace", "0/podSelector/matchLabels/app", "crat"), fails("cart", "redis-0.redis")],
        [Expect("policy-denied", f"networkpolicy/store/allow-redis {CART}", "crat")],
        [broken(CART, "service/store/redis"), ExpectCall(WORKER, "service/store/redis")],
        ITS_NAMESPACES,
    ),
    in_store(
        "store-service-renamed",
        "the Service cart is renamed, and its two clients aren't told",
        [Manifest("store-cart"), Edit("delete service cart"), fails("frontend", "http://cart:7070/")],
        [Expect("service-missing", f"{FRONTEND} {CHECKOUT}", "store-cart")],
        [broken(FRONTEND, ""), broken(CHECKOUT, "")],
    ),
    in_store(
        "store-port-wrong",
        "the frontend dials a port that cart's Service lacks",
        [Edit("set env deployment/frontend CART_URL=http://cart:8080/"), fails("frontend", "http://cart:8080/")],
        [Expect("wrong-address", FRONTEND, "7070")],
        [broken(FRONTEND, CART_SERVICE), ExpectCall(CHECKOUT, CART_SERVICE)],
    ),
    in_store(
        "store-port-filtered-for-one-peer",
        "the node of cart drops its port, but only from one other node's pods",
        [
            Firewall("forward", "ip saddr 10.244.1.0/24 tcp dport 7070 drop", on="n2"),
            fails("checkout", "http://cart:7070/"),
        ],
        [Expect("port-filtered", f"node/n2 {CART_SERVICE}", "7070", CHECKOUT)],
        [broken(CHECKOUT, CART_SERVICE)],
    ),
    in_store(
        "store-peer-misspelt",
        "the policy that admits cart to redis misspells it",
        [edit_peers("allow-redis", "replace", "0/podSelector/matchLabels/app", "crat"), fails("cart", "redis-0.redis")],
        [Expect("policy-denied", f"networkpolicy/store/allow-redis {CART}", "crat")],
        [broken(CART, "service/store/redis"), ExpectCall(WORKER, "service/store/redis")],
    ),
    in_store(
        "store-controller-denied",
        "the frontend's policy selects a label that the ingress controller's namespace lacks",
        [
            edit_peers("allow-frontend", "replace", "0/namespaceSelector/matchLabels", {"name": "ingress-nginx"}),
            SiteAnswers(502),
        ],
        [Expect("policy-denied", "networkpolicy/store/allow-frontend", explains=f"url/{SITE_URL}")],
        arguments=f"--target {SITE_URL}",
    ),
    in_store(
        "store-ingress-backend-misspelt",
        "the Ingress names a Service that doesn't exist. The stand-in controller reads no Ingress, and goes on serving",
        [Edit(f"patch ingress store --type=json --patch '{json.dumps([MISSPELT_BACKEND])}'")],
        [Expect("service-missing", "ingress/store/store", "Did you mean frontend?")],
        [broken("ingress/store/store", "")],
    ),
    in_store(
        "store-cronjob-denied",
        "checkout's policy no longer admits the CronJob, whose last run failed",
        [ReportFails(edit_peers("allow-checkout", "remove", "1"))],
        [Expect("policy-denied", REPORT)],
        [broken(REPORT, "service/store/checkout")],
    ),
    in_store(
        "store-traffic-policy-local",
        "cart's Service serves only its own node, and has callers on another",
        [
            Kubectl(
                """-n store patch service cart --patch '{"spec": {"internalTrafficPolicy": "Local"}}'""",
                """-n store patch service cart --patch '{"spec": {"internalTrafficPolicy": "Cluster"}}'""",
            ),
            fails("checkout", "http://cart:7070/"),
        ],
        [Expect("no-endpoints", CART_SERVICE, "Local")],
        [broken(FRONTEND, CART_SERVICE), broken(CHECKOUT, CART_SERVICE)],
    ),
    in_store(
        "store-cluster-ip-misdirected",
        "two nodes send cart's ClusterIP to a dead address",
        [
            Script(TO_A_DEAD_ADDRESS % "I", TO_A_DEAD_ADDRESS % "D", on="general"),
            fails("checkout", "http://cart:7070/"),
        ],
        [Expect("service-proxy-broken", f"node/n1 node/n2 {CART_SERVICE}")],
        [broken(FRONTEND, CART_SERVICE), broken(CHECKOUT, CART_SERVICE)],
    ),
    in_store(
        "store-egress-denied",
        "a policy denies all egress but TCP to port 53",
        [Manifest("store-egress"), fails("cart", "redis-0.redis")],
        [Expect("policy-denied", f"networkpolicy/store/deny-egress {FRONTEND} {CART} {CHECKOUT} {WORKER}", "UDP")],
        [broken(FRONTEND, CART_SERVICE), broken(CART, "service/store/redis")],
    ),
    in_store(
        "store-route-overridden",
        "a more specific route on n1 takes half of n2's pod range elsewhere",
        [
            Script(f"ip route add {SPECIFIC_ROUTE} via $api", f"ip route flush {SPECIFIC_ROUTE}", on="n1"),
            fails("checkout", "http://cart:7070/"),
        ],
        [Expect("overlay-broken", "node/n1", SPECIFIC_ROUTE)],
    ),
]
# What matters here is that an aggregator with the site as its target opens one incident, whatever the cause's name.
DNS_DROPPED: list[Fault] = [
    SiteRecovers(),
    Firewall("forward", "udp dport 53 drop", on="n1"),
    fails("checkout", "http://cart:7070/"),
]
