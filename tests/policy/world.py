"""Small clusters, written as manifests and read as users' are."""

import json
from dataclasses import replace

from netprobe.kube.inventory.from_manifests import Manifests
from netprobe.model.flow import Flow, FlowEnd
from netprobe.policy.fixes import write_fix
from netprobe.policy.judge import Judge
from netprobe.policy.matrix import Matrix
from netprobe.report.matrix import as_json

VERSIONS = {
    "NetworkPolicy": "networking.k8s.io/v1",
    "AdminNetworkPolicy": "policy.networking.k8s.io/v1alpha1",
    "BaselineAdminNetworkPolicy": "policy.networking.k8s.io/v1alpha1",
    "PeerAuthentication": "security.istio.io/v1",
    "GRPCRoute": "gateway.networking.k8s.io/v1",
    "Pod": "v1",
}
LINKERD = {"annotations": {"linkerd.io/inject": "enabled"}}
SIDECAR = {"labels": {"sidecar.istio.io/inject": "true"}}
AMBIENT = {"labels": {"istio.io/dataplane-mode": "ambient"}}


def thing(kind, name, spec, version=None, **meta):
    namespace, _, name = name.rpartition("/")
    metadata = {"name": name, "namespace": namespace or "shop", **meta}
    version = version or VERSIONS.get(kind, "policy.linkerd.io/v1beta3")
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def pod(name, meta=None, notes=None, container=None, **spec):
    short, meta = name.rpartition("/")[2], meta or {}
    ports = [{"name": "api", "containerPort": 8080}, {"name": "stats", "containerPort": 9125, "protocol": "UDP"}]
    spec = {"serviceAccountName": short, "containers": [{"name": "app", "ports": ports, **(container or {})}], **spec}
    labels, notes = {"app": short} | meta.get("labels", {}), meta.get("annotations", {}) | (notes or {})
    return thing("Pod", name, spec, labels=labels, annotations=notes)


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def app(name):
    return {"matchLabels": {"app": name}}


def matrix(inventory):
    """As `policy --format json` lists it."""
    found = Matrix(inventory)
    return json.loads("".join(as_json(found, {"workloads": found.workloads}, {"caveats": []})))


class World:
    def __init__(self, *documents, more=""):
        self.documents, self.more = documents, more
        manifests = Manifests()
        manifests.add("world.json", json.dumps(documents))
        manifests.add("more.yaml", more)
        self.unplaced = inventory = manifests.inventory()
        pods = tuple(
            replace(one, addresses=(f"10.1.0.{number}",), node=f"n{number}")
            for number, one in enumerate(sorted(inventory.pods, key=lambda one: one.name), 1)
        )
        self.parties = {one.name: FlowEnd.of(one) for one in pods}
        self.inventory = replace(inventory, pods=pods)
        self.judge = Judge(self.inventory)

    def call(self, client="web", server="db", port=8080, **details):
        client, server = (self.parties.get(one) or FlowEnd(addresses=(one,)) for one in (client, server))
        return Flow(client, server, port, **details)

    def ruling(self, *ends, **details):
        return self.judge.judge(self.call(*ends, **details)).ruling

    def answer(self, *ends, **details):
        """A denial is also put right by its own fix, read back from the YAML that a user would apply."""
        answer = self.ruling(*ends, **details).answer
        if answer == "deny":
            assert not self.fixed(*ends, **details).ruling(*ends, **details).denies
        return answer

    def fix(self, *ends, **details):
        return write_fix(self.judge, [self.call(*ends, **details)])

    def fixed(self, *ends, **details):
        return World(*self.documents, more=f"{self.more}---\n{self.fix(*ends, **details)}")
