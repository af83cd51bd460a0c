"""The scenarios as they go on a real CNI, and those that only a CNI with no tunnel has."""

from dataclasses import dataclass, replace

from lab.cnis import CNIS
from lab.faults import Firewall, InTransit, Site
from lab.scenario import Expect, Scenario
from lab.scenarios.calico import on_calico
from lab.scenarios.network import ALL_NODES
from lab.scenarios.policies import SHUT_OFF
from lab.settings import Shape
from lab.shell import say, wait_for

ROUTED_SCENARIOS = [
    Scenario(
        "pods-dropped-in-transit",
        "the network drops what is addressed to a node's pods, as a cloud's check of addresses does",
        [InTransit("ip daddr $pods drop")],
        [Expect("overlay-broken", "node/$node")],
    ),
    Scenario(
        "pods-dropped-everywhere",
        "the same for every node",
        [InTransit("ip daddr 10.244.0.0/16 drop")],
        [Expect("overlay-broken", ALL_NODES, "any two nodes", "service/kube-system/kube-dns")],
    ),
    Scenario(
        "large-frames-dropped",
        "the network drops packets of over 1400 bytes on their way to a node's pods",
        [InTransit("ip daddr $pods ip length > 1400 drop")],
        [Expect("mtu-blackhole", "node/$node", "is 1400 bytes")],
    ),
]


@dataclass(frozen=True)
class RoutesLapse:
    """Waits for the node to lose its routes, and afterwards to have them again."""

    def apply(self, site: Site) -> None:
        say("waiting for BGP to withdraw the routes, which may take two minutes")
        wait_for(
            "the routes to lapse", lambda: " via " not in site.lab.on(site.node, "ip route show root 10.244.0.0/16")
        )

    def undo(self, site: Site) -> None:
        for fault in NO_BGP:
            fault.undo(site)
        site.lab.lay_routes(site.node)


NO_BGP = [Firewall(hook, "tcp dport 179 reject with tcp reset") for hook in ("input", "output")]
BGP_FILTERED = Scenario(
    "bgp-filtered",
    "a node's firewall closes BGP's port, and its routes are withdrawn",
    [*NO_BGP, RoutesLapse()],
    [Expect("overlay-broken", "node/$node", "TCP port 179")],
)
ON_EVERY_CNI = """
    healthy rollout unusual-services pool-loses-api-cluster-ip cluster-ips-filtered host-firewalled pair-partitioned
    route-missing forward-policy-drops forward-rejects ip-forward-off pods-cut-from-api kubelet-port-filtered
    port-filtered bridge-netfilter-off egress-filtered lossy-node zones-partitioned addresses-exhausted endpoint-dead
    dns-replica-hung
"""
WITH_A_TUNNEL = "tunnel-filtered tunnel-down tunnel-mac-stale large-packets-dropped captured-in-transit"


def on_cni(cni: str, usual: dict[str, Scenario]) -> list[Scenario]:
    network = CNIS[cni]
    chosen = {name: usual[name] for name in (ON_EVERY_CNI + WITH_A_TUNNEL * bool(network.tunnel)).split()}
    chosen |= {one.name: one for one in ([] if network.tunnel else ROUTED_SCENARIOS)}
    # A real CNI adds rules that accept its pods' traffic.
    chosen["forward-policy-drops"] = replace(usual["forward-policy-drops"], expects=[])
    if network.routes_by_bgp:
        chosen[BGP_FILTERED.name] = BGP_FILTERED
    if network.enforces_policies:
        for one in (usual["worker-denied-by-policy"], usual["denied-on-purpose"]):
            chosen[one.name] = replace(one, faults=[fault for fault in one.faults if fault is not SHUT_OFF])
    else:
        chosen["policy-not-enforced"] = usual["policy-not-enforced"]
    if network.product == "calico":
        chosen = on_calico(network, chosen)
    return [replace(one, name=f"{name}@{cni}", shape=Shape(cni=cni)) for name, one in chosen.items()]
