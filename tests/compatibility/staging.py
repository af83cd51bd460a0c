"""Pods that run nothing, whose sockets the test itself opens."""

import json

from lab.inside import pod_networks


def apply(lab, objects, verb="apply --server-side"):
    return lab.kubectl(f"{verb} -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def namespace(name, **labels):
    notes = {"scheduler.alpha.kubernetes.io/node-selector": ""}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels, "annotations": notes}}


def idle_pod(home, name, node, labels, container=None, notes=None):
    """With its own service account."""
    metadata = {"name": name, "namespace": home}
    spec = {
        "nodeName": node,
        "serviceAccountName": name,
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "app", "image": "localhost/pause:lab", **(container or {})}],
    }
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata | {"labels": labels, "annotations": notes or {}},
            "spec": spec,
        },
    ]


def places_of(lab, pods):
    """Each one's address and node, and apart from those, its network."""
    places = {
        pod["metadata"]["name"]: {"address": pod["status"]["podIP"], "node": pod["spec"]["nodeName"]} for pod in pods
    }
    networks = pod_networks(lab)
    return places, {name: networks[place["address"]] for name, place in places.items()}


def trimmed(thing):
    """As the API server has it, less what no evaluator reads."""
    kept = ("name", "namespace", "labels", "annotations", "creationTimestamp")
    metadata = {key: value for key, value in thing["metadata"].items() if key in kept}
    dropped = {"status"} if thing["kind"] in ("Pod", "Namespace") else set()
    return {key: value for key, value in thing.items() if key not in dropped} | {"metadata": metadata}
