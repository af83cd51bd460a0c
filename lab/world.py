"""The lab's first process: the switch, the control plane, and the parent of every node.

It runs in its own network, mount and PID namespaces. The network has no route out, and when this process ends the
kernel ends all the others.
"""

import json
import os
import sys
import threading
from pathlib import Path

from lab import layout
from lab.settings import Settings, Shape
from lab.shell import reap_forever, run, start, wait_for

API_SERVER_FLAGS = [
    "--etcd-servers=http://127.0.0.1:2379",
    f"--advertise-address={layout.API_ADDRESS}",
    f"--secure-port={layout.API_PORT}",
    "--tls-cert-file=api.crt",
    "--tls-private-key-file=api.key",
    "--client-ca-file=ca.crt",
    "--authorization-mode=Node,RBAC",
    "--allow-privileged=true",
    "--service-account-key-file=sa.key",
    "--service-account-signing-key-file=sa.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--enable-admission-plugins=PodNodeSelector",
    "--admission-control-config-file=admission.json",
    "--kubelet-preferred-address-types=InternalIP",
    "--kubelet-client-certificate=admin.crt",
    "--kubelet-client-key=admin.key",
]
CONTROLLER_FLAGS = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
CONTROLLER_MANAGER = [
    "kube-controller-manager",
    *CONTROLLER_FLAGS,
    "--root-ca-file=ca.crt",
    "--service-account-private-key-file=sa.key",
    "--flex-volume-plugin-dir=flex",
]


def api_server(shape: Shape) -> list[str]:
    ranges = ",".join(shape.ranges(layout.SERVICE_RANGE, layout.SERVICE_RANGE_6))
    anonymous = f"--anonymous-auth={str(shape.anonymous).lower()}"
    # No kube-proxy runs beside it, so it reaches a mesh's webhooks by their endpoints.
    routing = f"--enable-aggregator-routing={str(shape.has_mesh).lower()}"
    return ["kube-apiserver", *API_SERVER_FLAGS, f"--service-cluster-ip-range={ranges}", anonymous, routing]


def main(state: Path) -> None:
    settings = Settings.load(state)
    os.chdir(state)
    if settings.tethered:
        threading.Thread(target=_end_with_owner, daemon=True).start()
    _lay_switch()
    for node in layout.nodes(settings.shape.nodes):
        _start_node(state, node)
    _start_control_plane(state, settings.shape)
    reap_forever()


def _end_with_owner() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def _lay_switch() -> None:
    run("mount -t tmpfs tmpfs /run")
    run("ip link set lo up")
    run(f"ip addr add {layout.OUTSIDE_ADDRESS}/32 dev lo")
    run("ip link add switch type bridge")
    run(f"ip addr add {layout.API_ADDRESS}/24 dev switch")
    run("ip link set switch up")
    # A new namespace inherits these from the machine. A switch that routed would mend missing routes on the nodes.
    run("sysctl -w net.bridge.bridge-nf-call-iptables=0 net.ipv4.ip_forward=0")


def _start_node(state: Path, node: layout.Node) -> None:
    (state / node.name).mkdir()
    run(f"ip netns add {node.name}")
    run(f"ip link add {node.name} type veth peer name eth0 netns {node.name}")
    run(f"ip link set {node.name} master switch up")
    unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = ["nsenter", f"--net=/run/netns/{node.name}", *unshare, sys.executable, "-m", "lab.node"]
    start([*command, str(state), str(node.number)], state / node.name / "node.log")


def _start_control_plane(state: Path, shape: Shape) -> None:
    # As on many real clusters, pods land on one pool unless their namespace says otherwise.
    selector = {"podNodeSelectorPluginConfig": {"clusterDefaultNodeSelector": "pool=general"}}
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodNodeSelector", "configuration": selector}],
    }
    (state / "admission.json").write_text(json.dumps(admission))
    start(["etcd", "--data-dir=etcd", "--unsafe-no-fsync"], state / "etcd.log")
    start(api_server(shape), state / "apiserver.log")
    wait_for("the API server", lambda: run("kubectl get --raw /readyz"))
    start(CONTROLLER_MANAGER, state / "controller-manager.log")
    start(["kube-scheduler", *CONTROLLER_FLAGS], state / "scheduler.log")
    (state / "api-ready").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
