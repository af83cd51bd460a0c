"""Makes the application's boxes, with a Service and its workload as one, and the calls between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import networkx as nx

from netprobe.model import refs
from netprobe.model.analysis import Analysis, LinkKind, State, TracedCall
from netprobe.model.ingress import KIND_NAMES
from netprobe.model.inventory import Inventory
from netprobe.model.question import WhyStep
from netprobe.model.report import Cause, Severity
from netprobe.report.call_status import Status, statuses_of
from netprobe.routes.topology import Health

# Groups that are no namespace. A namespace's name can't hold a space.
CONTROL_PLANE, OUTSIDE, OUT_OF_SIGHT = "control plane", "outside the cluster", "not in your namespaces"
NOWHERE = "nowhere"
"""The kind of a box that stands for a name which leads to nothing."""
EXPECTATION = "expectation"
# Such a finding names the client, but the fault is the policy's, on the line between the two.
DENIALS = (Cause.POLICY_DENIED, Cause.MESH_DENIED)


@dataclass(frozen=True, eq=False, kw_only=True)
class Box:
    members: tuple[str, ...]
    """The vertices that it stands for. The first gives it its name."""
    title: str
    note: str
    group: str
    """Its namespace, or one of the groups that are none."""
    health: Health
    findings: tuple[str, ...] = ()
    is_entry: bool = False
    """Whether requests from outside the cluster come in by it."""

    @property
    def ref(self) -> str:
        return self.members[0]

    @property
    def is_troubled(self) -> bool:
        return self.health in (Health.BLAMED, Health.AFFECTED)


@dataclass(frozen=True, eq=False, kw_only=True)
class Call:
    caller: Box
    callee: Box
    made_by: str
    """The caller, or the webhook configuration or APIService that has the API server make the call."""
    dials: str
    port: str
    """As in `5432` or `53/UDP`. Empty if it isn't known."""
    status: Status
    failing_step: str = ""
    findings: tuple[str, ...] = ()
    seen_in: tuple[str, ...] = ()
    steps: tuple[WhyStep, ...] = ()
    why: str = ""
    """Of a call that has no steps: how it fails its expectation."""


@dataclass(frozen=True)
class Application:
    boxes: tuple[Box, ...]
    calls: tuple[Call, ...]
    serving: tuple[tuple[Box, Box], ...]
    """Joins a controller to each of its Ingresses and routes, and a Service to its workloads if it has several."""
    errors: frozenset[str]

    def is_mild(self, findings: Sequence[str]) -> bool:
        """Whether there are findings, and none of them is an error."""
        return bool(findings) and self.errors.isdisjoint(findings)


def application_of(analysis: Analysis, graph: nx.DiGraph[str]) -> Application:
    served = _workloads_by_service(graph)
    box_of = {ref: box for box in _boxes(analysis, graph, served) for ref in box.members}
    calls = []
    for call, status in zip(analysis.calls, statuses_of(analysis.report), strict=True):
        caller = box_of[call.source]
        callee = box_of[call.target] if call.summary["to"] else _dead_end(call, caller, status)
        calls.append(_call(call, status, caller, box_of.setdefault(callee.ref, callee)))
    calls += _breaches(analysis, box_of, calls)

    pairs = {(service, workload) for service, workloads in served.items() for workload in workloads}
    rules = analysis.snapshot.inventory.ingress_rules
    pairs |= {(workload, rule.owner) for rule in rules for workload in rule.controller.workloads}
    serving = {(box_of[start], box_of[end]): None for start, end in sorted(pairs) if start in box_of and end in box_of}
    return Application(
        boxes=tuple(sorted(set(box_of.values()), key=lambda box: (box.group, box.title, box.ref))),
        calls=tuple(calls),
        serving=tuple((start, end) for start, end in serving if start is not end),
        errors=frozenset(finding.id for finding in analysis.report.findings if finding.severity is Severity.ERROR),
    )


def findings_of(boxes: Iterable[Box], calls: Iterable[Call]) -> tuple[str, ...]:
    return _unique((*(key for box in boxes for key in box.findings), *(key for call in calls for key in call.findings)))


def _workloads_by_service(graph: nx.DiGraph[str]) -> dict[str, list[str]]:
    served = defaultdict(list)
    for service, workload, kind in graph.edges(data="kind", default=""):
        # The API server's pods, where it has any, are no part of the application.
        if kind == LinkKind.SERVED_BY and service != refs.API_SERVICE:
            served[service].append(workload)
    return served


def _boxes(analysis: Analysis, graph: nx.DiGraph[str], served: dict[str, list[str]]) -> Iterator[Box]:
    inventory = analysis.snapshot.inventory
    called = {call.target for call in analysis.calls if call.summary["to"]}
    dead_ends = {call.target for call in analysis.calls} - called
    called |= {link.target for link in analysis.links if link.kind is LinkKind.CALLS} - dead_ends
    members: dict[str, list[str]] = defaultdict(list)
    for ref in sorted(graph):
        is_target_of_agents = refs.kind(ref) == "url" and ref not in called
        if refs.kind(ref) in ("node", "edge") or is_target_of_agents:
            continue
        workloads = served.get(ref, [])
        members[workloads[0] if len(workloads) == 1 else ref].append(ref)

    entries = {service.ref for service in inventory.services if service.exposure}
    entries |= {rule.owner for rule in inventory.ingress_rules}
    kinds = {workload.ref: workload.kind for workload in inventory.workloads}
    for first, group in members.items():
        services = [ref for ref in group if ref != first]
        box = _box(graph, (first, *services), kinds.get(first, ""), is_entry=not entries.isdisjoint(group))
        yield replace(box, group=_group_of_host(box.title, inventory)) if refs.kind(first) == "url" else box


def _group_of_host(address: str, inventory: Inventory) -> str:
    """What the inventory lacks may still be in the cluster, if only some namespaces were read."""
    labels = address.partition(":")[0].split(".")
    if "svc" in labels[2:]:
        return labels[labels.index("svc", 2) - 1]
    return OUT_OF_SIGHT if inventory.confined_to else OUTSIDE


def _box(graph: nx.DiGraph[str], members: tuple[str, ...], workload_kind: str, is_entry: bool) -> Box:
    vertices = [graph.nodes[ref] for ref in members]
    first, states = vertices[0], {vertex["state"] for vertex in vertices}
    # That a policy keeps netprobe's agents out says nothing of the application, so no box is "denied".
    health = next((state for state in (Health.BLAMED, Health.AFFECTED, Health.OK) if state in states), Health.UNTESTED)
    causes = _unique(key.partition(":")[0] for vertex in vertices for key in vertex["blamed_by"])
    if causes and all(cause in DENIALS for cause in causes):
        health = Health.AFFECTED
    title, group, note = first["name"], first["namespace"] or OUTSIDE, first["detail"] or workload_kind
    if members[0] == refs.API_SERVICE:
        title, group = "API server", CONTROL_PLANE
    elif first["kind"] == "service":
        note = "Service"
    elif first["kind"] not in KIND_NAMES and members[1:] and title not in (each["name"] for each in vertices[1:]):
        note = " · ".join(filter(None, (f"svc {vertices[1]['name']}", note)))
    if health is Health.BLAMED:
        note = ", ".join(causes)
    elif health is Health.AFFECTED:
        note = " · ".join(filter(None, ("affected", KIND_NAMES.get(first["kind"], note))))
    findings = _unique(key for vertex in vertices for key in vertex["findings"])
    return Box(
        members=members, title=title, note=note, group=group, health=health, findings=findings, is_entry=is_entry
    )


def _dead_end(call: TracedCall, caller: Box, status: Status) -> Box:
    """Make a box for a name that leads nowhere. The same name means something else in each namespace."""
    dials, findings = call.summary["dials"], call.summary["findings"]
    is_missing = any(key.partition(":")[0] == Cause.SERVICE_MISSING for key in findings)
    return Box(
        members=(refs.namespaced(NOWHERE, caller.group, dials),),
        title=dials.removesuffix(f":{call.port}"),
        note="no such Service" if is_missing else "leads nowhere" if status.fails else "not found",
        group=caller.group,
        health=Health.UNTESTED,
    )


def _call(call: TracedCall, status: Status, caller: Box, callee: Box) -> Call:
    protocol = call.summary["protocol"]
    return Call(
        caller=caller,
        callee=callee,
        made_by=call.summary["from"],
        dials=call.summary["dials"],
        port=f"{call.port}/{protocol}".removesuffix("/TCP") if call.port else "",
        status=status,
        failing_step=call.failing_step or "",
        findings=call.summary["findings"],
        seen_in=call.summary["seen_in"],
        steps=call.steps,
    )


def _breaches(analysis: Analysis, box_of: dict[str, Box], known: Sequence[Call]) -> list[Call]:
    """Make a call for each pair that fails an expectation, as by being open, where no broken call shows that."""
    expectations = {expectation.id for expectation in analysis.report.gate.expectations}
    broken = {(call.caller, call.callee) for call in known if call.status is Status.BROKEN}
    found = []
    for link in analysis.links:
        is_breach = link.kind is LinkKind.CALLS and link.state is State.BROKEN and expectations & set(link.findings)
        caller, callee = box_of.get(link.source), box_of.get(link.target)
        if is_breach and caller and callee and (caller, callee) not in broken:
            found.append(
                Call(
                    caller=caller,
                    callee=callee,
                    made_by=link.source,
                    dials=link.target,
                    port="",
                    status=Status.BROKEN,
                    failing_step=EXPECTATION,
                    findings=link.findings,
                    why=link.why,
                )
            )
    return found


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
