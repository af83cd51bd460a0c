"""Finds the workloads that a Service selects although they run another program than the one that it is named for."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

from netprobe.kube.inventory.clients import Client
from netprobe.kube.inventory.pod_settings import MESH_CONTAINERS
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Inventory, Service
from netprobe.parsing import objects

NAMING_LABELS = ("app", "k8s-app", "name", "component", "app.kubernetes.io/name", "app.kubernetes.io/component")
VARIANT = re.compile(r"(-(canary|stable|baseline|primary|preview|blue|green|old|new|v\d+))+$")


def with_strangers(services: tuple[Service, ...], samples: list[Client]) -> tuple[Service, ...]:
    """`samples` has one pod of each workload."""
    running = {client.pod.workload: client for client in samples if client.pod.node and not client.pod.ending}
    index = Index(Inventory(pods=tuple(client.pod for client in running.values())))
    found = []
    for service in services:
        selected = [running[pod.workload] for pod in index.selected(service)]
        strangers = _strangers(service, selected) if len(selected) > 1 else ()
        found.append(replace(service, strangers=strangers) if strangers else service)
    return tuple(found)


def _strangers(service: Service, selected: list[Client]) -> tuple[str, ...]:
    def claim(client: Client) -> tuple[bool, float, str]:
        likeness = SequenceMatcher(None, service.name, refs.split(client.pod.workload)[1]).ratio()
        return not client.pod.batch, likeness, client.pod.workload

    owner = max(selected, key=claim)
    others = (client for client in selected if client is not owner)
    return tuple(sorted(client.pod.workload for client in others if _are_unrelated(owner.raw, client.raw)))


def _are_unrelated(first: objects.Pod, second: objects.Pod) -> bool:
    ours, theirs = _programs(first), _programs(second)
    if ours.keys() & theirs.keys():
        return False
    our_labels, their_labels = first.metadata.labels, second.metadata.labels
    shared_keys = (key for key in NAMING_LABELS if key in our_labels and key in their_labels)
    is_named_otherwise = any(_plain(our_labels[key]) != _plain(their_labels[key]) for key in shared_keys)
    return is_named_otherwise or set(ours.values()).isdisjoint(theirs.values())


def _programs(pod: objects.Pod) -> dict[str, str]:
    """The repository of each container's image, by the container's name."""
    containers = [box for box in pod.spec.containers if box.name not in MESH_CONTAINERS] or pod.spec.containers
    return {_plain(box.name): re.sub(r"(:[^/@]*)?(@.*)?$", "", box.image) for box in containers}


def _plain(name: str) -> str:
    """`web-canary` and `web-blue` are `web`."""
    return VARIANT.sub("", name)
