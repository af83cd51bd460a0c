"""One node's first process: its network, its mounts, containerd, the kubelet and kube-proxy."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from lab import calico, cgroups, layout
from lab.cnis import OWN
from lab.settings import Settings, Shape
from lab.shell import run, start, wait_for

# The kubelet would write these machine-wide settings, so it is shown files that already hold its values.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def main(state: Path, node: layout.Node) -> None:
    settings = Settings.load(state)
    cgroups.enter_as_root([Path(group) for group in settings.cgroups[node.name]])
    home = state / node.name
    os.chdir(home)
    socket.sethostname(node.name)
    shape = settings.shape
    _lay_network(node)
    if shape.cni == OWN:
        _lay_overlay(node, layout.nodes(shape.nodes))
    if shape.dual_stack:
        _lay_ipv6(node, layout.nodes(shape.nodes))
    _mount(home)
    _start_containerd(home, node, shape)
    wait_for("the API server", (state / "api-ready").exists)
    kubelet = _start_kubelet(state, home, node, shape)
    pods = ",".join(shape.ranges(layout.POD_RANGE, layout.POD_RANGE_6))
    proxy = [f"--cluster-cidr={pods}", f"--proxy-mode={shape.proxy_mode}", "--oom-score-adj=0"]
    # At 0, kube-proxy leaves the machine-wide size of the conntrack table alone.
    start(["kube-proxy", f"--kubeconfig={state}/kubeconfig", "--conntrack-max-per-core=0", *proxy], home / "proxy.log")
    # As systemd would. A new kubelet registers its node again, if that has been deleted.
    while True:
        if os.wait()[0] == kubelet.pid:
            kubelet = _start_kubelet(state, home, node, shape)


def tunnel_routes(node: layout.Node, everyone: list[layout.Node]) -> list[str]:
    """The commands that give a node its way to each other node's pods, as flannel's VXLAN backend lays it."""
    return [
        command
        for peer in everyone
        if peer != node
        for command in (
            f"ip neigh replace {peer.tunnel_address} lladdr {peer.tunnel_mac} dev flannel.1 nud permanent",
            f"bridge fdb replace {peer.tunnel_mac} dev flannel.1 dst {peer.address}",
            f"ip route replace {peer.pod_range} via {peer.tunnel_address} dev flannel.1 onlink",
        )
    ]


def _lay_network(node: layout.Node) -> None:
    for command in (
        "ip link set lo up",
        f"ip addr add {node.address}/24 dev eth0",
        "ip link set eth0 up",
        f"ip route add default via {layout.API_ADDRESS}",
        "sysctl -w net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1",
    ):
        run(command)


def _lay_overlay(node: layout.Node, everyone: list[layout.Node]) -> None:
    tunnel = f"type vxlan id 1 local {node.address} dev eth0 dstport 8472 nolearning"
    for command in (
        f"ip link add flannel.1 address {node.tunnel_mac} {tunnel}",
        f"ip addr add {node.tunnel_address}/32 dev flannel.1",
        "ip link set flannel.1 up",
        *tunnel_routes(node, everyone),
        f"iptables -t nat -A POSTROUTING -s {layout.POD_RANGE} ! -d {layout.POD_RANGE} -j MASQUERADE",
    ):
        run(command)


def _lay_ipv6(node: layout.Node, everyone: list[layout.Node]) -> None:
    """Through the same tunnel."""
    run("sysctl -w net.ipv6.conf.all.forwarding=1 net.bridge.bridge-nf-call-ip6tables=1")
    run(f"ip addr add {node.address_6}/64 dev eth0 nodad")
    run(f"ip addr add {node.tunnel_address_6}/128 dev flannel.1 nodad")
    # A ClusterIP needs some route before kube-proxy's rules get to see it.
    run("ip -6 route add default dev eth0")
    for peer in (peer for peer in everyone if peer != node):
        run(f"ip neigh replace {peer.tunnel_address_6} lladdr {peer.tunnel_mac} dev flannel.1 nud permanent")
        run(f"ip route replace {peer.pod_range_6} via {peer.tunnel_address_6} dev flannel.1 onlink")
    run(f"ip6tables -t nat -A POSTROUTING -s {layout.POD_RANGE_6} ! -d {layout.POD_RANGE_6} -j MASQUERADE")


def _mount(home: Path) -> None:
    # /etc/resolv.conf may be a link into /run, so it is covered before /run is.
    (home / "resolv.conf").touch()
    run(["mount", "--bind", home / "resolv.conf", "/etc/resolv.conf"])
    run("mount -t tmpfs tmpfs /run")
    for name in ("lib", "log"):
        (home / name).mkdir()
        run(["mount", "--bind", home / name, f"/var/{name}"])
    v2 = cgroups.is_v2()
    run("umount --recursive /sys")
    run("mount -t sysfs sysfs /sys")
    cgroups.mount_inside_node(v2)
    for key, value in KUBELET_SYSCTLS.items():
        stand_in = home / key.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        if Path("/proc/sys", key).exists():
            run(["mount", "--bind", stand_in, f"/proc/sys/{key}"])
    run("mount --make-rshared /")


def _plugin(state: Path, node: layout.Node, shape: Shape) -> dict[str, object]:
    """flannel's plugin and kube-router each fill in the node's range and the MTU."""
    if shape.network.product == "calico":
        return calico.plugin(state, node)
    gateway = {"isDefaultGateway": True, "hairpinMode": True}
    if shape.network.product == "flannel":
        return {"type": "flannel", "delegate": gateway}
    bridge = {"type": "bridge", "bridge": shape.network.bridge, **gateway}
    if shape.network.product:
        return bridge | {"ipam": {"type": "host-local"}}
    ranges = [[{"subnet": subnet}] for subnet in shape.ranges(node.pod_range, node.pod_range_6)]
    return bridge | {"mtu": 1450, "ipam": {"type": "host-local", "ranges": ranges}}


def _start_containerd(home: Path, node: layout.Node, shape: Shape) -> None:
    config = {"cniVersion": "0.4.0", "name": "lab", "plugins": [_plugin(home.parent, node, shape)]}
    Path(layout.CNI_CONFIG).mkdir()
    Path(layout.CNI_CONFIG, "10-lab.conflist").write_text(json.dumps(config))
    (home / "containerd.toml").write_text(f"""
        version = 2
        [plugins."io.containerd.internal.v1.opt"]
        path = "/var/lib/containerd-opt"
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "localhost/pause:lab"
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
        cni.bin_dir = {json.dumps(str(home.parent / "cni-plugins"))}
        cni.conf_dir = {json.dumps(layout.CNI_CONFIG)}
    """)
    start(["containerd", "--config=containerd.toml"], home / "containerd.log")
    wait_for("containerd", lambda: run("ctr version"))
    for archive in sorted([*layout.IMAGES.glob("*.tar"), *home.parent.glob("images/*.tar")]):
        run(["ctr", "--namespace=k8s.io", "images", "import", archive])


def _start_kubelet(state: Path, home: Path, node: layout.Node, shape: Shape) -> subprocess.Popen[bytes]:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": False},
            "x509": {"clientCAFile": str(state / "ca.crt")},
        },
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "clusterDNS": [layout.DNS_CLUSTER_IP],
        "clusterDomain": "cluster.local",
        "resolvConf": str(home / "resolv.conf"),
        "volumePluginDir": "/var/lib/kubelet-plugins",
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "registerWithTaints": [{"key": "gpu", "effect": "NoSchedule"}] if node.labels["pool"] == "gpu" else [],
    }
    (home / "kubelet.json").write_text(json.dumps(config))
    labels = ",".join(f"{key}={value}" for key, value in node.labels.items())
    own = ",".join(shape.ranges(node.address, node.address_6))
    flags = [f"--kubeconfig={state}/kubeconfig", f"--node-ip={own}", f"--node-labels={labels}"]
    # Later releases have this as their default.
    flags.append("--container-runtime-endpoint=unix:///run/containerd/containerd.sock")
    return start(["kubelet", "--config=kubelet.json", *flags], home / "kubelet.log")


if __name__ == "__main__":
    main(Path(sys.argv[1]), layout.Node(int(sys.argv[2])))
