"""Faults that show only in a workload's own calls. Unrelated ones share a scenario, each in workloads of its own."""

from lab.apps import Apps, InPod, Service, Workload
from lab.caller import POOLED_PORTS
from lab.control import Corefile
from lab.faults import Firewall, Kubectl, Manifest, Script
from lab.incidents.databases import redis_container
from lab.incidents.manifests import namespace, service, workload
from lab.incidents.steps import AllReady, Objects, Prints
from lab.resolvers import USE_LOOPBACK_RESOLVER
from lab.scenario import Expect, ExpectCall, Scenario
from lab.scenarios.public_reports import CLIENT, ORDERS
from lab.symptoms import WORKS, Crashes, Logs, Works

STATSD: list[Service | Workload] = [
    Service("statsd", 8125, "UDP"),
    Workload("statsd", "--udp --serve 8125", on="peer"),
    Workload("meter", "--udp --call STATSD", ["STATSD_ADDR=statsd:8125"]),
]
DEAD_NAMESERVER, OLD_CLUSTER_IP = "10.77.0.53", "10.96.9.9"
OWN_RESOLVER = {
    "dnsPolicy": "None",
    "dnsConfig": {
        "nameservers": [DEAD_NAMESERVER],
        "searches": ["apps.svc.cluster.local"],
        "options": [{"name": "timeout", "value": "1"}, {"name": "attempts", "value": "1"}],
    },
}
BILLING = {"part-of": "billing"}
FORGET_FLOW = "conntrack -D -p udp --dport 8125 || true"
# kube-proxy would clear the entry of an endpoint that it saw go. So the flow begins under a rule that then goes.
TO_A_GONE_POD = "iptables -t nat -%s PREROUTING -p udp --dport 8125 -j DNAT --to $peer_prefix.254"
WEBHOOK_REFUSES = Script(
    """echo '{"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "trial"},
    "template": {"spec": {"containers": [{"name": "trial", "image": "trial"}]}}}' |
    kubectl create --dry-run=server -f - 2>&1 | grep -q 'service "admission" not found'"""
)
SMALL_REDIS = service("queue/redis", 6379) + workload("queue/redis", redis_container("--maxclients", "5"))


def redis_client(name: str, script: str) -> str:
    return workload(f"queue/{name}", {"command": ["sh", "-c", script]}, env={"REDIS_HOST": "redis"})


PINGS = redis_client("api", "while :; do redis-cli -h $REDIS_HOST ping; sleep 1; done")
HOLDS_CONNECTIONS = redis_client(
    "reports",
    "for _ in 1 2 3 4 5 6 7 8; do redis-cli -h $REDIS_HOST blpop jobs 0 > /dev/null 2>&1 & sleep 0.3; done; wait",
)

CALL_SCENARIOS = [
    Scenario(
        "server-has-no-free-connection",
        "one client leaks connections until the real Redis has all that it allows, and another is turned away",
        [Objects(HOLDS_CONNECTIONS), Prints("kubectl -n queue logs deployment/api", "max number of clients")],
        [Expect("endpoint-unreachable", "workload/queue/api", "too many connections", severity="warning")],
        verdict="inconclusive",
        given=[Objects(namespace("queue") + SMALL_REDIS), AllReady("queue"), Objects(PINGS), AllReady("queue")],
    ),
    Scenario(
        "api-server-calls-nothing",
        "a required webhook and an APIService have outlived their Services",
        [
            Manifest(
                "uninstalled-operator",
                "wait apiservice/v1.metrics.example.com --for=jsonpath={.status.conditions[0].reason}=ServiceNotFound",
            ),
            WEBHOOK_REFUSES,
        ],
        [
            Expect("service-missing", "validatingwebhookconfiguration/gatekeeper", "admission"),
            Expect("service-missing", "apiservice/v1.metrics.example.com", "metrics"),
        ],
    ),
    Scenario(
        "settings-overridden",
        "a duplicate variable, a Service link and a stale hostAliases entry each override a client's setting",
        [
            Apps(
                [
                    Workload("twice", "--call ORDERS", ["ORDERS_ADDR=orders:8080", "ORDERS_ADDR=legacy:8080"]),
                    Workload("linked", "--call REDIS", ["REDIS_HOST=redis"], gets_ready=False),
                    Workload(
                        "aliased",
                        "--call ORDERS",
                        ["ORDERS_ADDR=orders:8080"],
                        spec={"hostAliases": [{"ip": OLD_CLUSTER_IP, "hostnames": ["orders"]}]},
                    ),
                ]
            ),
            Logs("twice", "could not reach legacy:8080"),
            Logs("aliased", "could not reach orders:8080"),
            Crashes("linked", "tcp://"),
        ],
        [
            Expect("service-missing", "workload/apps/twice", "orders:8080"),
            Expect("wrong-address", "workload/apps/linked", "REDIS_PORT"),
            Expect("wrong-address", "workload/apps/aliased", OLD_CLUSTER_IP),
        ],
        given=[Apps([*ORDERS, Service("redis", 6379), Workload("redis", "--serve 6379", on="peer")])],
    ),
    Scenario(
        "settings-lead-nowhere",
        "an init container waits for a missing name, a client dials its own loopback, and another's nameserver is dead",
        [
            Apps(
                [
                    *ORDERS,
                    Workload("waiter", env=["DB_ADDR=db:5432"], init="--call DB --exit-on-success", gets_ready=False),
                    Workload("loner", "--call ORDERS", ["ORDERS_ADDR=localhost:8080"], on="peer"),
                    Workload("stray", "--call ORDERS", ["ORDERS_ADDR=orders:8080"], on="peer", spec=OWN_RESOLVER),
                ]
            ),
            Logs("waiter", "could not reach db:5432"),
            Logs("loner", "could not reach localhost:8080"),
            Logs("stray", "name resolution"),
        ],
        [
            Expect("service-missing", "workload/apps/waiter", "db"),
            Expect("wrong-address", "workload/apps/loner", "localhost"),
            Expect("dns-policy-wrong", "workload/apps/stray", DEAD_NAMESERVER),
        ],
    ),
    Scenario(
        "endpoints-wrong",
        "one called Service is at zero, one selects a stranger too, and a UDP one's pod listens on another port",
        [
            Works("client"),
            Kubectl("-n apps scale deployment orders --replicas=0", "-n apps scale deployment orders --replicas=1"),
            Apps(
                [
                    Workload("mailer", labels=BILLING, on="peer"),
                    Service("syslog", 5140, "UDP"),
                    Workload("syslog", "--udp --serve 5141", on="peer"),
                    Workload("shipper", "--udp --call SYSLOG", ["SYSLOG_ADDR=syslog:5140"]),
                ]
            ),
            Logs("client", "could not reach"),
            Logs("payer", "refused"),
            Logs("shipper", "could not reach syslog:5140"),
        ],
        [
            Expect("no-endpoints", "service/apps/orders"),
            Expect("service-selector-too-wide", "service/apps/invoices", "mailer"),
            Expect("backend-not-listening", "workload/apps/syslog", "5141"),
        ],
        given=[
            Apps(
                [
                    *ORDERS,
                    CLIENT,
                    Service("invoices", 8080, spec={"selector": BILLING}),
                    Workload("invoices", "--serve 8080", labels=BILLING),
                    Workload("payer", "--call INVOICES", ["INVOICES_ADDR=invoices:8080"]),
                ]
            )
        ],
    ),
    Scenario(
        "default-route-lost",
        "one pod has lost its default route",
        [
            Works("client"),
            InPod("client", "ip route del default", "ip route replace default via $peer_prefix.1"),
            Logs("client", "could not reach"),
        ],
        [Expect("pod-network-broken", "workload/apps/client", "route")],
        given=[Apps([*ORDERS, CLIENT])],
    ),
    Scenario(
        "conntrack-entry-stale",
        "a node's connection table still sends a client's datagrams to a pod that has gone",
        [
            Works("meter"),
            Script(f"{TO_A_GONE_POD % 'I'}; {FORGET_FLOW}", f"{TO_A_GONE_POD % 'D'} || true; {FORGET_FLOW}"),
            Logs("meter", "could not reach"),
            Script(TO_A_GONE_POD % "D"),
            Logs("meter", "could not reach"),
        ],
        [Expect("stale-conntrack", "node/$node", "$peer_prefix.254")],
        given=[Apps(STATSD)],
    ),
    Scenario(
        "tcp-only-loss",
        "a node loses 30% of the TCP packets from its peers and their pods, and nothing else",
        [
            Works("client"),
            Firewall("prerouting", "iifname eth0 ip saddr != $api meta l4proto tcp numgen random mod 100 < 30 drop"),
            Logs("client", "timed out"),
        ],
        [Expect("packet-loss", "node/$node", "TCP")],
        given=[Apps([*ORDERS, CLIENT])],
    ),
    Scenario(
        "requests-fail",
        "three calls connect: one is reset, one starts TLS on a plain port, and one's pooled connection is dropped",
        [
            Logs("pooler", WORKS),
            Firewall("prerouting", f"tcp sport {POOLED_PORTS[0]}-{POOLED_PORTS[-1]} drop", on="peer"),
            Apps(
                [
                    Service("flaky", 8080),
                    Workload("flaky", "--serve 8080 --answers reset", on="peer"),
                    Workload("asker", "--call FLAKY --by request", ["FLAKY_ADDR=flaky:8080"]),
                    Service("plain", 8443),
                    Workload("plain", "--serve 8443 --answers ok", on="peer"),
                    Workload("secure", "--call PLAIN --by tls", ["PLAIN_ADDR=plain:8443"]),
                ]
            ),
            Logs("asker", "reset"),
            Logs("secure", "SSL"),
            Logs("pooler", "timed out"),
        ],
        [
            Expect("endpoint-unreachable", "service/apps/flaky workload/apps/asker", "cut off"),
            Expect("backend-protocol-mismatch", "service/apps/plain workload/apps/secure", "plain text"),
            Expect("endpoint-unreachable", "workload/apps/pooler service/apps/db", "died on the way"),
        ],
        calls=[ExpectCall("workload/apps/secure", "service/apps/plain", state="broken")],
        given=[
            Apps(
                [
                    Service("db", 5432),
                    Workload("db", "--serve 5432 --answers ok", on="peer"),
                    Workload("pooler", "--call DB --by pool", ["DB_ADDR=db:5432"]),
                ]
            )
        ],
    ),
    Scenario(
        "dns-forwarding-loop",
        "CoreDNS crashes, as the node's resolver that it forwards to is a loopback address",
        [
            Works("client"),
            USE_LOOPBACK_RESOLVER,
            Corefile("loop; forward . /etc/resolv.conf", crashes_with="plugin/loop"),
            Logs("client", "name resolution"),
        ],
        [Expect("dns-server-failing", "workload/kube-system/coredns", "loop")],
        calls=[ExpectCall("workload/apps/client", "service/apps/orders", state="broken", basis="")],
        given=[Apps([*ORDERS, CLIENT])],
    ),
]
