"""Looks for why no controller marks a node whose Lease has expired."""

import re
from collections.abc import Iterator
from contextlib import suppress

from netprobe.kube.client.api import Refusal, Source
from netprobe.model.inventory import STALE_SECONDS
from netprobe.model.note import Note, NoteKind
from netprobe.parsing import objects
from netprobe.platforms import registry

LEADER = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
STAND_INS = [name for platform in registry.EDGE_PLATFORMS for name in platform.node_controllers]
TURNED_OFF = re.compile(r"--controllers[= ]\S*(?<![\w])(-node-?lifecycle(?:-controller)?)\b")
GRACE = re.compile(r"--node-monitor-grace-period[= ](\d*h[\dms]*|(?:[2-9]|\d\d+)m[\ds]*|\d{3,}s)")


async def signs(api: Source, pods: list[objects.Pod], deployments: list[objects.Workload]) -> tuple[Note, ...]:
    found = [*_of_flags(pods), *_of_stand_ins(deployments)]
    with suppress(Refusal):
        renewed = objects.seconds((await api.get(LEADER, objects.Lease)).spec.renew_time)
        if renewed and api.now() - renewed > STALE_SECONDS:
            found.append(Note(NoteKind.NO_LEADER))
    return tuple(dict.fromkeys(found))


def _of_flags(pods: list[objects.Pod]) -> Iterator[Note]:
    for pod in pods:
        for container in pod.spec.containers:
            if "kube-controller-manager" not in (container.name, pod.metadata.labels.get("component")):
                continue
            line = " ".join([*container.command, *container.args])
            if off := TURNED_OFF.search(line):
                yield Note(NoteKind.CONTROLLER_OFF, value=off[1])
            if grace := GRACE.search(line):
                yield Note(NoteKind.LONG_GRACE, value=grace[1])
            if pod.status.condition("Ready").status == "False":
                yield Note(NoteKind.CONTROLLER_UNREADY, name=pod.metadata.name)


def _of_stand_ins(deployments: list[objects.Workload]) -> Iterator[Note]:
    for deployment in deployments:
        meta = deployment.metadata
        if meta.name in STAND_INS:
            kind = NoteKind.STAND_IN_RUNS if deployment.status.ready_replicas else NoteKind.STAND_IN_DOWN
            yield Note(kind, name=f"{meta.namespace}/{meta.name}")
