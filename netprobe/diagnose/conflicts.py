"""Duplicate addresses and overlapping ranges."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, calls_of, finding_id, victims_of
from netprobe.model.report import Basis, Cause, Finding, Severity

COLUMNS = "custom-columns=NAME:.metadata.name,ADDRESSES:.status.addresses[*].address,PODS:.spec.podCIDRs"
HELD = "an address that is held on purpose, since probes between the two fail"
LEFT = "an address that a deleted pod or a dead node left behind"


def drafts(case: Case) -> Iterator[Draft]:
    if not (conflicts := case.conditions.conflicts):
        return
    paths, first, commands = case.conditions.explains[Cause.ADDRESS_CONFLICT], conflicts[0], case.commands
    nodes, pods = {node for one in conflicts for node in one.nodes}, [pod for one in conflicts for pod in one.pods]
    place, more = case.place(nodes), f" There are {len(conflicts)} such conflicts." if conflicts[1:] else ""
    if first.pods:
        listing = commands.kubectl("get", "pods", "-A", "-o", "wide")
        steps = [f"{listing} | grep -wF {shlex.quote(first.address)}", *commands.cni_logs(min(first.nodes))]
    else:
        steps = [commands.kubectl("get", "nodes", "-o", COLUMNS)]
        steps += [commands.on_node(node, "ip -br addr") for node in sorted(first.nodes)[:2]]
    finding = Finding(
        finding_id(Cause.ADDRESS_CONFLICT, place.key),
        Cause.ADDRESS_CONFLICT,
        Severity.ERROR,
        Basis.OBSERVED if paths else Basis.API,
        place.where,
        f"Addresses collide: {first.text}.{more}",
        (*evidence.found(*(one.text for one in conflicts[:4])), *evidence.fails(paths, nodes)[:3]),
        (HELD if first.on_host else LEFT,),
        explains=(*victims_of(paths), *(case.index.pods[pod].workload for pod in pods)),
        next=tuple(steps),
    )
    wide = {node for one in conflicts if not one.address for node in one.nodes}
    yield Draft(finding, calls_of(paths), impairs=wide, stops=wide, replaces=set(pods))
