"""Edge and virtual nodes. The labels and objects are those of OpenYurt, KubeEdge and interLink; none of them runs."""

from lab.control import WithoutNodeLifecycle
from lab.extra import Extra
from lab.faults import Fault, File, Firewall, Kubectl, Manifest, Pause
from lab.hosts import GATEWAY, HUB, TOKEN
from lab.scenario import Expect, Scenario

AUTONOMY = "node.beta.openyurt.io/autonomy"
SITE_ONLY = "iifname eth0 ip saddr != {{ {0} }} tcp flags syn / syn,ack drop; ip saddr != {{ {0} }} udp dport 8472 drop"


def labelled(nodes: str, *labels: str) -> Kubectl:
    keys = (label.partition("=")[0] + "-" for label in labels)
    return Kubectl(f"label node {nodes} {' '.join(labels)}", f"label node {nodes} {' '.join(keys)}")


def virtual_node(port: int) -> list[Fault]:
    config = f'InterlinkURL: "http://$gateway"\nInterlinkPort: "{port}"\nVKTokenFile: /opt/token\n'
    return [*GATEWAY, Manifest("virtual-node"), Extra(["idle", "--nodename", "hpc"], name="kubelet", config=config)]


def stale_edge_node(cut: str) -> list[Fault]:
    return [
        labelled("$node", "openyurt.io/is-edge-worker=true"),
        Kubectl(f"annotate node $node {AUTONOMY}=true", f"annotate node $node {AUTONOMY}-"),
        Manifest("yurt-manager"),
        WithoutNodeLifecycle(),
        HUB,
        Firewall("postrouting", f"ip daddr $api tcp dport 6443 {cut} drop"),
        Pause(92),
    ]


EDGE_SCENARIOS = [
    Scenario(
        "plugin-socket-missing",
        "a virtual node's gateway answers 502, as the plugin behind it has no socket",
        virtual_node(8080),
        [Expect("gateway-upstream-down", "url/http://$gateway:8080/pinglink", "network to it is fine", "node/hpc")],
    ),
    Scenario(
        "gateway-wants-token",
        "the same, but the gateway answers 401, which proves nothing more",
        virtual_node(8081),
        [],
        untested="url/http://$gateway:8081/pinglink",
        verdict="inconclusive",
        drawn=False,
    ),
    Scenario(
        "gateway-given-token",
        "the same, with a token file",
        [
            *virtual_node(8081),
            File("token", f"{TOKEN}\n"),
            File("token.yaml", "targets: [{url: 'http://$gateway:8081/pinglink', tokenFile: token}]"),
        ],
        [Expect("gateway-upstream-down", "url/http://$gateway:8081/pinglink", "502", "node/hpc")],
        "--config $state/token.yaml",
    ),
    Scenario(
        "edge-node-stale",
        "an OpenYurt node is cut off from the API server, and no controller marks it",
        stale_edge_node(""),
        [Expect("node-stale-ready", "node/$node", f"autonomous ({AUTONOMY}=true)")],
        uses="all",
    ),
    Scenario(
        "edge-site-closed",
        "no fault: an OpenYurt site can't be dialled from the cloud's nodes, and exec comes by a tunnel",
        [
            labelled("n3 n4", "openyurt.io/is-edge-worker=true", "apps.openyurt.io/nodepool=plant"),
            Firewall("input", SITE_ONLY.format("$api, 10.77.0.13, 10.77.0.14"), on="gpu"),
        ],
        [],
        untested="node/n3 node/n4",
    ),
    Scenario(
        "kubeedge-node-closed",
        "no fault: a KubeEdge node can't be dialled at all, not even for exec",
        [
            labelled("$node", "node-role.kubernetes.io/edge=", "node-role.kubernetes.io/agent="),
            Firewall("input", SITE_ONLY.format("$address")),
        ],
        [],
        untested="node/$node",
    ),
]
