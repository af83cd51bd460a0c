"""A cluster of plain documents, which the real inventory reader reads as it would an API server."""

import asyncio
from datetime import UTC, datetime

import msgspec

from netprobe.kube.client.api import Refusal
from netprobe.kube.inventory.reader import InventoryReader

NOW = 1_800_000_000


def stamp(second):
    return datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


RUNNING = {"running": {"startedAt": stamp(NOW - 5000)}}


class Cluster:
    def __init__(self):
        self.time = NOW
        self.objects = {}
        self.logs = {}
        self.log_requests = []
        self.refused = set()
        self.dead_kubelets = set()
        for name in ("default", "shop", "data", "dev"):
            self.add("namespaces", name, "")

    def add(self, plural, name, namespace="shop", meta=None, **body):
        document = {"metadata": {"name": name, "namespace": namespace, "uid": name, **(meta or {})}, **body}
        self.objects.setdefault(plural, {})[namespace, name] = document
        return document

    def service(self, name, port, namespace="shop", members=("",), **spec):
        """It selects `app: NAME`, and has a ready endpoint for each member."""
        address = f"10.96.0.{len(self.objects.get('services', ())) + 1}"
        spec = {"clusterIPs": [address], "selector": {"app": name}, "ports": [{"port": port}], **spec}
        self.add("services", name, namespace, spec=spec)
        endpoints = [{"addresses": ["10.244.9.9"], "hostname": member, "nodeName": "n1"} for member in members]
        labels = {"kubernetes.io/service-name": name}
        self.add("endpointslices", name, namespace, {"labels": labels}, ports=[{"port": port}], endpoints=endpoints)
        return address

    def pod(self, name="web", container=None, *, owner=None, labels=None, status=None, age=5000, **spec):
        """A Ready pod in `shop`, unless `status` says otherwise."""
        container = {"name": "app", **(container or {})}
        owners = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
        meta = {"labels": labels or {"app": name}, "ownerReferences": owners, "creationTimestamp": stamp(NOW - age)}
        ready = {
            "phase": "Running",
            "podIPs": [{"ip": f"10.244.1.{len(self.objects.get('pods', ())) + 1}"}],
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": container["name"], "ready": True, "state": RUNNING}],
        }
        spec = {"nodeName": "n1", "containers": [container], **spec}
        return self.add("pods", name, "shop", meta, spec=spec, status=ready | (status or {}))

    def job_pod(self, job, container=None, *, ended_ago, exit_code=1, **more):
        end = {"terminated": {"exitCode": exit_code, "finishedAt": stamp(NOW - ended_ago)}}
        status = {
            "phase": "Failed" if exit_code else "Succeeded",
            "conditions": [],
            "containerStatuses": [{"name": "app", "state": end}],
        }
        options = {"owner": ("Job", job), "status": status, "age": ended_ago + 5, "restartPolicy": "Never"}
        return self.pod(f"{job}-x", container, **options, **more)

    def cron_job(self, name, container, **spec):
        pod = {"restartPolicy": "Never", "containers": [{"name": "app", **container}]}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        self.add("cronjobs", name, spec={"jobTemplate": {"spec": {"template": template}}, **spec})

    def log(self, pod, text, ago=1, container="app"):
        lines = (f"{stamp(self.time - ago)} {line}\n" for line in text.splitlines())
        self.logs[pod, container] = self.logs.get((pod, container), "") + "".join(lines)

    def reader(self, *namespaces):
        return InventoryReader(self, namespaces, "netprobe")

    def now(self):
        return self.time

    async def list_all(self, path, kind, **_):
        *before, plural = path.split("/")
        namespace = before[-1] if before[-2] == "namespaces" else ""
        if plural in self.refused:
            raise Refusal(403, "forbidden")
        found = self.objects.get(plural, {}).items()
        return [msgspec.convert(document, kind) for (home, _), document in found if namespace in ("", home)]

    async def get(self, path, kind, **_):
        if path in ("/version", "/apis"):
            return {}
        *_, namespace, plural, name = path.split("/")
        if (namespace, name) not in self.objects.get(plural, {}):
            raise Refusal(404, "not found")
        return msgspec.convert(self.objects[plural][namespace, name], kind)

    async def get_text(self, path, **params):
        *_, namespace, _, name, _ = path.split("/")
        self.log_requests.append(name)
        if "pods/log" in self.refused:
            raise Refusal(403, "forbidden")
        if self.objects["pods"][namespace, name]["spec"]["nodeName"] in self.dead_kubelets:
            await asyncio.Event().wait()
        return self.logs.get((name, params["container"]), "")
