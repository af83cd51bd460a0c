"""Targets that the user named, and the way out to them."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose import evidence, gateways, whereabouts
from netprobe.diagnose.case import ANYWHERE, Case, Draft, Need, calls_of, explained, finding_id, listed, victims_of
from netprobe.diagnose.naming import alternatives, name_failure
from netprobe.graph.components import Part
from netprobe.graph.localise import Fault
from netprobe.graph.paths import Path
from netprobe.graph.readings import wants_credentials
from netprobe.model import refs
from netprobe.model.probe import Phase
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role


def drafts(case: Case) -> Iterator[Draft]:
    known = gateways.told_of(case)
    yield from (
        _target(case, fault) for fault in case.faults_of(Part.TARGET, Part.NAME) if known.isdisjoint(fault.explains)
    )
    if faults := case.faults_of(Part.EGRESS):
        yield _egress(case, faults)
    for url in case.snapshot.with_credentials:
        paths = (path for path in case.paths if path.check.url == url)
        if refused := [path for path in paths if all(wants_credentials(path.check, one) for one in path.results)]:
            yield _turned_down(url, refused)


def _turned_down(url: str, paths: list[Path]) -> Draft:
    answer = paths[0].results[-1].detail
    finding = Finding(
        finding_id(Cause.HTTP_ERROR, refs.url(url)),
        Cause.HTTP_ERROR,
        Severity.ERROR,
        Basis.OBSERVED,
        (refs.url(url),),
        f"{url} is reachable, but turns down the configuration's token or key with {answer}. Has it expired?",
        tuple(evidence.found(f"that is its answer to {listed(path.check.source.node for path in paths)}")),
        ("the network, since it answers",),
        next=(shlex.join(["netprobe", "probe", url]),),
    )
    return Draft(finding)


def _target(case: Case, fault: Fault) -> Draft:
    url, paths = fault.component.what, list(fault.explains)
    outcome = evidence.commonest(paths)
    check, result = next((path.check, one) for path in paths for one in path.failures if one.outcome is outcome)
    if fault.component.part is Part.NAME:
        cause, summary = (
            Cause.DNS_WRONG_ANSWER,
            f"Pods can't resolve the name in {url}, which hosts can: {result.detail}.",
        )
    else:
        senders = {path.check.source.node for path in paths}
        from_all = url in case.snapshot.targets and url not in case.snapshot.gate.origins
        cause, summary = name_failure(check, result, "" if from_all else listed(senders))
    service = case.index.service_named(check.probe.host)
    finding = Finding(
        finding_id(cause, refs.url(url)),
        cause,
        Severity.ERROR,
        Basis.OBSERVED,
        (refs.url(url),),
        summary if fault.loss is None else summary + evidence.ONLY_SOMETIMES,
        (
            *evidence.fails(paths),
            *whereabouts.of(case, paths).lines,
            *evidence.works(path for path in case.passing(Role.TARGET) if path.check.url == url),
        ),
        ("the network, since it answers",) if result.connected else (),
        alternatives([fault], cause, Cause.ENDPOINT_UNREACHABLE),
        next=(
            *(
                [case.commands.certificate(check.probe, check.source.node)]
                if cause is Cause.TLS_INVALID and not service
                else []
            ),
            case.commands.about("describe", service.ref) if service else shlex.join(["netprobe", "probe", url]),
        ),
    )
    if service:
        return Draft(finding, needs=[Need(frozenset({(service.ref, ANYWHERE)}))])
    dns = case.index.dns
    unresolved = result.phase is Phase.RESOLVE and all(path.check.source.network is Network.POD for path in paths)
    return Draft(finding, needs=[Need(frozenset({(dns.ref, ANYWHERE)}))] if dns and unresolved else [])


def _egress(case: Case, faults: list[Fault]) -> Draft:
    everything = explained(faults)
    paths = [path for path in everything if path.check.role is Role.TARGET]
    nodes, urls = {path.check.source.node for path in paths}, {path.check.url for path in paths}
    place = case.place(nodes)
    passing = [path for path in case.passing(Role.TARGET) if path.check.url in urls]
    pods_only = all(path.check.source.network is Network.POD for path in paths)
    hosts = pods_only and any(path.check.source.node in nodes for path in passing)
    finding = Finding(
        finding_id(Cause.EGRESS_BROKEN, place.key),
        Cause.EGRESS_BROKEN,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        f"{'Pods' if pods_only else 'Programs'} on {place.text} {evidence.verb(paths)} {evidence.receivers(paths)}"
        + (", although their hosts get through." if hosts else ", although other nodes get through."),
        (*evidence.fails(everything), *whereabouts.of(case, everything).lines, *evidence.works(passing)),
        ("the target itself",) if passing else (),
        alternatives(faults, Cause.EGRESS_BROKEN),
        victims_of(everything),
        (case.commands.on_node(min(nodes), "ip route; sudo nft list ruleset; sudo iptables-save"),),
    )
    outside = {
        (edge.server, node)
        for edge in case.index.inventory.dependencies
        for node in nodes
        if refs.kind(edge.server) == "url"
    }
    return Draft(finding, calls_of(everything) | outside)
