"""Names the causes. `diagnose` is a pure function of a snapshot, so any incident can be replayed."""

from netprobe.diagnose import (
    backends,
    conflicts,
    conntrack,
    coverage,
    denials,
    detours,
    edge,
    endpoints,
    gateways,
    grpc,
    leftovers,
    lookups,
    mended,
    network,
    node_ports,
    ports,
    proxy,
    quality,
    selectors,
    silent,
    stale,
    stalls,
    targets,
    virtual_nodes,
    weakening,
    webhooks,
)
from netprobe.diagnose.case import Case
from netprobe.diagnose.precedence import in_order, settle
from netprobe.model.inventory import Gap
from netprobe.model.report import REPORT_FORMAT, Finding, GateResult, Mark, Overview, Report, Severity, Verdict
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Snapshot

FAMILIES = (
    stale,
    conflicts,
    conntrack,
    network,
    quality,
    mended,
    silent,
    denials,
    stalls,
    detours,
    proxy,
    node_ports,
    ports,
    endpoints,
    lookups,
    webhooks,
    targets,
    gateways,
    virtual_nodes,
    edge,
    grpc,
    selectors,
    backends,
    leftovers,
)
MARKS = {Verdict.HEALTHY: Mark.PASSED, Verdict.BROKEN: Mark.FAILED, Verdict.INCONCLUSIVE: Mark.UNKNOWN}


def diagnose(snapshot: Snapshot, fail_on: Severity = Severity.ERROR) -> Report:
    return report_on(Case(snapshot), fail_on)


def report_on(case: Case, fail_on: Severity = Severity.ERROR) -> Report:
    snapshot = case.snapshot
    findings, weak = _findings(case), list[Finding]()
    if doubts := weakening.doubts_of(case):
        if_allowed = _findings(case.if_unknown_policies_allow())
        standing, weak = weakening.combine(findings, if_allowed, doubts, fail_on)
        findings = in_order([*standing, *weak])
    pending = []
    if watch := snapshot.watch:
        pending = [finding for finding in findings if finding.id in watch.unconfirmed]
        findings = in_order([*(finding for finding in findings if finding not in pending), *watch.held])
    incomplete = coverage.incomplete(case, findings)
    if weak and not incomplete:
        incomplete = f"{weak[0].id} may be an outage, or the doing of a policy that netprobe can't evaluate."
    if any(finding.severity in (Severity.ERROR, fail_on) for finding in pending):
        incomplete = incomplete or "A possible fault is not confirmed yet. Ask again in a few seconds."
    untested = (
        *(Gap(ref, "it shows a possible fault that is not confirmed yet") for one in pending for ref in one.where[:1]),
        *coverage.untested(case, findings),
    )
    if any(finding.severity in (Severity.ERROR, fail_on) for finding in findings):
        verdict = Verdict.BROKEN
    else:
        verdict = Verdict.INCONCLUSIVE if incomplete else Verdict.HEALTHY
    gate = GateResult(MARKS[verdict], fail_on)
    return Report(
        format=REPORT_FORMAT,
        verdict=verdict,
        findings=findings,
        untested=untested,
        incomplete=incomplete,
        cluster=_overview(snapshot),
        gate=gate,
        snapshot_format=SNAPSHOT_FORMAT,
    )


def _findings(case: Case) -> tuple[Finding, ...]:
    drafts = [draft for family in FAMILIES for draft in family.drafts(case)]
    return settle(virtual_nodes.explained_by(case, drafts), case)


def _overview(snapshot: Snapshot) -> Overview:
    inventory, platform = snapshot.inventory, snapshot.inventory.platform
    modes = sorted({agent.facts.proxy_mode for agent in snapshot.agents if agent.facts} - {""})
    return Overview(
        context=snapshot.context,
        kubernetes=platform.version,
        cni=platform.cni,
        service_proxy=f"kube-proxy ({', '.join(modes)})" if modes else platform.service_proxy,
        mesh=platform.mesh,
        nodes=len(inventory.nodes),
        services=sum(not service.stands_for for service in inventory.services),
        probes=sum(len(observation.first) + len(observation.again) for observation in snapshot.observations),
        seconds=snapshot.seconds,
        namespaces=snapshot.namespaces,
    )
