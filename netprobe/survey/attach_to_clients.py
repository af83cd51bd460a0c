"""`map --attach`: probes each call from inside one pod of its client."""

import asyncio
from collections import defaultdict
from dataclasses import replace

from netprobe.errors import NetprobeError
from netprobe.kube.agents.attach import probe_from_inside
from netprobe.kube.client.api import Api
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Pod, Untested
from netprobe.model.messages import Order, Request
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.snapshot import Check, Observation, Role, Snapshot
from netprobe.plan import checks
from netprobe.plan.checks import RETESTS
from netprobe.plan.sweep import is_probed
from netprobe.policy.flows import is_member
from netprobe.routes.calls import Call, vantage_of
from netprobe.routes.clients import Clients
from netprobe.routes.known_calls import known_calls

MOST_CLIENTS, AT_ONCE = 30, 6
MOST_MEMBERS = 8
STAYS = (
    "attaching to one pod of each of {count} clients, by exec where ephemeral containers are forbidden. Such a "
    "container exits by itself, but its entry stays in the pod's spec until the pod is replaced"
)


def plan(snapshot: Snapshot) -> tuple[dict[str, list[Check]], list[Untested]]:
    """The checks to send, by pod. Only Services are probed, as by the agents."""
    index = Index(snapshot.inventory, snapshot.agents)
    failing = {route.check.client for route in Clients(snapshot, index).routes if route.failures}
    planned: dict[str, list[Check]] = defaultdict(list)
    for call in known_calls(snapshot, index):
        running = [pod for pod in index.client_pods(call.client) if pod.addresses and not pod.ending and not pod.skip]
        # The cluster's own pods are left as they are, unless they fail or were asked about.
        namespace = refs.split(call.client)[0]
        is_spared = namespace == "kube-system" and namespace not in snapshot.namespaces
        if running and (not is_spared or any(pod.ref in failing for pod in running)):
            pod = min(running, key=lambda pod: (pod.ref not in failing, not pod.trouble, pod.name))
            planned[pod.ref] += _checks(index, call, pod)
    pods = sorted((pod for pod in planned if planned[pod]), key=lambda pod: (pod not in failing, pod))
    too_many = Note(NoteKind.MANY_CLIENTS, value=str(MOST_CLIENTS))
    gaps = [Untested(index.pods[pod].workload, too_many) for pod in pods[MOST_CLIENTS:]]
    return {pod: list(dict.fromkeys(planned[pod])) for pod in pods[:MOST_CLIENTS]}, gaps


async def send(
    api: Api, snapshot: Snapshot, planned: dict[str, list[Check]], image: str
) -> tuple[list[Observation], list[Untested]]:
    index, turns = Index(snapshot.inventory), asyncio.Semaphore(AT_ONCE)
    observations: list[Observation] = []
    gaps: list[Untested] = []

    async def from_inside(pod: Pod, own: list[Check]) -> None:
        try:
            async with turns:
                reply, _ = await probe_from_inside(
                    api, pod, image, Request([Order(check.probe, RETESTS) for check in own])
                )
        except NetprobeError as error:
            gaps.append(Untested(pod.workload, error_note(error)))
        else:
            observations.extend(
                Observation(check, again=tuple(results)) for check, results in zip(own, reply.results, strict=True)
            )

    await asyncio.gather(*(from_inside(index.pods[ref], own) for ref, own in planned.items()))
    return observations, gaps


def _checks(index: Index, call: Call, pod: Pod) -> list[Check]:
    service, port = index.services.get(call.server), index.port(call.server, call.port)
    if not service or not port or not is_probed(service, port) or port.skip_cluster_ip:
        return []
    member = call.dependency.member if call.dependency else ""
    endpoints = [end for end in port.endpoints if end.ready and (not member or is_member(end, member))]
    if not endpoints or (service.node_local and all(end.node != pod.node for end in endpoints)):
        return []
    meshed = bool(pod.proxy) or any(map(index.is_meshed, endpoints))
    through = Check(vantage_of(pod), Role.CLUSTER_IP, checks.probe_of(index, service, port, "", 0, meshed))
    through = replace(through, service=service.ref, service_port=port.key, meshed=meshed, client=pod.ref)
    if service.cluster_ips:
        return [replace(through, probe=replace(through.probe, host=service.cluster_ips[0], port=port.port))]
    return [
        replace(
            through,
            role=Role.ENDPOINT,
            probe=replace(through.probe, host=end.address, port=end.port),
            node=end.node,
            pod=end.pod,
        )
        for end in endpoints[:MOST_MEMBERS]
    ]
