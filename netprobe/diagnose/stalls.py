"""Ports where the server speaks first, behind a proxy that waits for the client to."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from netprobe.diagnose import evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, finding_id
from netprobe.model import refs
from netprobe.model.inventory import Pod, Service, ServicePort
from netprobe.model.mesh import Mesh
from netprobe.model.probe import Phase, Protocol, Result
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Role
from netprobe.policy.detection import DETECTION_SECONDS, speaks_first, waits_for_client

OPAQUE_ANNOTATION = "config.linkerd.io/opaque-ports"
CONNECTS = "the network, since the connection is accepted at once"
TIMED_OUT = re.compile(r"(?P<port>\d{1,5}) (?P<host>\S+) (?P<count>\d{1,20})", re.ASCII)
# A server that is merely slow doesn't greet just as the proxy's timer runs out.
LATE = DETECTION_SECONDS - 0.5
# Fewer may be of `netprobe why --attach`, which keeps silent too.
FEWEST_TIMEOUTS = 5


@dataclass
class Signs:
    """What was seen of one port."""

    listened: list[Result] = field(default_factory=list)
    timeouts: Counter[str] = field(default_factory=Counter)
    """By client workload."""


def drafts(case: Case) -> Iterator[Draft]:
    signs = _signs(case)
    for service in (service for service in case.index.services.values() if not service.skip):
        for port in service.ports:
            backends = ((case.index.pods[one.pod], one.port) for one in port.endpoints if one.pod in case.index.pods)
            waiting = (backend for backend in backends if waits_for_client(case.agents.judge, port, *backend))
            if backend := next(waiting, None):
                yield from _draft(case, service, port, *backend, signs[service.ref, port.port])


def _signs(case: Case) -> dict[tuple[str, int], Signs]:
    signs: dict[tuple[str, int], Signs] = defaultdict(Signs)
    attached = case.snapshot.attachment.observations if case.snapshot.attachment else ()
    for seen in (*attached, *(one for one in case.snapshot.observations if one.check.role is Role.GREETING)):
        if seen.check.probe.listen and (port := case.index.port(seen.check.service, seen.check.service_port)):
            signs[seen.check.service, port.port].listened += seen.results[-1:]
    for seen in case.snapshot.observations:
        if seen.check.probe.protocol is Protocol.DETECTIONS and (pod := case.index.pods.get(seen.check.pod)):
            for found in filter(None, map(TIMED_OUT.fullmatch, seen.results[-1].answers)):
                if service := case.index.service_named(found["host"]):
                    signs[service.ref, int(found["port"])].timeouts[pod.workload] += int(found["count"])
    return signs


def _draft(case: Case, service: Service, port: ServicePort, pod: Pod, number: int, signs: Signs) -> Iterator[Draft]:
    waits = [(one.timings_ms.get(Phase.RESPONSE, 0) / 1000, one) for one in signs.listened]
    greetings = [waited for waited, one in waits if one.greeted]
    hang_ups = [waited for waited, one in waits if not one.ok and waited >= LATE]
    hint = speaks_first(port, pod, number)
    suspected = min(greetings) >= LATE if greetings else hint or signs.timeouts.total() >= FEWEST_TIMEOUTS
    if not pod.proxy or not suspected:
        return
    lines = [
        *(f"fails: the first bytes from {pod.name}:{number} came after {waited:.1f} s" for waited in greetings[:1]),
        *(
            f"fails: the proxy of {pod.name} waited {waited:.1f} s for a client with no mesh identity, and hung up"
            for waited in hang_ups[:1]
        ),
        *(
            f"fails: the proxy of {refs.short(client)} waited in vain on each of its {count} connections"
            for client, count in signs.timeouts.most_common(2)
        ),
    ]
    clients, is_linkerd = case.clients(service.ref, [port.port]), pod.proxy.mesh is Mesh.LINKERD
    is_sure = bool(greetings or hint)
    start = f"Connections to {refs.short(service.ref)} on port {port.port}"
    finding = Finding(
        finding_id(Cause.MESH_PROTOCOL_STALL, service.ref),
        Cause.MESH_PROTOCOL_STALL,
        Severity.ERROR if clients and is_sure else Severity.WARNING,
        Basis.OBSERVED if lines else Basis.PREDICTED,
        (service.ref,),
        f"{start} stall{f' for {DETECTION_SECONDS} s' if is_linkerd else ''}: the server speaks first, and "
        f"{pod.proxy.mesh}'s proxy waits for the client to, as nothing tells it that the port is opaque."
        + " A client with no mesh identity is then hung up on."
        * bool(hang_ups)
        if is_sure
        else f"{start} are held for {DETECTION_SECONDS} s while Linkerd's proxy waits for the client to speak. If the "
        "server speaks first, each of them stalls. If the client only connects ahead of need, this does no harm.",
        (
            *lines,
            *evidence.found(
                *evidence.given(hint, f"the port is taken to be one where the server speaks first by {hint}")
            ),
            *evidence.callers(clients),
        ),
        tuple(evidence.given([one for one in signs.listened if one.connected], CONNECTS)),
        explains=tuple(edge.client for edge in clients if is_sure),
        next=tuple(_mark_opaque(case, service, port, pod, number) if is_linkerd else _declare(case, service, port)),
    )
    yield Draft(finding, {(service.ref, ANYWHERE)} if is_sure else set())


def _mark_opaque(case: Case, service: Service, port: ServicePort, pod: Pod, number: int) -> Iterator[str]:
    """The annotation replaces the list, so it repeats those of the present ones that the pod uses."""
    present = pod.proxy.opaque_ports if pod.proxy else ()
    used = {*pod.ports.values(), *(endpoint.port for one in service.ports for endpoint in one.endpoints)}
    kept = [(first, last) for first, last in present if any(first <= one <= last for one in used)]
    ports = [*(str(first) if first == last else f"{first}-{last}" for first, last in kept), str(number)]
    if workload := case.index.workloads.get(pod.workload):
        yield case.commands.patch_pods(workload, {"annotations": {OPAQUE_ANNOTATION: ",".join(ports)}})
    if not service.stands_for:
        both = ",".join(dict.fromkeys((*ports, str(port.port))))
        yield case.commands.about("annotate", service.ref, "--overwrite", f"{OPAQUE_ANNOTATION}={both}")


def _declare(case: Case, service: Service, port: ServicePort) -> Iterator[str]:
    patch = {"spec": {"ports": [{"port": port.port, "appProtocol": "tcp"}]}}
    yield case.commands.about("patch", service.ref, "-p", json.dumps(patch))
