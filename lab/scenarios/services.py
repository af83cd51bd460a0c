"""Faults of Services, workloads, DNS and targets."""

from lab.control import Corefile, Webhook
from lab.extra import Extra
from lab.faults import File, Firewall, Freeze, Kubectl, Manifest, Pause, Script
from lab.hosts import ExpiredServer
from lab.scenario import DNS, Expect, Scenario
from lab.settings import Shape

CATALOG_SELECTOR = "-n shop set selector service catalog app=%s"
DNS_REPLICAS = "-n kube-system scale deployment coredns --replicas=%d"
IN_COREDNS = "nsenter -n -t $$(grep -lsx coredns /proc/[0-9]*/comm | cut -d/ -f3)"
PROXY = ("HTTPS_PROXY", "http://$outside:3128")
CRASHED = "wait pods -l app=%s --for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=CrashLoopBackOff"
DNS_ON_FARGATE = Kubectl(
    "label nodes -l pool=general eks.amazonaws.com/compute-type=fargate",
    "label nodes -l pool=general eks.amazonaws.com/compute-type-",
)

SERVICE_SCENARIOS = [
    Scenario(
        "target-dead",
        "nothing listens at an outside target",
        [],
        [Expect("endpoint-unreachable", "url/http://$outside:81/", "refused")],
        "--target http://$outside:81/ --target tcp://$outside:6443 --target icmp://$outside",
    ),
    Scenario(
        "gateway-502",
        "a target answers 502, and another's certificate is unknown",
        [],
        [
            Expect("gateway-upstream-down", "url/http://web.shop/status/502"),
            Expect("tls-invalid", "url/https://$api:6443/"),
        ],
        "--target http://web.shop/status/502 --target http://web.shop/status/401 --target https://$api:6443/",
    ),
    Scenario(
        "selector-typo",
        "a Service that a workload calls selects no pod",
        [Kubectl(CATALOG_SELECTOR % "catalogue", CATALOG_SELECTOR % "catalog")],
        [Expect("service-selector-mismatch", "service/shop/catalog", "app=catalog.", "workload/shop/web")],
    ),
    Scenario(
        "target-port-wrong",
        "a Service sends to a port that its pods don't have",
        [Extra(target_port=8089)],
        [Expect("service-port-mismatch", "service/extra/extra", "8089", severity="warning")],
    ),
    Scenario(
        "cpu-quota-invalid",
        "a container can't start, and its log is empty",
        [Extra(cpu_limit="999999999999", fails=True)],
        [Expect("backend-not-running", "workload/extra/extra", "invalid argument", severity="warning")],
    ),
    Scenario(
        "dependency-cant-start",
        "the same, with a client that crashes for want of it",
        [
            Extra(cpu_limit="999999999999", fails=True),
            Extra(["client", "extra.extra.svc:80"], name="caller", on="peer", fails=True),
        ],
        [Expect("backend-not-running", "workload/extra/extra", "not because of the network", "workload/extra/caller")],
    ),
    Scenario(
        "bound-to-loopback",
        "a ready pod listens on 127.0.0.1 only",
        [Extra(["http", "8080", "127.0.0.1"])],
        [Expect("backend-not-listening", "workload/extra/extra", severity="warning")],
    ),
    Scenario(
        "bound-to-ipv4",
        "a pod of a dual-stack Service listens on IPv4 only",
        [Extra(["http", "8080", "0.0.0.0"])],
        [Expect("backend-not-listening", "workload/extra/extra", "on IPv4 only", severity="warning")],
        shape=Shape(nodes=3, dual_stack=True),
    ),
    Scenario(
        "endpoint-dead",
        "one pod can't be reached",
        [
            Extra(),
            Firewall("prerouting", "ip daddr $pod_address drop"),
            Firewall("output", "ip daddr $pod_address drop"),
        ],
        [Expect("endpoint-unreachable", "pod/extra/$pod", "from anywhere", severity="warning")],
    ),
    Scenario(
        "grpc-not-serving",
        "a gRPC server answers NOT_SERVING",
        [Extra(["grpc", "8080", "NOT_SERVING"], port_name="grpc")],
        [Expect("grpc-not-serving", "service/extra/extra", "NOT_SERVING", severity="warning")],
    ),
    Scenario(
        "dns-replica-hung",
        "one CoreDNS replica has stopped answering",
        [Freeze("coredns", on="a")],
        [Expect("dns-server-failing", "", "Some DNS queries fail")],
        uses=DNS,
    ),
    Scenario(
        "dns-scaled-to-zero",
        "there is no CoreDNS",
        [Kubectl(DNS_REPLICAS % 0, DNS_REPLICAS % 2, "-n kube-system wait --for=delete pod -l k8s-app=kube-dns")],
        [Expect("dns-server-failing", "workload/kube-system/coredns", "scaled to zero")],
        uses=DNS,
    ),
    Scenario(
        "dns-replica-deaf",
        "one CoreDNS replica stays Ready, and gets no query",
        [
            Script(
                f"{IN_COREDNS} iptables -A INPUT -p udp --dport 53 -j DROP",
                f"{IN_COREDNS} iptables -F INPUT",
                on="n1",
            )
        ],
        [Expect("dns-server-failing", "", "Some DNS queries fail")],
        uses=DNS,
    ),
    Scenario(
        "dns-record-overridden",
        "CoreDNS has a fixed, wrong address for a Service",
        [Corefile("hosts {; 10.96.9.9 catalog.shop.svc.cluster.local; fallthrough; }")],
        [Expect("dns-wrong-answer", "workload/kube-system/coredns", "answers 10.96.9.9", "workload/shop/web")],
        uses=DNS,
    ),
    Scenario(
        "search-domain-wildcard",
        "a node passes on a search domain that answers to any name",
        [
            Corefile('template IN A corp.test {; answer "{{ .Name }} 60 IN A 10.78.0.9"; }'),
            Script("echo search corp.test > /etc/resolv.conf", ": > /etc/resolv.conf"),
        ],
        [Expect("dns-wrong-answer", "url/dns://corp.test node/$node", "resolve to 10.78.0.9")],
        uses=DNS,
    ),
    Scenario(
        "dns-policy-wrong",
        "a host-network workload crashes for want of a Service's name",
        [Manifest("on-host", f"-n shop {CRASHED % 'shipper'}")],
        [Expect("dns-policy-wrong", "workload/shop/shipper", "ClusterFirstWithHostNet")],
    ),
    Scenario(
        "target-port-unnamed",
        "a Service sends to a port name that no pod has",
        [Extra(target_port="web")],
        [Expect("service-port-mismatch", "service/extra/extra", "named web", severity="warning")],
    ),
    Scenario(
        "namespace-confines-pods",
        "a namespace's node-selector annotation matches no node",
        [Manifest("confined"), Pause(62)],
        [
            Expect(
                "backend-not-running",
                "workload/confined/api",
                "annotation scheduler.alpha.kubernetes.io/node-selector: pool=batch",
                "service/confined/api",
                "warning",
            )
        ],
    ),
    Scenario(
        "proxy-captures-api",
        "HTTPS_PROXY captures a workload's calls to the API server, and it crashes",
        [Extra(["operator"], name="operator", env=[PROXY, ("NO_PROXY", "localhost,.svc")], fails=True)],
        [Expect("proxy-env", "workload/extra/operator", "NO_PROXY lacks the Service range")],
    ),
    Scenario(
        "webhook-filtered",
        "pods reach a webhook, and a firewall keeps the API server out",
        [Webhook(), Firewall("prerouting", "ip saddr $api tcp dport 8080 drop")],
        [Expect("webhook-unreachable", "service/extra/extra", "check.example.com")],
    ),
    Scenario(
        "webhook-expired",
        "a webhook's certificate has expired",
        [Webhook("expired")],
        [Expect("tls-invalid", "service/extra/extra", "certificate has expired")],
    ),
    Scenario(
        "webhook-without-san",
        "a webhook's certificate has its name in the Common Name alone",
        [Webhook("common-name-only")],
        [Expect("tls-invalid", "service/extra/extra", "no subjectAltName")],
    ),
    Scenario(
        "dns-hung-on-fargate",
        "both CoreDNS replicas hang, on nodes that take no agent",
        [DNS_ON_FARGATE, Freeze("coredns", on="general")],
        [
            Expect(
                "dns-server-failing",
                "workload/kube-system/coredns",
                "No DNS server answers",
                or_else="node-unreachable overlay-broken forwarding-broken",
            )
        ],
        drawn=False,
    ),
    Scenario(
        "target-expired",
        "a target's certificate has expired",
        [ExpiredServer(), File("tls.yaml", "targets: [{url: 'https://$outside:8443/', caFile: ca.crt}]")],
        [Expect("tls-invalid", "url/https://$outside:8443/", "certificate has expired")],
        "--config $state/tls.yaml",
    ),
]
