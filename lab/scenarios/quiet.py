"""Clusters in which nothing is wrong, however it may look."""

from lab.churn import rollouts
from lab.control import DeleteNode, Drain, Join, Webhook
from lab.extra import Extra
from lab.faults import Command, Daemon, Firewall, Kubectl, Manifest, Pause
from lab.scenario import Expect, Scenario
from lab.scenarios.network import ADDRESSES_LEAKED
from lab.scenarios.services import DNS_ON_FARGATE, PROXY
from lab.settings import Shape

UNTIL_A_SANDBOX_FAILS = (
    'before=$$(grep -c "no IP addresses" $state/$node/kubelet.log); for turn in $$(seq 600); do '
    '[ $$(grep -c "no IP addresses" $state/$node/kubelet.log) = $$before ] || break; sleep 0.1; done'
)

QUIET_SCENARIOS = [
    Scenario("healthy", "nothing is broken", [], []),
    Scenario(
        "host-ports-closed",
        "no fault: firewalls let only the tunnel pass between nodes",
        [Firewall("input", "iifname eth0 ip saddr != $api tcp flags syn / syn,ack drop", on="all")],
        [],
    ),
    Scenario(
        "scaled-to-zero",
        "no fault: a Service's Deployment has no replicas",
        [Kubectl("-n shop scale deployment catalog --replicas=0", "-n shop scale deployment catalog --replicas=1")],
        [],
        allows_info=True,
    ),
    Scenario(
        "rollout",
        "no fault: every pod of the shop is being replaced",
        [Kubectl("-n shop rollout restart deployment", "-n shop rollout status deployment")],
        [],
    ),
    Scenario(
        "continuous-rollouts", "no fault: the shop is rolled out again and again", [rollouts("")], [], bears_churn=False
    ),
    Scenario(
        "spare-ports-closed",
        "no fault: a node's firewall admits only the kubelet's port and the tunnel, and so no NodePort",
        [
            Extra(node_port=30080),
            Firewall("prerouting", "iifname eth0 tcp dport != 10250 tcp flags syn / syn,ack drop"),
        ],
        [],
    ),
    Scenario(
        "unusual-services",
        "no fault: headless, ExternalName, selector-less, UDP-only, node-local and NodePort Services",
        [Manifest("unusual-services")],
        [],
        untested="service/shop/external service/shop/manual service/shop/statsd",
    ),
    Scenario(
        "finished-jobs",
        "no fault: one Job has succeeded, and one has failed",
        [Manifest("jobs", "-n shop wait job/fails --for=condition=Failed")],
        [],
    ),
    Scenario(
        "foreign-nodes",
        "no fault: Windows, Fargate and virtual nodes",
        [Manifest("foreign-nodes")],
        [],
        untested="node/win-1 node/fargate-1 node/virtual-1",
    ),
    Scenario("webhook-reached", "no fault: a webhook that the API server reaches and trusts", [Webhook()], []),
    Scenario(
        "webhook-same-subject", "no fault: a webhook's certificate has its CA's subject", [Webhook("same-subject")], []
    ),
    Scenario("dns-on-fargate", "no fault: CoreDNS runs on nodes that take no agent", [DNS_ON_FARGATE], [], drawn=False),
    Scenario(
        "slow-replica",
        "no fault: a replica is 70 s into a startup probe that allows 20 minutes",
        [Manifest("slow-replica", "-n shop wait --for=condition=Ready pod/slow-0"), Pause(70)],
        [],
        untested="workload/shop/slow",
        drawn=False,
    ),
    Scenario(
        "sandbox-retried",
        "no fault: a node has no free address for a new pod until the kubelet tries again",
        [ADDRESSES_LEAKED, Daemon("ipam", f"sh -c '{UNTIL_A_SANDBOX_FAILS}; {ADDRESSES_LEAKED.mends}'", on="node")],
        [],
        drawn=False,
    ),
    Scenario(
        "proxy-excepts-api",
        "no fault: a workload has HTTPS_PROXY, and NO_PROXY covers the API server",
        [Extra(["operator"], name="operator", env=[PROXY, ("NO_PROXY", "$api_cluster_ip")])],
        [],
    ),
    Scenario(
        "narrow-but-honest",
        "no fault: a node's tunnel has a small MTU, and says so",
        [Command("ip link set flannel.1 mtu 1300", "ip link set flannel.1 mtu 1450")],
        [],
    ),
    Scenario("node-drained", "no fault: a node has just been drained", [Drain()], []),
    Scenario(
        "node-drained-and-off",
        "no fault: a drained node is switched off",
        [Drain(), Command("ip link set eth0 down", "ip link set eth0 up")],
        [Expect("node-unreachable", "node/$node", "maintenance", severity="info")],
    ),
    Scenario("node-deleted", "no fault: a node is gone, and its pods' objects linger", [DeleteNode()], []),
    Scenario("node-joins", "no fault: a new node's peers have no route to it yet", [Join()], [], untested="node/$node"),
    Scenario("single-node", "no fault: a cluster of one node", [], [], shape=Shape(nodes=1)),
    Scenario("dual-stack", "no fault: IPv4 and IPv6", [], [], shape=Shape(nodes=3, dual_stack=True)),
    Scenario(
        "nftables-no-anonymous",
        "no fault: kube-proxy uses nftables, and the API server refuses anonymous calls",
        [Manifest("unusual-services")],
        [],
        shape=Shape(nodes=3, proxy_mode="nftables", anonymous=False),
    ),
]
