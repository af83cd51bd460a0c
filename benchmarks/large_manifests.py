"""What `netprobe policy` takes for generated manifests of 2,000 workloads, in several shapes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml

WORKLOADS, PEERS, PORT = 2000, (1, 2, 5), 8080
Manifest = dict[str, Any]


class Shape(NamedTuple):
    name: str
    namespaces: int
    has_own_policies: bool = False
    has_default_deny: bool = False
    mesh: str = ""


SHAPES = (
    Shape("No policies", namespaces=20),
    Shape("Default-deny in 200 namespaces", namespaces=200, has_default_deny=True),
    Shape("A policy each, in one namespace", namespaces=1, has_own_policies=True),
    Shape("Istio, a policy each", namespaces=20, mesh="istio"),
    Shape("Linkerd, a Server and a policy each", namespaces=20, mesh="linkerd"),
)


def manifest(version: str, kind: str, namespace: str, name: str, spec: Manifest) -> Manifest:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def manifests(shape: Shape, is_changed: bool) -> Iterator[Manifest]:
    """Each workload has a Service, and calls three others of its namespace. The change breaks the calls to one."""
    size = WORKLOADS // shape.namespaces
    for home in (f"team-{number}" for number in range(shape.namespaces)):
        injection = {"istio": {"labels": {"istio-injection": "enabled"}}}.get(shape.mesh, {})
        injection = {"annotations": {"linkerd.io/inject": "enabled"}} if shape.mesh == "linkerd" else injection
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home, **injection}}
        if shape.has_default_deny:
            yield network_policy(home, "default-deny", {}, [], [])
            yield network_policy(home, "within", {}, [{"podSelector": {}}], [{"podSelector": {}}])
        for number in range(size):
            servers, clients = ([f"app-{(number + way * step) % size}" for step in PEERS] for way in (1, -1))
            is_broken = is_changed and (home, number) == ("team-0", 0)
            yield from workload(home, f"app-{number}", servers, port=81 if is_broken else 80)
            yield from policies(shape, home, f"app-{number}", clients[is_broken:], servers)


def workload(home: str, name: str, servers: list[str], port: int) -> Iterator[Manifest]:
    container = {
        "name": "app",
        "image": f"example.com/{name}:1",
        "ports": [{"name": "http", "containerPort": PORT}],
        "env": [{"name": f"PEER{number}_URL", "value": f"http://{server}/"} for number, server in enumerate(servers)],
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}}
    yield manifest("apps/v1", "Deployment", home, name, {"selector": selecting(name), "template": template})
    ports = [{"name": "http", "port": port, "targetPort": PORT}]
    yield manifest("v1", "Service", home, name, {"selector": {"app": name}, "ports": ports})


def policies(shape: Shape, home: str, name: str, clients: list[str], servers: list[str]) -> Iterator[Manifest]:
    if shape.has_own_policies:
        sources, targets = ([{"podSelector": selecting(peer)} for peer in peers] for peers in (clients, servers))
        yield network_policy(home, name, selecting(name), sources, targets)
    if shape.mesh == "istio":
        source = {"principals": [f"cluster.local/ns/{home}/sa/{client}" for client in clients]}
        spec = {"selector": selecting(name), "rules": [{"from": [{"source": source}]}]}
        yield manifest("security.istio.io/v1", "AuthorizationPolicy", home, name, spec)
    if shape.mesh == "linkerd":
        yield manifest(
            "policy.linkerd.io/v1beta3", "Server", home, name, {"podSelector": selecting(name), "port": "http"}
        )
        admitted = {"meshTLS": {"serviceAccounts": [{"name": client} for client in clients]}}
        spec = {"server": {"name": name}, "client": admitted}
        yield manifest("policy.linkerd.io/v1beta1", "ServerAuthorization", home, name, spec)


def selecting(name: str) -> Manifest:
    return {"matchLabels": {"app": name}}


def network_policy(home: str, name: str, pods: Manifest, sources: list[Manifest], targets: list[Manifest]) -> Manifest:
    system = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}}
    dns = {"to": [system], "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53}]}
    spec = {
        "podSelector": pods,
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": sources, "ports": [{"port": PORT}]}] if sources else [],
        "egress": [{"to": targets, "ports": [{"port": PORT}]}, dns] if targets else [],
    }
    return manifest("networking.k8s.io/v1", "NetworkPolicy", home, name, spec)


def write(path: Path, shape: Shape, is_changed: bool) -> None:
    # Through JSON, or parts that are shared would be written as aliases.
    plain = json.loads(json.dumps(list(manifests(shape, is_changed))))
    path.write_text(yaml.dump_all(plain, Dumper=yaml.CSafeDumper))


def measured(expected_exit: int, *words: str | Path) -> str:
    """Run the command, and read all that it prints from a pipe."""
    command = [sys.executable, "-m", "netprobe", "policy", *map(str, words)]
    began, size = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.stdout and (piece := os.read(process.stdout.fileno(), 2**20)):
            size += len(piece)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected_exit:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    printed = f", {size / 1e6:,.0f} MB" if size > 1e6 else ""
    seconds = time.monotonic() - began
    return f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f}), {usage.ru_maxrss / 1024:.0f} MiB{printed}"


def main() -> None:
    print("| Shape | Text | JSON | `--baseline` |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        # An installed package has its bytecode. This run, which isn't counted, makes it.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder)
        modules = "netprobe.cli.policy_review, netprobe.gate.manifest_calls, netprobe.kube.inventory.manifest_calls"
        subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)
        old, new = Path(folder, "old.yaml"), Path(folder, "new.yaml")
        for shape in SHAPES:
            # In a process of its own, since a child's peak memory counts what it had of its parent's at the start.
            with ProcessPoolExecutor(1) as pool:
                list(pool.map(write, (old, new), (shape, shape), (False, True)))
            figures = (measured(0, new), measured(0, new, "--format", "json"), measured(1, new, "--baseline", old))
            print(f"| {shape.name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
