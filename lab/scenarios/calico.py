"""What differs on the real Calico: its address blocks, its route to each pod, and its own kinds of policy."""

from dataclasses import dataclass, replace

from lab.apps import Apps
from lab.cnis import Cni
from lab.extra import Extra
from lab.faults import Command, Fault, Firewall, Freeze, InTransit, Kubectl, Site
from lab.policies import Policies
from lab.scenario import Expect, ExpectCall, Scenario
from lab.scenarios.network import ALL_NODES
from lab.scenarios.public_reports import CLIENT, ORDERS
from lab.symptoms import Logs, Works

GUARDED: list[Fault] = [Apps([*ORDERS, CLIENT]), Policies("calico-guard-rails", namespace="apps"), Works("client")]
CALLER = "workload/apps/client"
FAILS = Logs("client", "could not reach")
FELIX_IS_UNREADY = (
    "-n kube-system wait pods -l lab=cni --field-selector spec.nodeName=$node --for=condition=Ready=false"
)
POOL = "patch ippools default-ipv4-ippool --type=merge --patch "


@dataclass(frozen=True)
class SessionsExpire:
    """Restarts every BGP session. BIRD would take minutes to give up on one that is filtered."""

    def apply(self, site: Site) -> None:
        for pod in site.lab.get("-n kube-system pods -l lab=cni"):
            birdcl = """birdcl -s /var/run/calico/bird.ctl restart '"Mesh*"'"""
            site.lab.kubectl(f"-n kube-system exec {pod['metadata']['name']} -- {birdcl}")

    def undo(self, site: Site) -> None:
        """They come back by themselves."""


POLICY_SCENARIOS = [
    Scenario(
        "guard-rails-hold",
        "no fault: a tier, a network set and a default deny, with the one call allowed",
        [],
        [],
        given=GUARDED,
        calls=[ExpectCall(CALLER, "service/apps/orders")],
    ),
    Scenario(
        "tier-without-pass",
        "a policy in a new tier denies one port, and has no rule that passes on the rest",
        [Policies("calico-tier-without-pass", namespace="apps"), FAILS],
        [Expect("policy-denied", CALLER, "platform.no-mail")],
        given=GUARDED,
    ),
    Scenario(
        "selector-misspelt",
        "the rule that admits a client has its label misspelt",
        [
            Kubectl(
                "-n apps patch networkpolicies.$calico_group allow-orders --type=json --patch "
                """'[{"op": "replace", "path": "/spec/ingress/0/source/selector", "value": "app == \\"cleint\\""}]'""",
                "version",
            ),
            FAILS,
        ],
        [Expect("policy-denied", CALLER, "admits app=cleint on 8080; client's pods have app=client")],
        given=GUARDED[:2],
    ),
    Scenario(
        "network-set-too-wide",
        "a list of banned addresses takes in the block of a server's node",
        [Policies("calico-set-too-wide", namespace="apps"), FAILS],
        [Expect("policy-denied", CALLER, "egress rule 1 of globalnetworkpolicy")],
        given=GUARDED,
    ),
    Scenario(
        "cluster-policy-denies",
        "a ClusterNetworkPolicy denies a port that a Calico policy allows",
        [Policies("cluster-policy-denies", namespace="apps"), FAILS],
        [Expect("policy-denied", f"clusternetworkpolicy.policy.networking.k8s.io/lockdown {CALLER}")],
        given=GUARDED,
    ),
    Scenario(
        "tunnel-filtered-under-allow-all",
        "a node drops VXLAN, where a GlobalNetworkPolicy selects every pod and allows everything",
        [Firewall("input", "udp dport $tunnel_port drop")],
        [Expect("overlay-broken", "node/$node")],
        given=[Policies("calico-allow-all")],
    ),
]
POD_ROUTE_LOST = Scenario(
    "pod-route-lost",
    "a node has lost its route to one of its pods",
    [Command("ip route del $pod_address")],
    [Expect("pod-network-broken", "workload/extra/extra node/$node", "has no route on $node", severity="warning")],
    given=[Extra()],
)
FELIX_HUNG = Scenario(
    "felix-hung",
    "a node's Felix has hung, so its pods carry on and a new one gets no network",
    [Freeze("calico-node"), Kubectl("version", "version", FELIX_IS_UNREADY)],
    [Expect("forwarding-broken", "node/$node", "New pods on $node get no network")],
)
NO_POOL = Scenario(
    "no-address-pool",
    "the only IP pool no longer selects a node",
    [
        Kubectl(
            POOL + """'{"spec": {"nodeSelector": "kubernetes.io/hostname != \\"$node\\""}}'""",
            POOL + """'{"spec": {"nodeSelector": "all()"}}'""",
        )
    ],
    [Expect("pod-sandbox-failing", "node/$node")],
)
# Only n2 and n3 share a subnet, and so have no tunnel between them.
CROSS_SUBNET_SCENARIOS = [
    Scenario(
        "tunnel-filtered",
        "a node drops VXLAN, and still reaches the pods of its own subnet",
        [Firewall("input", "udp dport $tunnel_port drop")],
        [Expect("overlay-broken", "node/$node", "where a tunnel carries it")],
        node="n2",
    ),
    Scenario(
        "tunnel-filtered-everywhere",
        "every node drops VXLAN",
        [Firewall("input", "udp dport $tunnel_port drop", on="all")],
        [Expect("overlay-broken", ALL_NODES, "where a tunnel carries it")],
    ),
    Scenario(
        "pods-dropped-within-subnet",
        "the network drops pods' addresses, which only the pair with no tunnel shows it",
        [InTransit("ip daddr 10.244.0.0/16 drop")],
        [Expect("overlay-broken", "node/n2 node/n3", "source and destination check")],
    ),
    Scenario(
        "pair-partitioned-within-subnet",
        "two hosts with no tunnel between them can't reach each other",
        [Firewall("input", "ip saddr $peer_address drop")],
        [Expect("network-partition", "node/n2 node/n3", "which no tunnel carries")],
        node="n2",
    ),
]
ON_CROSS_SUBNET = "healthy rollout host-firewalled pair-partitioned route-missing forward-rejects"
# The first two break the bridge, or the allocator that comes with it. Felix mends its tunnel's device in seconds.
NOT_ON_CALICO = ("bridge-netfilter-off", "addresses-exhausted", "tunnel-down", "tunnel-mac-stale")


def on_calico(network: Cni, usual: dict[str, Scenario]) -> dict[str, Scenario]:
    """`usual` are the scenarios of any CNI with such a network."""
    if network.backend == "cross-subnet":
        chosen = {name: replace(usual[name], node="n1") for name in ON_CROSS_SUBNET.split()}
        return chosen | {one.name: one for one in CROSS_SUBNET_SCENARIOS}
    chosen = {name: one for name, one in usual.items() if name not in NOT_ON_CALICO}
    if network.routes_by_bgp:
        [lapsed] = usual["bgp-filtered"].expects
        said = replace(lapsed, says="no BGP session is established on $node")
        *filters, wait = usual["bgp-filtered"].faults
        chosen["bgp-filtered"] = replace(
            usual["bgp-filtered"], faults=[*filters, SessionsExpire(), wait], expects=[said]
        )
        # With neither a bridge nor a tunnel, a node has no address among its pods' to show how far their packets get.
        for name in ("pods-dropped-in-transit", "pods-dropped-everywhere"):
            expects = [replace(each, or_else="forwarding-broken") for each in usual[name].expects]
            chosen[name] = replace(usual[name], expects=expects)
    # With BGP, the policies are in the other API group. Two scenarios show that it is read.
    policies = POLICY_SCENARIOS if network.tunnel else POLICY_SCENARIOS[:2]
    return chosen | {one.name: one for one in (POD_ROUTE_LOST, FELIX_HUNG, NO_POOL, *policies)}
