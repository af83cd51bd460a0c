"""The state of each link, for the maps.

A link is broken only where a finding says so, and works only if none of its probes failed. Otherwise it is untested.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from netprobe.diagnose.attribution import DENIALS, OF_THE_CALLER
from netprobe.diagnose.case import Case, explained
from netprobe.graph.components import Part
from netprobe.graph.marks import ProbeMark, has_failed, marks_of
from netprobe.graph.quality import unchanged
from netprobe.graph.readings import tally
from netprobe.model import refs
from netprobe.model.analysis import Link, LinkKind, State, gravity
from netprobe.model.report import Basis, Cause, Finding, Reach
from netprobe.model.snapshot import Check, Network, Observation, Role


class _Reading(NamedTuple):
    state: State
    why: str
    observation: Observation
    has_failed: bool = False


def links_of(case: Case, findings: tuple[Finding, ...], accounted: dict[Check, Finding]) -> tuple[Link, ...]:
    probes = list(_probes(case, accounted))
    return (*probes, *_silences(findings, probes), *_calls(case, findings, probes), *_served_by(case))


def far_end(case: Case, check: Check) -> str:
    if check.role is Role.LOOKUP and case.index.dns:
        return case.index.dns.ref
    return check.service or (refs.url(check.url) if check.url else refs.node(check.node or check.source.node))


def reaches(links: Iterable[Link]) -> tuple[Reach, ...]:
    """What two reports are compared by."""
    fields = {State.OK: "open", State.BROKEN: "broken", State.DENIED: "denied", State.PREDICTED: "denied"}
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for link in links:
        if link.kind is not LinkKind.SERVED_BY and link.state in fields:
            found[link.target][fields[link.state]].append(link.source)
    return tuple(
        Reach(target, **{field: tuple(sorted(sources)) for field, sources in by_state.items()})
        for target, by_state in sorted(found.items())
    )


def _probes(case: Case, accounted: dict[Check, Finding]) -> Iterator[Link]:
    closed = {path.check: "it is closed, as an expectation demands" for path in case.intended}
    closed |= {path.check: guard.why for path, guard in case.guarded.items() if guard.denies}
    excuses = _excuses(case)

    def read(seen: Observation) -> _Reading:
        check, marks = seen.check, marks_of(seen)
        if check in accounted:
            return _Reading(State.BROKEN, "", seen)
        if check in closed:
            return _Reading(State.DENIED, closed[check], seen)
        if ProbeMark.DENIED in marks:
            return _Reading(State.DENIED, "its mesh proxy refuses netprobe's agents", seen)
        if ProbeMark.FAILED in marks:
            is_unchanged = unchanged([seen], case.snapshot.changed)
            usual = "no finding accounts for the failures" if is_unchanged else "it changed while it was probed"
            return _Reading(State.UNTESTED, excuses.get(check, usual), seen, has_failed=True)
        if tally(seen).passes:
            return _Reading(State.OK, "", seen)
        return _Reading(State.UNTESTED, "its probes show nothing either way", seen)

    def rank(reading: _Reading) -> tuple[tuple[int, bool], bool, bool]:
        check = reading.observation.check
        # A node's own host passes every network policy, and pods are what policies are about.
        return gravity(reading.state, reading.has_failed), check not in excuses, check.source.network is not Network.POD

    groups: dict[tuple[str, str], list[_Reading]] = defaultdict(list)
    for seen in case.snapshot.observations:
        groups[seen.check.source.ref, far_end(case, seen.check)].append(read(seen))
    for (source, target), group in sorted(groups.items(), key=lambda item: item[0]):
        group.sort(key=rank)
        observations = tuple(reading.observation for reading in group)
        blamed = {accounted[seen.check].id for seen in observations if seen.check in accounted}
        if source != target or blamed:
            yield Link(
                source, target, LinkKind.PROBES, group[0].state, tuple(sorted(blamed)), group[0].why, observations
            )


def _excuses(case: Case) -> dict[Check, str]:
    """Why failures that no finding accounts for may be intended."""
    firewalled = explained(case.faults_of(Part.CLOSED))
    excuses = {path.check: "a firewall closes a port that healthy clusters often close" for path in firewalled}
    excuses |= {path.check: "its edge site is closed, as is usual" for path in case.conditions.by_design}
    return excuses | {path.check: f"it fails, perhaps on purpose: {guard.why}" for path, guard in case.guarded.items()}


def _silences(findings: tuple[Finding, ...], probes: list[Link]) -> Iterator[Link]:
    """A node that is cut off runs no agent, but its Lease shows which link is down."""
    probed = {link.source for link in probes if link.target == refs.API_SERVICE}
    for finding in (one for one in findings if one.cause is Cause.NODE_STALE_READY):
        for node in (ref for ref in finding.where if refs.kind(ref) == "node" and ref not in probed):
            yield Link(node, refs.API_SERVICE, LinkKind.PROBES, State.BROKEN, (finding.id,), "its Lease isn't renewed")


def _calls(case: Case, findings: tuple[Finding, ...], probes: list[Link]) -> Iterator[Link]:
    """No probe is sent from a workload. An agent on its node stands in, and the policies are evaluated."""
    index, probed = case.index, {(link.source, link.target): link for link in probes}
    urls = {
        refs.url(one.check.probe.address): link.target
        for link in probes
        for one in link.observations[:1]
        if one.check.url
    }
    naming: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        for ref in {*finding.where, *finding.explains}:
            naming[ref].append(finding)
    judged = {one.dependency: one for one in case.judged}
    edges = {(edge.client, edge.server): edge for edge in index.inventory.dependencies}
    edges |= {(edge.client, edge.server): edge for edge, one in judged.items() if one.denied}
    for (client, server), edge in sorted(edges.items(), key=lambda item: item[0]):
        if refs.kind(client) == "node":
            continue
        link = Link(client, urls.get(server, server), LinkKind.CALLS, State.UNTESTED, why=f"seen in {edge.seen_in}")
        nodes = {pod.node for pod in index.pods_of.get(client, ()) if not pod.ending}
        beside = [probed[key] for node in sorted(nodes) if (key := (refs.node(node), link.target)) in probed]
        ruling = next((one.ruling for _, one in judged[edge].denied), None) if edge in judged else None
        own = [
            one
            for one in naming[client]
            if one.cause in OF_THE_CALLER and client in one.where and one in naming[server]
        ]
        if own:
            yield _stopped(link, own[0], ruling.why if ruling else "")
        elif broken := {key for one in beside for key in one.findings} | _of_the_server(client, server, naming, beside):
            yield replace(link, state=State.BROKEN, findings=tuple(sorted(broken)))
        elif failing := [near for near in beside if any(map(has_failed, near.observations))]:
            yield replace(link, why=f"probes from {refs.short(failing[0].source)} fail: {failing[0].why}")
        elif any(one.state is State.OK for one in beside):
            yield replace(link, state=State.OK)
        else:
            yield link


def _stopped(link: Link, finding: Finding, why: str) -> Link:
    seen = State.DENIED if finding.cause in DENIALS else State.BROKEN
    state = State.PREDICTED if finding.basis is Basis.PREDICTED else seen
    return replace(link, state=state, findings=(finding.id,), why=why or link.why)


def _of_the_server(client: str, server: str, naming: dict[str, list[Finding]], beside: list[Link]) -> set[str]:
    """A Service with no endpoints can't be probed at all, and no agent stands in for the API server."""
    if client == refs.API_SERVICE:
        return {one.id for one in naming[server] if one.cause not in OF_THE_CALLER}
    down = (Cause.SERVICE_SELECTOR_MISMATCH, Cause.SERVICE_PORT_MISMATCH, Cause.BACKEND_NOT_RUNNING)
    return set() if beside else {one.id for one in naming[server] if one.cause in down}


def _served_by(case: Case) -> Iterator[Link]:
    index = case.index
    for service in index.services.values():
        pods = [index.pods[one.pod] for port in service.ports for one in port.endpoints if one.pod in index.pods]
        for workload in sorted({pod.workload for pod in pods or index.selected(service)}):
            yield Link(service.ref, workload, LinkKind.SERVED_BY, State.OK if pods else State.UNTESTED)
