"""`map --attach`: probes each call from inside one pod of its client, or with no agents from one on each node."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from netprobe.errors import NetprobeError
from netprobe.kube.agents.attach import probe_from_inside
from netprobe.kube.client.api import Api
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Pod, Service, ServicePort, Untested
from netprobe.model.messages import Order, Request
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.probe import Phase, Result
from netprobe.model.snapshot import Check, Observation, Role, Snapshot
from netprobe.plan.checks import RETESTS
from netprobe.plan.from_clients import checks_of_call, checks_of_own_port
from netprobe.routes.calls import Call
from netprobe.routes.clients import Clients
from netprobe.routes.known_calls import known_calls

MOST_CLIENTS, AT_ONCE = 30, 6
STAYS = (
    "attaching to {count} of the clients' pods, by exec where ephemeral containers are forbidden. Such a "
    "container exits by itself, but its entry stays in the pod's spec until the pod is replaced"
)


def plan(snapshot: Snapshot) -> tuple[dict[str, list[Check]], list[Untested]]:
    """The checks to send, by pod. Only Services are probed, as by the agents."""
    index = Index(snapshot.inventory, snapshot.agents)
    failing = {route.check.client for route in Clients(snapshot, index).routes if route.failures}
    planned: dict[str, list[Check]] = defaultdict(list)
    calls = list(known_calls(snapshot, index))
    for call in calls:
        for pod in _senders(snapshot, index, call.client, failing):
            planned[pod.ref] += checks_of_call(index, call, pod)
    for service, port in _called_from_outside(index, calls) if snapshot.inventory.confined_to else ():
        for check in checks_of_own_port(index, service, port):
            planned[check.client].append(check)
    pods = _in_turn(index, [pod for pod in planned if planned[pod]], failing)
    too_many = Note(NoteKind.MANY_CLIENTS, value=str(MOST_CLIENTS))
    gaps = [Untested(workload, too_many) for workload in {index.pods[pod].workload: 0 for pod in pods[MOST_CLIENTS:]}]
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
            observations.extend(map(observation_of, own, reply.results))

    await asyncio.gather(*(from_inside(index.pods[ref], own) for ref, own in planned.items()))
    return observations, gaps


def observation_of(check: Check, results: list[Result]) -> Observation:
    """A probe that never got past its name has tested the look-up, and no connection."""
    if all(result.phase is Phase.RESOLVE for result in results):
        check = replace(check, role=Role.LOOKUP)
    return Observation(check, again=tuple(results))


def _called_from_outside(index: Index, calls: list[Call]) -> Iterator[tuple[Service, ServicePort]]:
    """The ports whose clients can't be attached to: an unseen ingress controller's, and a load balancer's."""
    for call in calls:
        if call.rule and not call.pod and (port := index.port(call.server, call.port)):
            yield index.services[call.server], port
    for service in index.services.values():
        yield from ((service, port) for port in service.ports if service.exposure)


def _senders(snapshot: Snapshot, index: Index, client: str, failing: set[str]) -> list[Pod]:
    running = [pod for pod in index.client_pods(client) if pod.addresses and not pod.ending and not pod.skip]
    running.sort(key=lambda pod: (pod.ref not in failing, not pod.trouble, pod.name))
    # The cluster's own pods are left as they are, unless they fail or were asked about.
    namespace = refs.split(client)[0]
    if namespace == "kube-system" and namespace not in snapshot.namespaces:
        running = [pod for pod in running if pod.ref in failing]
    if not snapshot.inventory.confined_to:
        return running[:1]
    # No agent has tested the other nodes, and a fault may be one node's.
    return list({pod.node: pod for pod in reversed(running)}.values())


def _in_turn(index: Index, pods: list[str], failing: set[str]) -> list[str]:
    """Order the pods so that the failing ones come first, and every workload's first before any second."""
    taken, ranked = Counter[str](), []
    for pod in sorted(pods, key=lambda pod: (pod not in failing, pod)):
        taken[index.pods[pod].workload] += 1
        ranked.append((taken[index.pods[pod].workload], pod not in failing, pod))
    return [pod for *_, pod in sorted(ranked)]
