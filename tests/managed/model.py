"""A simulated cluster: plain documents for the real inventory reader, and a rule for which probes fail."""

import asyncio
from itertools import product

import msgspec

from netprobe.model.facts import Facts
from netprobe.model.note import Note, NoteKind
from netprobe.model.snapshot import Agent, AgentState, Network, Vantage
from tests.diagnosis import simulation as sim
from tests.kube.cluster import NOW, RUNNING, Cluster, env, stamp

LONG_AGO = stamp(NOW - 90_000)
WORKERS = ("w0", "w1", "w2", "w3", "w4")


class Model(Cluster):
    """`pods` formats an address from the numbers of a node and a pod, and `hosts` from that of a node."""

    def __init__(self, version, *, pods, hosts, services, api, has_pod_ranges=True):
        super().__init__()
        self.version, self.groups = version, {}
        self._pod_format, self._host_format, self._service_format = pods, hosts, services
        self._has_pod_ranges = has_pod_ranges
        self.node_numbers, self._pods_on = {}, {}
        self.resolver = services.format(10)
        self.keeps_logging = {}
        self.silent = {}
        """The state of the agents on each node where they don't answer."""
        self.drops = []
        """What fails by design, while the cluster is healthy."""
        self.add("namespaces", "kube-system", "")
        self.expose("default/kubernetes", {443: api[1]}, [], address=1, outside=api[0])

    def node(self, name, labels=None, annotations=None, taints=(), ready="True"):
        number = self.node_numbers[name] = len(self.node_numbers) + 1
        labels = {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name, **(labels or {})}
        spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
        if self._has_pod_ranges:
            spec["podCIDRs"] = [f"{self._pod_format.format(number, 0)}/24"]
        status = {
            "addresses": [{"type": "InternalIP", "address": self.host_of(name)}],
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": stamp(NOW - 9000)}],
        }
        meta = {"labels": labels, "annotations": annotations or {}, "creationTimestamp": LONG_AGO}
        self.add("nodes", name, "", meta, spec=spec, status=status)
        self.add("leases", name, "kube-node-lease", spec={"renewTime": stamp(NOW - (2 if ready == "True" else 9000))})

    def host_of(self, node):
        return self._host_format.format(self.node_numbers[node])

    def workload(self, name, nodes, labels=None, kind="Deployment", on_host=False, annotations=None, **container):
        namespace, name = name.split("/")
        labels = labels or {"app": name}
        self.objects["namespaces"].get(("", namespace)) or self.add("namespaces", namespace, "")
        spec = {"template": {"metadata": {"labels": labels}}, "replicas": len(nodes)}
        self.add(f"{kind.lower()}s", name, namespace, spec=spec)
        is_deployment = kind == "Deployment"
        owner = {"kind": "ReplicaSet", "name": f"{name}-7d9f"} if is_deployment else {"kind": kind, "name": name}
        meta = {
            "labels": labels | ({"pod-template-hash": "7d9f"} if is_deployment else {}),
            "annotations": annotations or {},
            "ownerReferences": [owner | {"controller": True}],
            "creationTimestamp": LONG_AGO,
        }
        pods = []
        for node in nodes:
            self._pods_on[node] = self._pods_on.get(node, 9) + 1
            own = self._pod_format.format(self.node_numbers[node], self._pods_on[node])
            status = {
                "phase": "Running",
                "podIPs": [{"ip": self.host_of(node) if on_host else own}],
                "conditions": [{"type": "Ready", "status": "True"}],
                "containerStatuses": [{"name": "app", "ready": True, "state": RUNNING}],
            }
            spec = {"nodeName": node, "hostNetwork": on_host, "containers": [{"name": "app", **container}]}
            pods.append(self.add("pods", f"{name}-{node}", namespace, dict(meta), spec=spec, status=status))
        return pods

    def on_each_node(self, name, **more):
        nodes = [name for (_, name), node in self.objects["nodes"].items() if not self._is_serverless(node)]
        return self.workload(name, nodes, **{"kind": "DaemonSet", "on_host": True} | more)

    def expose(self, name, ports, pods, address=0, protocols=("TCP",), selector=None, outside=(), **spec):
        namespace, name = name.split("/")
        address = self._service_format.format(address or 20 + len(self.objects["services"]))
        if pods and not selector:
            selector = {key: value for key, value in pods[0]["metadata"]["labels"].items() if "hash" not in key}
        named = [(f"{kind.lower()}-{port}", kind, port, target) for port, target in ports.items() for kind in protocols]
        declared = [{"name": n, "protocol": kind, "port": port, "targetPort": to} for n, kind, port, to in named]
        spec = {"clusterIPs": [address], "selector": selector or {}, "ports": declared, **spec}
        self.add("services", name, namespace, {"labels": selector or {}, "creationTimestamp": LONG_AGO}, spec=spec)
        endpoints = [{"addresses": [each]} for each in outside] + [
            {
                "addresses": [pod["status"]["podIPs"][0]["ip"]],
                "nodeName": pod["spec"]["nodeName"],
                "targetRef": {"kind": "Pod", "namespace": namespace, "name": pod["metadata"]["name"]},
            }
            for pod in pods
        ]
        served = [{"name": n, "protocol": kind, "port": target} for n, kind, _, target in named]
        meta = {"labels": {"kubernetes.io/service-name": name}}
        self.add("endpointslices", name, namespace, meta, ports=served, endpoints=endpoints)

    def dns(self, nodes, name="kube-system/coredns"):
        labels = {"k8s-app": "kube-dns"}
        pods = self.workload(name, nodes, labels) if nodes is not None else []
        self.expose("kube-system/kube-dns", {53: 53}, pods, 10, ("UDP", "TCP"), labels)

    def webhook(self, service, port=443):
        namespace, name = service.split("/")
        config = {"service": {"namespace": namespace, "name": name, "port": port}}
        hook = {"name": f"{name}.example.com", "clientConfig": config, "rules": [{"operations": ["CREATE"]}]}
        self.add("validatingwebhookconfigurations", name, "", webhooks=[hook])

    def metrics_server(self, nodes, port, namespace="kube-system"):
        self.expose(f"{namespace}/metrics-server", {443: port}, self.workload(f"{namespace}/metrics-server", nodes))
        service = {"namespace": namespace, "name": "metrics-server", "port": 443}
        self.add("apiservices", "v1beta1.metrics.k8s.io", "", spec={"service": service})

    def apply(self, document):
        plural = document["kind"].lower().removesuffix("y") + ("ies" if document["kind"].endswith("y") else "s")
        group, version = document["apiVersion"].split("/")
        self.groups.setdefault((group, version), set()).add(plural)
        meta = document["metadata"]
        self.objects.setdefault(plural, {})[meta.get("namespace", ""), meta["name"]] = document

    def with_shop(self):
        """The user's own application, which is the same on every platform."""
        self.expose("shop/orders", {80: 8080}, self.workload("shop/orders", WORKERS[1:3]))
        self.expose("shop/web", {80: 80}, self.workload("shop/web", WORKERS[2:4], env=env(ORDERS_URL="http://orders")))
        self.expose("shop/validator", {443: 9443}, self.workload("shop/validator", WORKERS[4:]))
        self.webhook("shop/validator")
        self.expose("shop/exporter", {9100: 9100}, self.workload("shop/exporter", WORKERS, None, "DaemonSet", True))
        return self

    async def get(self, path, kind, **params):
        if path == "/version":
            return {"gitVersion": self.version}
        if path == "/apis":
            return {"groups": [{"name": group, "versions": [{"version": version}]} for group, version in self.groups]}
        if plurals := self.groups.get(tuple(path.split("/")[2:])):
            return {"resources": [{"name": plural} for plural in plurals]}
        return await super().get(path, kind, **params)

    async def list_all(self, path, kind, **params):
        if path.endswith("/configmaps") and "fieldSelector" in params:
            wanted = params["fieldSelector"].removeprefix("metadata.name=")
            found = self.objects.get("configmaps", {}).items()
            return [msgspec.convert(document, kind) for (_, name), document in found if name == wanted]
        return await super().list_all(path, kind, **params)

    def survey(self, drops=lambda check: False, **snapshot):
        agents, inventory = [], asyncio.run(self._read())
        for node in (node for node in inventory.nodes if not node.unfit):
            in_pod, on_host = Vantage(node.name, Network.POD), Vantage(node.name, Network.HOST)
            if state := self.silent.get(node.name):
                agents += [Agent(vantage, state, Note(NoteKind.TEXT, text="no")) for vantage in (in_pod, on_host)]
                continue
            address = self._pod_format.format(self.node_numbers[node.name], 200)
            agents += [
                Agent(in_pod, AgentState.ANSWERED, None, (address,), 7979, Facts(resolvers=(self.resolver,))),
                Agent(on_host, AgentState.ANSWERED, None, node.addresses, 40000),
            ]
        return sim.survey(inventory, sim.either(drops, *self.drops), agents=tuple(agents), **snapshot)

    async def _read(self):
        """Twice, as a survey does, since only a log that goes on shows a call that still fails."""
        reader = self.reader()
        for _ in range(2):
            self.time += 3
            for (pod, line), ago in product(self.keeps_logging.items(), (2, 1)):
                self.log(pod, line, ago)
            inventory = await reader.with_all_logs(await reader.read())
        return inventory

    @staticmethod
    def _is_serverless(node):
        return node["metadata"]["labels"].get("eks.amazonaws.com/compute-type") == "fargate"
