"""From a survey of one route to its steps, the findings that bear on it, and the verdict."""

from collections import defaultdict
from dataclasses import replace

from netprobe.diagnose import report_on
from netprobe.diagnose.attribution import DENIALS
from netprobe.diagnose.case import Case
from netprobe.diagnose.precedence import in_order
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.question import Route, Step, StepResult, Walk
from netprobe.model.report import REPORT_FORMAT, Basis, Cause, Finding, Report, Severity, Verdict
from netprobe.model.snapshot import Snapshot
from netprobe.why.advice import OpenStep
from netprobe.why.last_resort import last_resort
from netprobe.why.probing import chosen
from netprobe.why.steps import EXCHANGES, STAGE_NAMES, Walker

# These break what a node sends, and nothing that is sent to it.
OF_THE_SENDER = {
    Cause.SERVICE_PROXY_BROKEN,
    Cause.BRIDGE_NETFILTER_OFF,
    Cause.EGRESS_BROKEN,
    Cause.APISERVER_UNREACHABLE,
}
# A probe that connects doesn't clear these.
OF_ANY_PACKET = {Cause.MTU_BLACKHOLE, Cause.PACKET_LOSS, Cause.SLOW_LINK, Cause.CONNTRACK_FULL}


def walk(snapshot: Snapshot, route: Route, *, is_replay: bool = False) -> Walk:
    case = Case(snapshot)
    report = report_on(case)
    pod, vantage = chosen(case.index, route, snapshot.observations)
    walker = Walker(case, route, case.attached_pod or pod, vantage, is_replay)
    steps = list(walker.steps())
    near = _near(walker)
    findings = [finding for finding in report.findings if _bears_on(finding, walker, steps, near)]
    if any(finding.cause in DENIALS and finding.basis is Basis.OBSERVED for finding in findings):
        first = next((step for step in steps if step.name in STAGE_NAMES.values() and _failed(step)), None)
        steps = [replace(step, basis=Basis.OBSERVED) if step is first else step for step in steps]
    if not any(finding.severity is Severity.ERROR for finding in findings) and any(map(_failed, steps)):
        findings = last_resort(walker, next(filter(_failed, steps)), findings)
    broken = any(finding.severity is Severity.ERROR for finding in findings)
    incomplete = "" if broken else _incomplete(walker, steps, report)
    caveat = snapshot.attachment.caveat if snapshot.attachment else ""
    return Walk(
        REPORT_FORMAT,
        Verdict.BROKEN if broken else Verdict.INCONCLUSIVE if incomplete else Verdict.HEALTHY,
        walker.pod.ref if walker.pod else route.client,
        refs.url(route.url) if route.url else f"{route.server}:{route.port.removesuffix('/TCP')}",
        _probed_from(walker),
        tuple(steps),
        in_order(findings),
        (
            *(gap for gap in report.untested if refs.kind(gap.what) == "kind"),
            *([Gap(route.client, str(caveat))] if caveat else []),
        ),
        incomplete,
        report.cluster,
    )


def _failed(step: Step) -> bool:
    return step.result is StepResult.FAILED


def _near(walker: Walker) -> set[str]:
    """All that the route passes through."""
    index, route = walker.case.index, walker.route
    services = [index.services.get(route.server), index.dns if route.name else None]
    ends = [one for service in services if service for port in service.ports for one in port.endpoints]
    pods = [index.pods[one.pod] for one in ends if one.pod in index.pods]
    pods += [pod for service in services if service for pod in index.selected(service)]
    return {
        route.client,
        route.server,
        *map(refs.url, route.targets),
        *(service.ref for service in services if service),
        *(ref for pod in pods for ref in (pod.ref, pod.workload)),
        *(refs.node(one.node) for one in ends),
        *([walker.vantage.ref] if walker.vantage else []),
    }


def _bears_on(finding: Finding, walker: Walker, steps: list[Step], near: set[str]) -> bool:
    nodes = {ref for ref in finding.where if refs.kind(ref) == "node"}
    if finding.cause is Cause.POLICY_NOT_ENFORCED:
        return walker.has_unenforced_denial
    if not nodes or finding.cause in DENIALS:
        is_own_trouble = finding.where == (walker.route.client,)
        named = not near.isdisjoint((*finding.where, *finding.explains))
        return named and (is_own_trouble or finding.cause is not Cause.GRPC_NOT_SERVING or any(map(_failed, steps)))
    own = walker.vantage and walker.vantage.ref in nodes
    if own and walker.vantage and not walker.case.index.answers(walker.vantage):
        return True
    if finding.cause in OF_ANY_PACKET:
        return bool(nodes & near)
    seen_failing = any(_failed(step) and step.basis is not Basis.PREDICTED for step in steps)
    hidden = any(step.result is StepResult.UNTESTED and step.name not in EXCHANGES for step in steps)
    return (seen_failing or hidden) and bool(own if finding.cause in OF_THE_SENDER else nodes & near)


def _incomplete(walker: Walker, steps: list[Step], report: Report) -> str:
    """Why the path can't be called healthy, and how to test what is left. Empty only if every step is ok."""
    sentences = []
    if walker.case.snapshot.cut_short:
        sentences.append(report.incomplete)
    elif not walker.advice.has_agent and not walker.inside:
        source = walker.vantage.ref if walker.vantage else ""
        gaps = (f"{gap.what}: {gap.why}." for gap in report.untested if gap.what == source)
        sentences.append(report.incomplete or next(gaps, "No agent ran where the source does."))
    to_test: dict[str, list[str]] = defaultdict(list)
    for step in steps:
        if isinstance(step, OpenStep):
            to_test[step.to_test].append(step.name)
    for advice, names in to_test.items():
        *others, last = dict.fromkeys(names)
        subject = f"{', '.join(others)} and {last} steps are" if others else f"{last} step is"
        sentences.append(f"The {subject} not shown to work. {advice}")
    return " ".join(sentences)


def _probed_from(walker: Walker) -> str:
    if walker.has_probed and walker.inside and walker.pod:
        return f"inside {walker.pod.name}"
    if walker.has_probed and walker.vantage:
        return f"netprobe's {walker.vantage.network}-network agent on {walker.vantage.node}"
    return "nowhere"
