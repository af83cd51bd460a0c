"""Sums routes up as the links that the maps draw and that `diff` compares.

A link is broken only where a finding says so, and works only if none of its probes failed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.analysis import Link, LinkKind, State, gravity
from netprobe.model.index import Index
from netprobe.model.report import Basis, Reach
from netprobe.model.snapshot import INGRESS_ROLES, Check, Network, Role
from netprobe.routes.blame import Blame
from netprobe.routes.calls import Call
from netprobe.routes.known_calls import dials
from netprobe.routes.probe_route import Excuse, ProbeRoute
from netprobe.routes.probes import Probes
from netprobe.routes.results import ProbeMark, marks_of
from netprobe.routes.route import CallState, Route, findings_of
from netprobe.routes.wording import EXCUSES, describe


def call_links(routes: Iterable[Route], index: Index) -> Iterator[Link]:
    """One link for all the calls between a client and a server, in the state of the one that fares worst."""
    by_ends: dict[tuple[str, str], list[tuple[Link, bool]]] = defaultdict(list)
    for route in routes:
        link = link_of(route, index)
        by_ends[link.source, link.target].append((link, any(probe.failures for probe in route.probes)))
    for _, links in sorted(by_ends.items()):
        worst, _ = min(links, key=lambda item: gravity(item[0].state, has_failed=item[1]))
        yield replace(worst, findings=tuple(sorted({key for link, _ in links for key in link.findings})))


def ends_of(call: Call, index: Index) -> tuple[str, str]:
    """The vertices that a call joins. One that leads nowhere ends at what it dials."""
    target = refs.url(call.targets[0]) if call.targets and not call.port else call.server
    return call.rule.owner if call.rule else call.client, target or refs.url(dials(call, index))


def link_of(route: Route, index: Index) -> Link:
    call, failed = route.call, route.failed_steps
    source = f"seen in {call.dependency.seen_in}" if call.dependency else ""
    link = Link(
        *ends_of(call, index),
        LinkKind.CALLS,
        State.OK if route.is_seen_working else State.UNTESTED,
        why=source,
    )
    if not failed:
        doubt = next((step for step in route.steps if step.leaves_doubt and (step.probes or step.ruling)), None)
        return replace(link, why=describe(doubt, call, index)) if doubt else link
    findings = findings_of(failed)
    if route.state is CallState.DENIED:
        state = State.DENIED if failed[0].basis is Basis.OBSERVED else State.PREDICTED
    else:
        # With no finding, as when a Service is scaled to zero, nothing shows that the call is made and fails.
        state = State.BROKEN if any(finding.basis is not Basis.PREDICTED for finding in findings) else State.PREDICTED
    why, is_denial = describe(failed[0], call, index), route.state is CallState.DENIED
    ids = tuple(finding.id for finding in findings)
    return replace(link, state=state, findings=ids, why=why, is_denial=is_denial)


def probe_links(probes: Probes, index: Index, blame: Blame, usual: Mapping[Check, str]) -> Iterator[Link]:
    """One link for all the probes from a node to one thing. `usual` has the failures that healthy clusters have too."""
    by_ends: dict[tuple[str, str], list[ProbeRoute]] = defaultdict(list)
    for probe in probes.all:
        # A request through a controller shows in the link from its Ingress, and tests no way from the agent's node.
        if probe.check.role not in INGRESS_ROLES:
            by_ends[probe.check.source.ref, _far_end(probe.check, index)].append(probe)
    for (source, target), group in sorted(by_ends.items(), key=lambda item: item[0]):
        judged = sorted(((*_state_of(probe, blame, usual), probe) for probe in group), key=lambda item: item[0])
        findings = {blame.probes[probe.check].id for probe in group if blame.probes and probe.check in blame.probes}
        if source != target or findings:
            _, state, why, _ = judged[0]
            observations = tuple(probe.observation for *_, probe in judged)
            yield Link(source, target, LinkKind.PROBES, state, tuple(sorted(findings)), why, observations)

    # A node that is cut off runs no agent, but a finding may know which of its calls fails.
    for (source, target), stops in blame.stops.items():
        if refs.kind(source) == "node" and (source, target) not in by_ends:
            finding = stops[0][1]
            yield Link(source, target, LinkKind.PROBES, State.BROKEN, (finding.id,), finding.summary.removesuffix("."))


def served_by_links(index: Index) -> Iterator[Link]:
    for service in index.services.values():
        backing = {endpoint.pod for port in service.ports for endpoint in port.endpoints}
        pods = [index.pods[ref] for ref in backing if ref in index.pods]
        for workload in sorted({pod.workload for pod in pods or index.selected(service)}):
            yield Link(service.ref, workload, LinkKind.SERVED_BY, State.OK if pods else State.UNTESTED)


def reaches(links: Iterable[Link]) -> tuple[Reach, ...]:
    """The report's `paths`, by which two reports are compared."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for link in links:
        if link.kind is LinkKind.SERVED_BY or link.state is State.UNTESTED:
            continue
        if link.state is State.PREDICTED:
            state = CallState.DENIED if link.is_denial else CallState.BROKEN
        else:
            state = CallState.OPEN if link.state is State.OK else CallState(link.state)
        found[link.target][state].append(link.source)
    return tuple(
        Reach(target, **{state: tuple(sorted(sources)) for state, sources in by_state.items()})
        for target, by_state in sorted(found.items())
    )


def _far_end(check: Check, index: Index) -> str:
    if check.role is Role.LOOKUP and index.dns:
        return index.dns.ref
    return check.service or (refs.url(check.url) if check.url else refs.node(check.node or check.source.node))


def _state_of(probe: ProbeRoute, blame: Blame, usual: Mapping[Check, str]) -> tuple[tuple[object, ...], State, str]:
    """The probe's rank among those of its link, its state, and the reason for that."""
    check, marks, ruling = probe.check, marks_of(probe.observation), probe.blocked_by
    if ruling and ruling.denies:
        state, why = State.DENIED, ruling.why
    elif probe.excuse is Excuse.INTENDED:
        state, why = State.DENIED, EXCUSES[probe.excuse]
    elif not ruling and check in blame.probes:
        state, why = State.BROKEN, ""
    elif ProbeMark.DENIED in marks:
        state, why = State.DENIED, "its mesh proxy refuses netprobe's agents"
    elif ProbeMark.FAILED in marks:
        excuse = f"it fails, perhaps on purpose: {ruling.why}" if ruling else usual.get(check)
        state, why = State.UNTESTED, excuse or EXCUSES[probe.excuse]
    elif probe.passes:
        state, why = State.OK, ""
    else:
        state, why = State.UNTESTED, "its probes show nothing either way"
    is_explained = bool(ruling) or (bool(usual) and check in usual)
    # A node's own host passes every network policy, and pods are what policies are about.
    rank = (gravity(state, ProbeMark.FAILED in marks), not is_explained, check.source.network is not Network.POD)
    return rank, state, why
