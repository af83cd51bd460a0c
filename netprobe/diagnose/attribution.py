"""Which finding accounts for each failing probe."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from netprobe.diagnose import grpc, leftovers
from netprobe.diagnose.case import Case
from netprobe.diagnose.naming import cause_of
from netprobe.graph.components import Part, nodes_on
from netprobe.model import refs
from netprobe.model.probe import Outcome, Result
from netprobe.model.report import Cause, Finding
from netprobe.model.snapshot import Check, Role

DENIALS = (Cause.POLICY_DENIED, Cause.MESH_DENIED, Cause.MESH_MTLS_REQUIRED)
OF_THE_CALLER = (*DENIALS, Cause.PROXY_ENV, Cause.DNS_POLICY_WRONG)
SIDE_CAUSES = {
    Role.NODE_PORT: Cause.SERVICE_PROXY_BROKEN,
    Role.LOOKUP: Cause.DNS_WRONG_ANSWER,
    Role.CERTIFICATE: Cause.TLS_INVALID,
    Role.HUB: Cause.NODE_STALE_READY,
}
Suspect = tuple[Check, tuple[Result, ...], Cause | None, str]
"""A check and its failures, with the cause and the node that the localiser put them down to."""


def attribute(case: Case, findings: Iterable[Finding]) -> dict[Check, Finding]:
    """Findings are joined, folded and renamed after localisation, so each is found again by what it names."""
    naming: dict[str, list[int]] = defaultdict(list)
    ranked = [(finding, set(finding.where), set(finding.explains)) for finding in findings]
    for rank, (_, where, explains) in enumerate(ranked):
        for ref in where | explains:
            naming[ref].append(rank)
    found = {}
    for check, failures, cause, node in _suspects(case):
        passed = _passed_through(case, check, failures)
        fits = {}
        for rank in {rank for ref in passed for rank in naming.get(ref, ())}:
            finding, where, explains = ranked[rank]
            same_cause = cause in (finding.cause, *finding.alternatives)
            is_blamed = refs.node(node) in where or refs.url(check.url) in where
            touches = bool(passed & where) + bool(passed & explains)
            fits[rank] = (same_cause, is_blamed, finding.cause not in OF_THE_CALLER, touches, -rank)
        if fits:
            found[check] = ranked[max(fits, key=fits.__getitem__)][0]
    return found


def _suspects(case: Case) -> Iterator[Suspect]:
    conditions = case.conditions
    for fault in (fault for fault in case.faults if fault.component.part is not Part.CLOSED):
        cause = cause_of(fault.component, fault.loss)
        yield from ((path.check, path.failures, cause, fault.component.node) for path in fault.explains)
    for cause, paths in conditions.explains.items():
        yield from ((path.check, path.failures, cause, "") for path in paths)
    for path in filter(leftovers.is_repeated, leftovers.unexplained(case)):
        yield path.check, path.failures, Cause.UNEXPLAINED, ""
    yield from ((path.check, path.failures, None, "") for path in case.edge_paths if path.failures)
    flaws = {
        Cause.MTU_BLACKHOLE: conditions.blackhole,
        Cause.PACKET_LOSS: conditions.loss,
        Cause.SLOW_LINK: conditions.delay,
    }
    yield from ((one.check, (), cause, "") for cause, flaw in flaws.items() if flaw for one in flaw.bad)
    yield from ((one.check, (), cause, "") for role, cause in SIDE_CAUSES.items() for one in case.amiss(role))
    for path in (path for paths in grpc.health_checks(case).values() for path in paths):
        if all(result.outcome is Outcome.NOT_SERVING for result in path.results):
            yield path.check, (), Cause.GRPC_NOT_SERVING, ""


def _passed_through(case: Case, check: Check, failures: tuple[Result, ...]) -> set[str]:
    index = case.index
    nodes = nodes_on(check, failures, index) if failures else {check.source.node, check.node}
    service = index.services.get(check.service) or index.service_named(check.probe.host)
    pods = {check.pod} if check.pod or not service else {one.pod for port in service.ports for one in port.endpoints}
    by_name = index.dns and check.role in (Role.TARGET, Role.RESOLVER) and not any(one.address for one in failures)
    return {
        check.source.ref,
        refs.url(check.url),
        *map(refs.node, nodes),
        *pods,
        *(index.pods[pod].workload for pod in pods if pod in index.pods),
        *([service.ref] if service else []),
        *([index.dns.ref] if by_name and index.dns else []),
    }
