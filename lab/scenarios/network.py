"""Faults of nodes, of the links between them, and of their Service proxies."""

from lab.extra import Extra
from lab.faults import Command, Firewall, Freeze, InTransit, Script
from lab.hosts import SLOW_CABLE
from lab.scenario import DNS, Expect, Scenario

GPU_POOL = "label/pool=gpu node/n3 node/n4"
ALL_NODES = "node/n1 node/n2 node/n3 node/n4"
ZONES = f"label/topology.kubernetes.io/zone=a label/topology.kubernetes.io/zone=b {ALL_NODES}"
A_TO_B = "ip saddr { 10.77.0.11, 10.77.0.13 } ip daddr { 10.77.0.12, 10.77.0.14 }"
TUNNEL_FILTERED = Firewall("input", "udp dport $tunnel_port drop")
LOSS = Firewall("prerouting", "iifname eth0 numgen random mod 100 < 20 drop")
GPU_LOSES_API_CLUSTER_IP = Firewall("prerouting", "ip daddr $api_cluster_ip drop", on="gpu")
MASQUERADE = "iptables -t nat -%s POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE"
LEASED = "mkdir -p /var/lib/cni/networks/lab; cd /var/lib/cni/networks/lab"
FORGET_NEIGHBOURS = "ip neigh flush nud reachable nud stale nud delay"
ADDRESSES_LEAKED = Script(
    f"{LEASED}; for n in $$(seq 2 254); do [ -e $prefix.$$n ] || echo leaked > $prefix.$$n; done",
    f"{LEASED}; grep -lx leaked 10.* | xargs -r rm",
)

NETWORK_SCENARIOS = [
    Scenario(
        "pool-loses-api-cluster-ip",
        "pods of the gpu pool time out to the API server's ClusterIP, and a workload there crashes for it",
        [GPU_LOSES_API_CLUSTER_IP, Extra(["client", "$api_cluster_ip:443"], name="validator", on="gpu", fails=True)],
        [
            Expect(
                "service-proxy-broken", f"{GPU_POOL} service/default/kubernetes", "pool=gpu", "workload/extra/validator"
            )
        ],
    ),
    Scenario(
        "cluster-ips-filtered",
        "no ClusterIP works from one node",
        [Firewall("prerouting", "ip daddr $services drop"), Firewall("output", "ip daddr $services drop")],
        [Expect("service-proxy-broken", "node/$node")],
    ),
    Scenario(
        "stale-service-rule",
        "half of one node's connections to a ClusterIP go nowhere",
        [Firewall("prerouting", "ip daddr 10.96.0.10 th sport & 2 == 2 drop")],
        [Expect("service-proxy-broken", "node/$node service/kube-system/kube-dns")],
        uses=DNS,
    ),
    Scenario(
        "host-firewalled",
        "a node drops everything from the other nodes, and still talks to the API server",
        [Firewall("input", "ip saddr { $other_addresses } drop")],
        [Expect("node-unreachable", "node/$node", "although the API server can")],
    ),
    Scenario(
        "cable-pulled",
        "a node's link is down",
        [Command("ip link set eth0 down", "ip link set eth0 up")],
        [Expect("node-unreachable", "node/$node")],
    ),
    Scenario(
        "pair-partitioned",
        "two hosts can't reach each other",
        [Firewall("input", "ip saddr $peer_address drop")],
        [Expect("network-partition", "node/$node node/$peer")],
    ),
    Scenario("tunnel-filtered", "a node drops VXLAN", [TUNNEL_FILTERED], [Expect("overlay-broken", "node/$node")]),
    Scenario(
        "tunnel-down",
        "a node's tunnel device is down",
        [Command("ip link set $tunnel down", "ip link set $tunnel up")],
        [Expect("overlay-broken", "node/$node", "$tunnel is down")],
    ),
    Scenario(
        "tunnel-mac-stale",
        "a node's tunnel has a new MAC that its peers don't know",
        [Command("ip link set flannel.1 address 02:00:00:00:ee:ee", "ip link set flannel.1 address $tunnel_mac")],
        [Expect("overlay-broken", "node/$node", "02:00:00:00:ee:ee")],
    ),
    Scenario(
        "route-missing",
        "a node has no route to one other node's pods",
        [Command("ip route del $peer_pods")],
        [Expect("overlay-broken", "node/$node", "no route to the pods of $peer")],
    ),
    Scenario(
        "overlay-down-everywhere",
        "every node drops VXLAN, which takes DNS down too",
        [Firewall("input", "udp dport $tunnel_port drop", on="all")],
        [Expect("overlay-broken", ALL_NODES, "any two nodes", "service/kube-system/kube-dns")],
    ),
    Scenario(
        "forward-policy-drops",
        "the FORWARD chain's policy is DROP, as Docker leaves it",
        [Command("iptables -P FORWARD DROP", "iptables -P FORWARD ACCEPT")],
        [Expect("forwarding-broken", "node/$node")],
    ),
    Scenario(
        "forward-rejects",
        "forwarded packets are rejected, as firewalld does",
        [Firewall("forward", "reject")],
        [Expect("forwarding-broken", "node/$node")],
    ),
    Scenario(
        "ip-forward-off",
        "net.ipv4.ip_forward is 0, which the start of any pod mends",
        [Command("sysctl -w net.ipv4.ip_forward=0", "sysctl -w net.ipv4.ip_forward=1")],
        [Expect("forwarding-broken", "node/$node", "ip_forward")],
        bears_churn=False,
    ),
    Scenario(
        "pod-bridge-down",
        "a node's pod bridge is down, which the start of any pod mends",
        [Extra(), Command("ip link set $bridge down", "ip link set $bridge up")],
        [Expect("forwarding-broken", "node/$node", "$bridge was down")],
        bears_churn=False,
    ),
    Scenario(
        "forward-drops-one-peer",
        "a node doesn't forward to one other node's pods",
        [Extra(on="peer"), Firewall("forward", "ip daddr $peer_pods drop")],
        [Expect("forwarding-broken", "node/$node", "$peer")],
    ),
    Scenario(
        "forward-allow-list",
        "a node forwards only DNS to pods",
        [Firewall("forward", "ip daddr 10.244.0.0/16 tcp dport != 53 tcp flags syn / syn,ack drop")],
        [Expect("forwarding-broken", "node/$node")],
    ),
    Scenario(
        "pods-cut-from-api",
        "a node's pods can't reach the API server's own address",
        [Firewall("forward", "ip daddr $api tcp dport 6443 drop")],
        [Expect("apiserver-unreachable", "node/$node", "their hosts reach it")],
    ),
    Scenario(
        "kubelet-cut-from-api",
        "a node can't reach the API server, so no agent starts there",
        [Firewall("postrouting", "ip daddr $api tcp dport 6443 drop")],
        [Expect("apiserver-unreachable", "node/$node", "Lease")],
    ),
    Scenario(
        "kubelet-port-filtered",
        "the API server can't reach a kubelet, so exec fails",
        [Firewall("input", "tcp dport 10250 drop")],
        [Expect("kubelet-unreachable", "node/$node")],
    ),
    Scenario(
        "kubelet-hung",
        "a kubelet has stopped answering, while its host and pods carry on",
        [Freeze("kubelet")],
        [Expect("kubelet-unreachable", "node/$node", "hung")],
    ),
    Scenario(
        "port-filtered",
        "one port is dropped between all nodes",
        [Firewall("forward", "iifname $pod_link tcp dport 8080 drop", on="all"), Extra()],
        [Expect("port-filtered", f"{ALL_NODES} service/shop/web service/extra/extra", "8080")],
    ),
    Scenario(
        "bridge-netfilter-off",
        "bridged packets skip the Service proxy's rules",
        [
            Extra(),
            Command("sysctl -w net.bridge.bridge-nf-call-iptables=0", "sysctl -w net.bridge.bridge-nf-call-iptables=1"),
        ],
        [Expect("bridge-netfilter-off", "node/$node", "bridge-nf-call-iptables=0")],
    ),
    Scenario(
        "egress-filtered",
        "a node's pods can't reach an outside target that the node can",
        [Firewall("forward", "ip daddr $outside drop")],
        [Expect("egress-broken", "node/$node")],
        "--target tcp://$outside:6443",
    ),
    Scenario(
        "masquerade-missing",
        "a node doesn't masquerade, so its pods lose all egress and the host keeps it",
        [Command(MASQUERADE % "D", MASQUERADE % "A")],
        [Expect("egress-broken", "node/$node", "gets as far as $prefix.1")],
        "--target tcp://$outside:6443",
    ),
    Scenario(
        "route-blackholed",
        "a node discards what it should send to one other node's pods",
        [Command("ip route replace blackhole $peer_pods")],
        [Expect("overlay-broken", "node/$node", "discards traffic for the pods of $peer")],
    ),
    Scenario(
        "interface-forwarding-off",
        "forwarding is off for a node's tunnel device alone",
        [Command("sysctl -w net/ipv4/conf/flannel.1/forwarding=0", "sysctl -w net/ipv4/conf/flannel.1/forwarding=1")],
        [Expect("forwarding-broken", "node/$node", "net.ipv4.conf.flannel/1.forwarding=0")],
    ),
    Scenario(
        "large-packets-dropped",
        "a node drops tunnel packets of over 1400 bytes",
        [Firewall("input", "udp dport $tunnel_port meta length > 1400 drop")],
        [Expect("mtu-blackhole", "node/$node", "is 1350 bytes")],
    ),
    Scenario(
        "uplink-mtu-low",
        "a node's uplink has too small an MTU for its tunnel",
        [Command("ip link set eth0 mtu 1400", "ip link set eth0 mtu 1500")],
        [Expect("mtu-blackhole", "node/$node", "eth0 has mtu 1400")],
    ),
    Scenario(
        "underlay-mtu-low",
        "the switch drops every tunnel packet of over 1460 bytes",
        [InTransit("udp dport $tunnel_port ip length > 1460 drop")],
        [Expect("mtu-blackhole", ALL_NODES, "is 1410 bytes")],
        uses="all",
    ),
    Scenario("lossy-node", "a node loses 20% of what it receives", [LOSS], [Expect("packet-loss", "node/$node")]),
    Scenario(
        "lossy-tunnel",
        "a node loses 20% of the tunnel packets that it sends",
        [Firewall("postrouting", "udp dport $tunnel_port numgen random mod 100 < 20 drop")],
        [Expect("packet-loss", "node/$node")],
    ),
    Scenario("slow-cable", "a node's cable adds 30 ms each way", SLOW_CABLE, [Expect("slow-link", "node/$node")]),
    Scenario(
        "zones-partitioned",
        "nothing passes from one zone to the other",
        [InTransit(f"{A_TO_B} drop")],
        [Expect("network-partition", ZONES, "can't connect to each other")],
        uses="all",
    ),
    Scenario(
        "zones-one-way",
        "one zone can't open connections to the other, which can to it",
        [InTransit(f"{A_TO_B} tcp flags syn / syn,ack drop; {A_TO_B} udp dport $tunnel_port drop")],
        [Expect("network-partition", ZONES, "zone=a) can't connect to n2, n4")],
        uses="all",
    ),
    Scenario(
        "low-ports-filtered",
        "only ports from 1024 up pass between nodes' pods, as with some security groups",
        [
            Extra(["http", "80"], target_port=80),
            Firewall("forward", "iifname $pod_link meta l4proto { tcp, udp } th dport < 1024 drop", on="all"),
        ],
        [Expect("port-filtered", f"{ALL_NODES} service/kube-system/kube-dns service/extra/extra", "1 to 1023")],
    ),
    Scenario(
        "kube-proxy-stuck",
        "a node's kube-proxy has stopped syncing, and misses a new Service",
        [Freeze("kube-proxy"), Extra(on="peer")],
        [Expect("service-proxy-broken", "node/$node", "has stopped syncing")],
    ),
    Scenario(
        "node-port-filtered",
        "a NodePort is dropped on one node",
        [Extra(node_port=30080), Firewall("prerouting", "tcp dport 30080 drop")],
        [Expect("service-proxy-broken", "node/$node service/extra/extra", "NodePort 30080")],
    ),
    Scenario(
        "address-taken",
        "a node has taken another's address as well as its own",
        [
            Script(mends=FORGET_NEIGHBOURS, on="all"),
            Script(mends=FORGET_NEIGHBOURS, on="world"),
            Command("ip addr add $peer_address/32 dev eth0", "ip addr del $peer_address/32 dev eth0"),
        ],
        [Expect("address-conflict", "node/$node node/$peer", "$node holds $peer_address")],
    ),
    Scenario(
        "bridge-overlaps-pods",
        "another bridge on a node, such as Docker's, covers a peer's pod range",
        [
            Script(
                "ip link add docker0 type bridge; ip link set docker0 up; "
                "ip addr add $peer_prefix.1/25 dev docker0; ip addr add $peer_prefix.254/25 dev docker0",
                "ip link del docker0",
            )
        ],
        [Expect("address-conflict", "node/$node node/$peer", "lies in the pod range of $peer")],
    ),
    Scenario(
        "pod-address-twice",
        "the CNI forgets that an address is in use, and gives it out again",
        [
            Extra(),
            Script(f"{LEASED}; it=$pod_address; rm $$it; printf $prefix.$$(($${{it##*.}} - 1)) > last_reserved_ip.0"),
            Extra(["http", "8070"], name="twin", target_port=8070),
        ],
        [Expect("address-conflict", "node/$node", "have the same address, $pod_address")],
    ),
    Scenario(
        "addresses-exhausted",
        "a node has leaked all its pod addresses",
        [ADDRESSES_LEAKED],
        [Expect("pod-sandbox-failing", "node/$node", "no IP addresses available")],
        bears_churn=False,
    ),
    Scenario(
        "captured-at-the-firewall",
        "a node drops VXLAN, and a capture shows that it does so itself",
        [TUNNEL_FILTERED],
        [Expect("overlay-broken", "node/$node", "last seen arriving on eth0 of $node, inside VXLAN")],
        "--capture",
    ),
    Scenario(
        "captured-in-transit",
        "the switch drops VXLAN to a node, and a capture shows that neither end does",
        [InTransit("ip daddr $address udp dport $tunnel_port drop")],
        [Expect("overlay-broken", "node/$node", "inside VXLAN, and never on $node")],
        "--capture",
    ),
]
