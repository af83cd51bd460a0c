"""A real API server and etcd on loopback, with no nodes and no controllers."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from lab import layout
from lab.install import install, obstacle
from lab.pki import write_credentials
from lab.shell import run, start, wait_for


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(words, log):
    process = start([layout.CONDA / "bin" / words[0], *words[1:]], log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


class ControlPlane:
    def __init__(self, folder, port):
        self.kubeconfig = folder / "kubeconfig"
        self.config = json.loads(self.kubeconfig.read_text())
        address = {"server": f"https://127.0.0.1:{port}", "tls-server-name": "kubernetes.default.svc"}
        self.config["clusters"][0]["cluster"] |= address
        self.kubeconfig.write_text(json.dumps(self.config))

    def kubectl(self, *words):
        return run([layout.CONDA / "bin/kubectl", f"--kubeconfig={self.kubeconfig}", *words])

    def allows(self, user, *words):
        command = [layout.CONDA / "bin/kubectl", f"--kubeconfig={self.kubeconfig}", "auth", "can-i", f"--as={user}"]
        answer = subprocess.run([*command, *words], capture_output=True, text=True).stdout
        return {"yes": True, "no": False}[answer.split()[0]]


@pytest.fixture(scope="session")
def control_plane(request, tmp_path_factory):
    if why := obstacle():
        (pytest.fail if request.config.getoption("--require-lab") else pytest.skip)(f"it comes with the lab: {why}")
    install()
    folder = tmp_path_factory.mktemp("control-plane")
    write_credentials(folder)
    port, client_port, peer_port = free_ports(3)
    clients = f"http://127.0.0.1:{client_port}"
    etcd = [
        "etcd",
        f"--data-dir={folder}/etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
    ]
    api_server = [
        "kube-apiserver",
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={folder}/api.crt",
        f"--tls-private-key-file={folder}/api.key",
        f"--client-ca-file={folder}/ca.crt",
        "--authorization-mode=RBAC",
        f"--service-account-key-file={folder}/sa.key",
        f"--service-account-signing-key-file={folder}/sa.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-cluster-ip-range={layout.SERVICE_RANGE}",
    ]
    plane = ControlPlane(folder, port)
    with running(etcd, folder / "etcd.log"), running(api_server, folder / "api.log"):
        wait_for("the API server", lambda: plane.kubectl("get", "--raw", "/readyz"))
        yield plane
