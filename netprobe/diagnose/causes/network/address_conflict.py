"""Duplicate addresses and overlapping ranges."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, found
from netprobe.localise.search import explained
from netprobe.model.report import Basis, Cause
from netprobe.routes.components import Part

COLUMNS = "custom-columns=NAME:.metadata.name,ADDRESSES:.status.addresses[*].address,PODS:.spec.podCIDRs"
HELD_ON_PURPOSE = "an address that is held on purpose, since probes between the two fail"
LEFT_BEHIND = "an address that a deleted pod or a dead node left behind"


def detect(case: Case) -> Iterator[Draft]:
    if not (conflicts := case.localised.conflicts):
        return
    faults, first, commands = case.faults_of(Part.ADDRESS), conflicts[0], case.commands
    routes, pods = explained(faults), [pod for conflict in conflicts for pod in conflict.pods]
    nodes = {node for conflict in conflicts for node in conflict.nodes}
    whole_nodes = {fault.component.node for fault in faults} - {""}
    place, more = case.place(nodes), f" There are {len(conflicts)} such conflicts." if conflicts[1:] else ""
    if first.pods:
        listing = commands.kubectl("get", "pods", "-A", "-o", "wide")
        steps = [f"{listing} | grep -wF {shlex.quote(first.address)}", *commands.cni_logs(min(first.nodes))]
    else:
        steps = [commands.kubectl("get", "nodes", "-o", COLUMNS)]
        steps += [commands.on_node(node, "ip -br addr") for node in sorted(first.nodes)[:2]]
    yield Draft(
        cause=Cause.ADDRESS_CONFLICT,
        key=place.key,
        where=place.where,
        summary=f"Addresses collide: {first.text}.{more}",
        basis=Basis.OBSERVED if routes else Basis.API,
        faults=faults,
        evidence=[found(*(conflict.text for conflict in conflicts[:4])), Fails(routes, nodes, most=3)],
        ruled_out=[HELD_ON_PURPOSE if first.on_host else LEFT_BEHIND],
        explains=[case.index.pods[pod].workload for pod in pods],
        next=steps,
        effects=effects(breaks=calls_of(routes), disturbs=whole_nodes, halts=whole_nodes, troubles=pods),
    )


CAUSES = [
    Definition(
        cause=Cause.ADDRESS_CONFLICT,
        means="Two nodes or ready pods share an address, or ranges overlap",
        detect=detect,
    )
]
