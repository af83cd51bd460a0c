"""UDP flows that a node's connection table still sends to an endpoint that has gone."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import failed, found
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.question import StepKind
from netprobe.model.report import Cause
from netprobe.routes.blame import Stop
from netprobe.routes.udp import stale_flows


def detect(case: Case) -> Iterator[Draft]:
    index = case.index
    stale = [(node, flow) for node, flow in stale_flows(case.snapshot, index) if flow.is_live]
    if not stale:
        return
    place, (first_node, first) = case.place(node for node, _ in stale), stale[0]
    services = sorted({index.service_at[flow.dialled].ref for _, flow in stale})
    lines, stops, pods = [], [], []
    for _, flow in stale:
        pod = index.pod_at.get(flow.client)
        where_to = "go to no endpoint" if flow.leads_to == flow.dialled else f"still go to {flow.leads_to}"
        lines.append(f"the datagrams of {pod.name if pod else flow.client} for {flow.dialled}:{flow.port} {where_to}")
        if pod:
            stops.append(Stop(pod.workload, index.service_at[flow.dialled].ref, StepKind.CLUSTER_IP, flow.port))
            pods.append(pod)
    port = index.port(index.service_at[first.dialled].ref, f"{first.port}/UDP")
    endpoints = listed(endpoint.address for endpoint in port.endpoints if endpoint.ready) if port else ""
    delete = f"sudo conntrack -D -p udp --orig-dst {shlex.quote(first.dialled)} --dport {first.port}"
    yield Draft(
        cause=Cause.STALE_CONNTRACK,
        key=place.key,
        where=place.where,
        summary=f"On {place.text}, UDP flows to {listed(map(refs.short, services), 2)} are pinned by connection "
        "tracking to an address that is no endpoint. They stay so for as long as the client keeps sending.",
        evidence=[failed(*lines[:3]), found(f"its ready endpoints are {endpoints}")],
        explains=[*services, *(pod.workload for pod in pods)],
        next=[case.commands.on_node(first_node, delete), *case.commands.proxy_logs(first_node)],
        stopped_calls=stops,
        effects=effects(troubles=[pod.ref for pod in pods]),
    )


CAUSES = [
    Definition(
        cause=Cause.STALE_CONNTRACK,
        means="A live UDP flow still leads to an endpoint that has gone",
        detect=detect,
    )
]
