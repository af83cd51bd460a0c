"""Small clients and servers that a scenario adds, in the namespace `apps`. They run `caller.py`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lab import istio, layout
from lab.faults import Site
from lab.inside import pod_networks
from lab.shell import run, wait_for
from lab.symptoms import PATIENCE, POLL_SECONDS

NAMESPACE = "apps"
ON_HOST = {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}


@dataclass(frozen=True)
class Workload:
    name: str
    flags: str = ""
    """Of `caller.py`."""
    env: Sequence[str] = ()
    """Each as NAME=VALUE."""
    on: str = "node"
    """For a DaemonSet, a pool."""
    kind: str = "Deployment"
    replicas: int = 1
    labels: Mapping[str, str] = field(default_factory=dict)
    """Beside `app`, which is its name."""
    init: str = ""
    """The flags of an init container."""
    sidecar: str = ""
    """The flags of a second container."""
    spec: Mapping[str, object] = field(default_factory=dict)
    """More of the pod's spec."""
    gets_ready: bool = True

    def manifest(self, site: Site) -> dict[str, object]:
        labels = {"app": self.name, **self.labels}
        spec: dict[str, object] = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": self._pod(site)},
        }
        if self.kind != "DaemonSet":
            spec["replicas"] = self.replicas
        if self.kind == "StatefulSet":
            spec |= {"serviceName": self.name, "podManagementPolicy": "Parallel"}
        metadata = {"name": self.name, "labels": labels}
        return {"apiVersion": "apps/v1", "kind": self.kind, "metadata": metadata, "spec": spec}

    def pods_wanted(self, site: Site) -> int:
        return len(site.nodes(self.on)) if self.kind == "DaemonSet" else self.replicas

    def _pod(self, site: Site) -> dict[str, object]:
        containers = [self._container(self.name, self.flags)]
        if self.sidecar:
            containers.append(self._container("sidecar", self.sidecar))
        pod: dict[str, object] = {
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "initContainers": [self._container("wait", self.init)] if self.init else [],
            "containers": containers,
            "volumes": [{"name": "code", "configMap": {"name": "code"}}],
        }
        if self.kind == "DaemonSet":
            pod["nodeSelector"] = {"pool": self.on}
        else:
            pod["nodeName"] = site.nodes(self.on)[0].name
        return pod | dict(self.spec)

    def _container(self, name: str, flags: str) -> dict[str, object]:
        settings = [setting.partition("=") for setting in self.env]
        return {
            "name": name,
            "image": layout.PYTHON_IMAGE,
            "command": ["python3", "/app/caller.py"],
            "args": flags.split(),
            "env": [{"name": variable, "value": value} for variable, _, value in settings],
            "volumeMounts": [{"name": "code", "mountPath": "/app"}],
        }


@dataclass(frozen=True)
class Service:
    name: str
    port: int
    protocol: str = "TCP"
    spec: Mapping[str, object] = field(default_factory=dict)
    """More of its spec. By default it selects the workload of the same name."""

    def manifest(self, site: Site) -> dict[str, object]:
        spec = {"selector": {"app": self.name}, "ports": [{"port": self.port, "protocol": self.protocol}], **self.spec}
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": self.name}, "spec": spec}


@dataclass(frozen=True)
class Apps:
    """Creates the objects together and in order, and waits for the pods."""

    objects: Sequence[Service | Workload]

    def apply(self, site: Site) -> None:
        anywhere = {"scheduler.alpha.kubernetes.io/node-selector": ""}
        meshed = istio.NAMESPACE_LABELS.get(site.lab.shape.istio, {})
        code = {"caller.py": (layout.SOURCE / "caller.py").read_text()}
        shared: list[dict[str, object]] = [
            {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": NAMESPACE, "annotations": anywhere, "labels": meshed},
            },
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": code},
        ]
        self._send(site, "apply", shared + [thing.manifest(site) for thing in self.objects])
        wait_for(f"the pods of {', '.join(self._workloads())}", lambda: self._are_up(site), PATIENCE, POLL_SECONDS)

    def undo(self, site: Site) -> None:
        self._send(site, "delete --ignore-not-found", [thing.manifest(site) for thing in self.objects])
        pods = f"-n {NAMESPACE} pods -l 'app in ({','.join(self._workloads())})'"
        wait_for("the pods to go", lambda: not site.lab.get(pods), PATIENCE, POLL_SECONDS)

    def _workloads(self) -> dict[str, Workload]:
        return {thing.name: thing for thing in self.objects if isinstance(thing, Workload)}

    def _send(self, site: Site, verb: str, items: list[dict[str, object]]) -> None:
        site.lab.kubectl(
            f"-n {NAMESPACE} {verb} -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        )

    def _are_up(self, site: Site) -> bool:
        ready = []
        for pod in site.lab.get(f"-n {NAMESPACE} pods"):
            conditions = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}
            if conditions.get("Ready") == "True":
                ready.append(pod["metadata"]["labels"]["app"])
        awaited = [workload for workload in self._workloads().values() if workload.gets_ready]
        return all(ready.count(workload.name) == workload.pods_wanted(site) for workload in awaited)


@dataclass(frozen=True)
class InPod:
    """A command in the network of a workload's pod."""

    app: str
    breaks: str
    mends: str

    def apply(self, site: Site) -> None:
        self._run(site, self.breaks)

    def undo(self, site: Site) -> None:
        self._run(site, self.mends)

    def _run(self, site: Site, command: str) -> None:
        [pod] = site.lab.get(f"-n {NAMESPACE} pods -l app={self.app}")
        network = pod_networks(site.lab)[pod["status"]["podIP"]]
        run(["nsenter", f"--net={network}", *site.fill(command).split()])
