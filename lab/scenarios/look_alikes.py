"""Healthy workloads that look like the faults of calls. Each may get an `info` finding, and nothing worse."""

from lab.apps import ON_HOST, Apps, Service, Workload
from lab.faults import Firewall, Kubectl, Manifest
from lab.scenario import ExpectCall, Scenario
from lab.scenarios.calls import STATSD
from lab.scenarios.public_reports import CLIENT
from lab.store import SiteRecovers, Store
from lab.symptoms import WORKS, Logs

NEVER_DIALLED = [
    "OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger-collector.tracing:4317",
    "ZIPKIN_URL=http://zipkin:9411/api/v2/spans",
    "JAEGER_AGENT_HOST=localhost",
    "JAEGER_AGENT_PORT=6831",
    "THUMBNAILS_URL=http://thumbnails:8080/",
]
ORDERS = {"service": "orders"}
# BGP, the kubelet, and the health checks of kube-proxy and kube-router.
NODE_PORTS = "{ 179, 10250, 10256, 20244 }"

LOOK_ALIKES = [
    Scenario(
        "store-rollout",
        "no fault: two backends of the store are being replaced while they are called",
        [
            SiteRecovers(),
            Kubectl("-n store rollout restart deployment cart catalog", "-n store rollout status deployment"),
        ],
        [],
        given=[Store()],
        allows_info=True,
    ),
    Scenario(
        "idle-addresses",
        "no fault: unused tracing addresses, Services that KEDA and Knative keep at zero, and an optional webhook",
        [
            Apps(
                [
                    Service("thumbnails", 8080),
                    Workload("thumbnails", "--serve 8080", replicas=0),
                    Workload(
                        "hello", "--serve 8012", replicas=0, labels={"serving.knative.dev/revision": "hello-00001"}
                    ),
                    Workload("activator", "--serve 8012", spec=ON_HOST),
                ]
            ),
            Manifest("autoscaled-to-zero"),
            Manifest("optional-webhook"),
            Apps([Workload("client", "--call HELLO", ["HELLO_ADDR=hello-00001:80", *NEVER_DIALLED], on="peer")]),
            Logs("client", WORKS),
        ],
        [],
        calls=[ExpectCall("workload/apps/client", "service/apps/hello-00001")],
        allows_info=True,
    ),
    Scenario(
        "unusual-requests",
        "no fault: a long poll logs time-outs, a client keeps one connection, and an unused setting is denied",
        [
            Apps(
                [
                    Service("events", 8080),
                    Workload("events", "--serve 8080", on="peer"),
                    Workload("poller", "--call EVENTS --by poll", ["EVENTS_ADDR=events:8080"]),
                    Service("db", 5432),
                    Workload("db", "--serve 5432 --answers ok", on="peer"),
                    Workload("pooler", "--call DB --by pool", ["DB_ADDR=db:5432"]),
                    Workload("reporter", "--call DB", ["DB_ADDR=db:5432", "ARCHIVE_ADDR=postgres.data:5432"]),
                ]
            ),
            Logs("poller", "timed out"),
            *(Logs(client, WORKS) for client in ("pooler", "reporter")),
        ],
        [],
        calls=[ExpectCall("workload/apps/poller", "service/apps/events")],
        given=[Store()],
        allows_info=True,
    ),
    Scenario(
        "unusual-calls",
        "no fault: a canary, a node-local cache, a sidecar, a pod that calls itself, UDP, and a harmless node firewall",
        [
            Firewall("input", f"iifname != lo tcp dport != {NODE_PORTS} ct state new drop"),
            Apps(
                [
                    Service("orders", 8080, spec={"selector": ORDERS}),
                    Workload("orders", "--serve 8080", labels=ORDERS),
                    Workload("orders-canary", "--serve 8080", ["FEATURES=new"], labels=ORDERS | {"track": "canary"}),
                    CLIENT,
                    Service("cache", 11211, spec={"internalTrafficPolicy": "Local"}),
                    Workload("cache", "--serve 11211", kind="DaemonSet", on="general"),
                    Workload("reader", "--call CACHE", ["CACHE_ADDR=cache:11211"], on="n1"),
                    Workload("proxied", "--call DB", ["DB_ADDR=localhost:5432"], sidecar="--serve 5432", on="peer"),
                    Service("broker", 9092),
                    Workload("broker", "--serve 9092 --call SELF", ["SELF_ADDR=broker:9092"]),
                    *STATSD,
                ]
            ),
            *(Logs(client, WORKS) for client in ("client", "reader", "proxied", "broker", "meter")),
        ],
        [],
        calls=[
            ExpectCall("workload/apps/client", "service/apps/orders"),
            ExpectCall("workload/apps/reader", "service/apps/cache"),
            ExpectCall("workload/apps/broker", "service/apps/broker"),
            ExpectCall("workload/apps/meter", "service/apps/statsd", basis=""),
        ],
        allows_info=True,
    ),
]
