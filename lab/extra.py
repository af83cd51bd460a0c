"""A workload that a scenario adds, in the namespace `extra`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from lab import layout
from lab.cluster import Lab
from lab.faults import Site
from lab.shell import wait_for

CLIENTS = ("client", "worker", "operator", "idle", "listener")
PORT = 8080
PATIENCE = {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 60}
CONTAINER = {
    "image": layout.PYTHON_IMAGE,
    "volumeMounts": [{"name": "server", "mountPath": "/app"}, {"name": "config", "mountPath": "/config"}],
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}


def namespace(lab: Lab) -> object:
    """Linkerd's init container needs more than Pod Security's other levels allow."""
    level = "privileged" if lab.shape.linkerd else "restricted"
    metadata = {
        "name": "extra",
        "labels": {"pod-security.kubernetes.io/enforce": level},
        "annotations": {"scheduler.alpha.kubernetes.io/node-selector": ""},
    }
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def identity(name: str) -> str:
    return f"{name}.extra.serviceaccount.identity.linkerd.cluster.local"


@dataclass(frozen=True)
class Extra:
    """A Deployment that runs `server.py`, with a Service of the same name unless it is a client."""

    args: Sequence[str] = ("http", "8080")
    name: str = "extra"
    on: str = "node"
    """With `all`, it is a DaemonSet."""
    port: int = 80
    port_name: str = "http"
    target_port: int | str = PORT
    node_port: int = 0
    config: str = ""
    """The text of /config/file, which comes from a ConfigMap."""
    cpu_limit: str = ""
    env: Sequence[tuple[str, str]] = ()
    stand_in: Sequence[str] | None = None
    """Adds the stand-in for Linkerd's proxy. For a server: the port that it forwards to, and whom it admits."""
    injected: bool = False
    """Whether the real Linkerd adds its proxy."""
    fails: bool = False
    """Whether to wait for it to fail, not for it to be ready."""

    def apply(self, site: Site) -> None:
        site.lab.kubectl("apply -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": self._objects(site)}))
        wait_for(f"the pod of {self.name}", lambda: self._shows(site.lab), 90)

    def undo(self, site: Site) -> None:
        site.lab.kubectl(f"-n extra delete deployment,daemonset,service,configmap {self.name} --ignore-not-found")
        wait_for(f"the pod of {self.name} to go", lambda: not site.lab.get(f"-n extra pods -l app={self.name}"), 60)

    def _shows(self, lab: Lab) -> bool:
        pods = lab.get(f"-n extra pods -l app={self.name}")
        boxes = [box for pod in pods for box in pod["status"].get("containerStatuses", [])]
        if len(boxes) < (len(lab.nodes) if self.on == "all" else 1):
            return False
        if self.fails:
            return any(box["restartCount"] and "running" not in box["state"] for box in boxes)
        if self.args[0] in CLIENTS:
            return all(box["ready"] for box in boxes)
        if isinstance(self.target_port, str):
            return all(box["ready"] for box in boxes)
        slices = lab.get(f"-n extra endpointslices -l kubernetes.io/service-name={self.name}")
        return any(endpoint["conditions"]["ready"] for part in slices for endpoint in part["endpoints"] or [])

    def _objects(self, site: Site) -> list[object]:
        labels, meta = {"app": self.name}, {"name": self.name, "namespace": "extra"}
        notes = {"linkerd.io/inject": "enabled"} if self.injected else {}
        template = {"metadata": {"labels": labels, "annotations": notes}, "spec": self._pod(site)}
        kind = "DaemonSet" if self.on == "all" else "Deployment"
        specs: dict[tuple[str, str], object] = {
            ("apps/v1", kind): {"selector": {"matchLabels": labels}, "template": template}
        }
        if self.args[0] not in CLIENTS:
            port = {"name": self.port_name, "port": self.port, "targetPort": self.target_port}
            port |= {"nodePort": self.node_port} if self.node_port else {}
            specs["v1", "Service"] = {
                "selector": labels,
                "ports": [port],
                "ipFamilyPolicy": "PreferDualStack",
                "type": "NodePort" if self.node_port else "ClusterIP",
            }
        scripts = {name: (layout.SOURCE / name).read_text() for name in ("server.py", "stand_in.py")}
        return [
            namespace(site.lab),
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": meta, "automountServiceAccountToken": False},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta | {"name": "server"}, "data": scripts},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": {"file": site.fill(self.config)}},
            *(
                {"apiVersion": group, "kind": kind, "metadata": meta, "spec": spec}
                for (group, kind), spec in specs.items()
            ),
        ]

    def _pod(self, site: Site) -> object:
        container: dict[str, object] = CONTAINER | {
            "name": "server",
            "command": ["python3", "/app/server.py"],
            "args": [site.fill(word) for word in self.args],
            "env": [{"name": name, "value": site.fill(value)} for name, value in self.env],
            "ports": [{"containerPort": int(self.args[1]) if self.args[0] == "http" else PORT}],
        }
        if self.cpu_limit:
            container["resources"] = {"limits": {"cpu": self.cpu_limit}, "requests": {"cpu": "0"}}
        if self.args[0] == "listener":
            container["startupProbe"] = {"httpGet": {"port": PORT}, **PATIENCE}
        elif not self.fails and self.args[0] not in CLIENTS:
            # Through loopback, so that the pod is ready once it listens and stays so however unreachable it is.
            started = f"import socket; socket.create_connection(('127.0.0.1', {self.args[1]}))"
            container["startupProbe"] = {"exec": {"command": ["python3", "-c", started]}, **PATIENCE}
        place = (
            {"tolerations": [{"operator": "Exists"}]} if self.on == "all" else {"nodeName": site.nodes(self.on)[0].name}
        )
        return {
            **place,
            "serviceAccountName": self.name,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 1000,
                "seccompProfile": {"type": "RuntimeDefault"},
                "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}],
            },
            "terminationGracePeriodSeconds": 0,
            "initContainers": [] if self.stand_in is None else [self._stand_in(self.stand_in)],
            "containers": [container],
            "volumes": [
                {"name": "server", "configMap": {"name": "server"}},
                {"name": "config", "configMap": {"name": self.name}},
            ],
        }

    def _stand_in(self, settings: Sequence[str]) -> object:
        """A native sidecar, under the name by which the real one is recognised."""
        return CONTAINER | {
            "name": "linkerd-proxy",
            "restartPolicy": "Always",
            "command": [
                "python3",
                "/app/stand_in.py",
                identity(self.name),
                *([str(PORT)] if settings else []),
                *settings,
            ],
            "startupProbe": {"tcpSocket": {"port": 4191}, **PATIENCE},
        }
