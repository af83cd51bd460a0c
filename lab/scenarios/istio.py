"""The scenarios on the real Istio: in ambient mode over Calico, and with sidecars."""

import json
import shlex
from dataclasses import dataclass, replace

from lab import istio
from lab.apps import NAMESPACE, Apps, Service, Workload
from lab.control import Corefile
from lab.faults import Daemon, Fault, Firewall, Kubectl, Script, Site
from lab.policies import Policies
from lab.scenario import Expect, ExpectCall, Scenario
from lab.settings import Shape
from lab.symptoms import Logs, Works

WITH_AMBIENT, WITH_SIDECARS = Shape(cni="calico-vxlan", istio=istio.AMBIENT), Shape(istio=istio.SIDECARS)
CLIENT, ORDERS = "workload/apps/client", "service/apps/orders"
FAILS = Logs("client", "could not reach")


def objects(name: str) -> Policies:
    return Policies(name, namespace=NAMESPACE)


@dataclass(frozen=True)
class MissedInjection:
    """Replaces a workload's pod while its namespace lacks the label, and then puts the label back."""

    app: str

    def apply(self, site: Site) -> None:
        site.lab.kubectl(f"label namespace {NAMESPACE} istio-injection-")
        self._restart(site)
        site.lab.kubectl(f"label namespace {NAMESPACE} istio-injection=enabled")

    def undo(self, site: Site) -> None:
        site.lab.kubectl(f"label --overwrite namespace {NAMESPACE} istio-injection=enabled")

    def _restart(self, site: Site) -> None:
        site.lab.kubectl(f"-n {NAMESPACE} delete pods -l app={self.app}")
        site.lab.kubectl(f"-n {NAMESPACE} wait --for=condition=Ready --timeout=120s pods -l app={self.app}")


def routed_to(*destinations: dict[str, object]) -> Kubectl:
    patch = [{"op": "replace", "path": "/spec/http/1/route", "value": destinations}]
    return Kubectl(
        f"-n {NAMESPACE} patch virtualservice orders --type=json --patch {shlex.quote(json.dumps(patch))}", "version"
    )


def subset(name: str, weight: int = 100) -> dict[str, object]:
    return {"destination": {"host": "orders", "subset": name}, "weight": weight}


SHOP = Apps(
    [
        Service("orders", 8080, spec={"ports": [{"name": "http", "port": 8080}]}),
        Workload("orders", "--serve 8080 --answers ok", labels={"version": "v1"}),
        Workload("client", "--call ORDERS --by http", ["ORDERS_ADDR=orders:8080"], on="peer"),
    ]
)
WORKING: list[Fault] = [SHOP, Works("client")]
LOCKED_DOWN: list[Fault] = [SHOP, objects("istio-strict"), objects("istio-admit-client"), Works("client")]
WITH_SUBSETS: list[Fault] = [SHOP, objects("istio-subsets"), Works("client")]
EDIT_MESH = "kubectl -n istio-system get configmap istio -o json | sed '%s' | kubectl replace -f -"
REGISTRY_ONLY = "outboundTrafficPolicy: {mode: REGISTRY_ONLY}\\\\n"
CALLS_OUTSIDE: list[Fault] = [
    Daemon("payments", "python3 -m http.server 8099 --bind $outside --directory $state/images"),
    Corefile("hosts {; 10.78.0.1 payments.example.com; fallthrough; }"),
    Apps([Workload("client", "--call PAYMENTS --by http", ["PAYMENTS_ADDR=payments.example.com:8099"])]),
    Works("client"),
]
ONLY_REGISTERED = Script(EDIT_MESH % f's/"mesh": "/&{REGISTRY_ONLY}/', EDIT_MESH % f"s/{REGISTRY_ONLY}//")
UNTIL_THE_GATEWAY_SERVES = Script(
    "gateway=$$(kubectl -n istio-system get service istio-ingressgateway -o jsonpath={.spec.clusterIP}); "
    "curl -fsS --noproxy '*' --retry 30 --retry-delay 1 --retry-all-errors -H 'Host: orders.example.com' $$gateway"
)
# A tunnel that is open outlasts a new NetworkPolicy.
NEW_TUNNELS = Kubectl(
    "-n istio-system rollout restart daemonset ztunnel", "version", "-n istio-system rollout status daemonset ztunnel"
)

IN_BOTH_MODES = [
    Scenario("healthy", "nothing is broken", [], []),
    Scenario(
        "locked-down",
        "no fault: mutual TLS is STRICT, and a policy admits the one client and not netprobe's agents",
        [],
        [],
        given=LOCKED_DOWN,
        calls=[ExpectCall(CLIENT, ORDERS, basis="")],
    ),
    Scenario(
        "authorization-denies",
        "a DENY policy names the client's namespace",
        [objects("istio-deny-namespace"), FAILS],
        [Expect("mesh-denied", f"authorizationpolicy/apps/quarantine {CLIENT}")],
        given=WORKING,
    ),
    Scenario(
        "tunnel-filtered",
        "a meshed client's server is on a node that drops VXLAN",
        [Firewall("input", "udp dport $tunnel_port drop"), FAILS],
        [Expect("overlay-broken", "node/$node", explains=CLIENT)],
        given=LOCKED_DOWN,
        node="n3",
    ),
]
AMBIENT_SCENARIOS = [
    Scenario(
        "policy-lacks-hbone-port",
        "a NetworkPolicy admits the client on the application's port, and not on 15008",
        [objects("application-port-only"), NEW_TUNNELS, FAILS],
        [Expect("policy-denied", f"networkpolicy/apps/allow-orders {CLIENT}", "port 15008")],
        given=WORKING,
    ),
    Scenario(
        "policy-has-hbone-port",
        "no fault: the same policy has both ports",
        [],
        [],
        given=[SHOP, objects("with-hbone-port"), NEW_TUNNELS, Works("client")],
        calls=[ExpectCall(CLIENT, ORDERS, basis="")],
    ),
    Scenario(
        "http-rule-without-waypoint",
        "an ALLOW policy names a method, which ztunnel can't see",
        [objects("istio-get-only"), FAILS],
        [Expect("mesh-denied", f"authorizationpolicy/apps/read-only {CLIENT}", "waypoint")],
        given=WORKING,
    ),
    Scenario(
        "client-outside-the-mesh",
        "a client has opted out of the mesh, and its server is STRICT",
        [Kubectl("-n apps label pods -l app=client istio.io/dataplane-mode=none", "version"), FAILS],
        [Expect("mesh-mtls-required", f"peerauthentication/apps/default {CLIENT}")],
        given=LOCKED_DOWN[:-1],
    ),
]
SIDECAR_SCENARIOS = [
    Scenario(
        "idle-canary",
        "no fault: a subset has no pods, and neither a weight nor any request leads to it",
        [],
        [],
        given=WITH_SUBSETS,
        calls=[ExpectCall(CLIENT, ORDERS, basis="")],
    ),
    Scenario(
        "subset-has-no-pods",
        "all requests are routed to a subset that has no pods",
        [routed_to(subset("v2")), FAILS],
        [Expect("no-endpoints", f"{ORDERS} virtualservice/apps/orders", "the Service's pods have version=v1", CLIENT)],
        given=WITH_SUBSETS[:-1],
    ),
    Scenario(
        "subset-undefined",
        "half of the requests are routed to a subset that no DestinationRule defines",
        [routed_to(subset("v1", 50), subset("v3", 50)), FAILS],
        [Expect("no-endpoints", f"{ORDERS} virtualservice/apps/orders", "50% of")],
        given=WITH_SUBSETS[:-1],
    ),
    Scenario(
        "route-to-missing-service",
        "all requests are routed to a Service that doesn't exist",
        [routed_to({"destination": {"host": "orders-v2"}}), FAILS],
        [Expect("service-missing", "virtualservice/apps/orders", 'no Service "orders-v2"')],
        given=WITH_SUBSETS[:-1],
    ),
    Scenario(
        "plain-text-to-strict",
        "a DestinationRule turns TLS off for a server that is STRICT",
        [objects("istio-tls-disabled"), FAILS],
        [Expect("mesh-mtls-required", f"destinationrule/apps/orders-tls {CLIENT}", "DISABLE")],
        given=LOCKED_DOWN,
    ),
    Scenario(
        "plain-text-to-permissive",
        "no fault: the same rule, for a server that takes plain text too",
        [],
        [],
        given=[SHOP, objects("istio-tls-disabled"), Works("client")],
        calls=[ExpectCall(CLIENT, ORDERS, basis="")],
    ),
    Scenario(
        "server-missed-injection",
        "a DestinationRule asks for mutual TLS, and the server's pod was created without a sidecar",
        [MissedInjection("orders"), FAILS],
        [Expect("backend-protocol-mismatch", f"{ORDERS} destinationrule/apps/orders-tls", "has no proxy, although")],
        given=[SHOP, objects("istio-tls-mutual")],
    ),
    Scenario(
        "client-missed-injection",
        "a client's pod was created without a sidecar, and its server is STRICT",
        [MissedInjection("client"), FAILS],
        [Expect("mesh-mtls-required", f"peerauthentication/apps/default {CLIENT}", "has no proxy, although")],
        given=LOCKED_DOWN[:-1],
    ),
    Scenario(
        "missed-injection-harmless",
        "no fault: the same client, whose server takes plain text too",
        [MissedInjection("client"), Works("client")],
        [],
        given=[SHOP],
        calls=[ExpectCall(CLIENT, ORDERS, basis="")],
    ),
    Scenario(
        "sidecar-scope-too-narrow",
        "a Sidecar leaves out the client's own namespace, so it sends plain text to a STRICT server",
        [objects("istio-narrow-sidecar"), FAILS],
        [Expect("mesh-mtls-required", f"sidecar/apps/default {CLIENT}", "leaves apps/orders out")],
        given=LOCKED_DOWN,
    ),
    Scenario(
        "outside-host-unregistered",
        "the mesh turns to REGISTRY_ONLY, and no ServiceEntry lists a host that a client calls",
        [ONLY_REGISTERED, FAILS],
        [Expect("mesh-denied", f"configmap/istio-system/istio {CLIENT}", "no ServiceEntry lists payments.example.com")],
        given=CALLS_OUTSIDE,
    ),
    Scenario(
        "outside-host-registered",
        "no fault: the same, with a ServiceEntry",
        [objects("istio-service-entry"), ONLY_REGISTERED, Works("client")],
        [],
        given=CALLS_OUTSIDE,
    ),
    Scenario(
        "gateway-has-an-identity",
        "no fault: the stock gateway serves an Ingress of a STRICT server, and leaves its port 443 unused",
        [],
        [],
        given=[*LOCKED_DOWN, objects("istio-ingress"), UNTIL_THE_GATEWAY_SERVES],
        calls=[ExpectCall("ingress/apps/orders", ORDERS, basis="")],
    ),
]
# The stock gateway's unused ports give an `info` finding in each scenario with sidecars.
ISTIO_SCENARIOS = [
    *(
        replace(one, name=f"{one.name}@istio-ambient", shape=WITH_AMBIENT)
        for one in (*IN_BOTH_MODES, *AMBIENT_SCENARIOS)
    ),
    *(
        replace(one, name=f"{one.name}@istio-sidecars", shape=WITH_SIDECARS, allows_info=True)
        for one in (*IN_BOTH_MODES, *SIDECAR_SCENARIOS)
    ),
]
