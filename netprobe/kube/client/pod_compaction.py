"""Saves memory on a long list of pods. Replicas are listed together, so each can share fields with the last."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import force_setattr

from netprobe.parsing import objects

READ_CONDITIONS = ("Ready", "PodScheduled")
OF_METADATA = ("namespace", "labels", "annotations", "owner_references")
OF_SPEC = ("containers", "init_containers", "volumes", "dns_config", "host_aliases", "node_selector", "affinity")


def compact(items: Sequence[object]) -> None:
    """Compact the pods among the items, in place."""
    pods = [item for item in items if isinstance(item, objects.Pod)]
    for pod in pods:
        pod.status.conditions[:] = [found for found in pod.status.conditions if found.type in READ_CONDITIONS]
    for before, pod in pairwise(pods):
        _share(before.metadata, pod.metadata, OF_METADATA)
        _share(before.spec, pod.spec, OF_SPEC)


def _share(before: objects.Part, part: objects.Part, fields: tuple[str, ...]) -> None:
    for name in fields:
        if (value := getattr(before, name)) == getattr(part, name):
            force_setattr(part, name, value)
