"""A step that fails, and that no finding of the survey accounts for. Mostly it is something about the source itself."""

from dataclasses import replace

from netprobe.diagnose import evidence
from netprobe.diagnose.case import finding_id
from netprobe.diagnose.naming import name_failure
from netprobe.graph.readings import is_refusal
from netprobe.model import refs
from netprobe.model.flow import Answer, Stage
from netprobe.model.probe import Outcome
from netprobe.model.question import Step
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Role
from netprobe.why.steps import EXCHANGES, Walker


def last_resort(walker: Walker, step: Step, findings: list[Finding]) -> list[Finding]:
    route, commands = walker.route, walker.case.commands
    cause, where, summary, alternatives = _name(walker, step)
    crashes = [one for one in findings if one.where == (route.client,) and step.basis is Basis.OBSERVED]
    about = walker.pod.ref if walker.pod and step.basis is Basis.OBSERVED else route.server
    working = [path for path in walker.case.passing(Role.ENDPOINT, Role.TARGET) if path.check.source == walker.vantage]
    ours = (path for path in working if path.check.service == route.server or path.check.url in route.targets)
    finding = Finding(
        finding_id(cause, ",".join(where)),
        cause,
        Severity.ERROR,
        step.basis or Basis.OBSERVED,
        where,
        summary,
        (f"fails: {step.detail}", *(evidence.works(ours) if walker.inside else ())),
        alternatives=alternatives,
        next=(commands.about("describe", about) if refs.kind(about) != "url" else commands.survey(),),
    )
    explained = replace(finding, explains=(route.client,)) if crashes and route.client not in where else finding
    return [explained, *(one for one in findings if one not in crashes)]


def _name(walker: Walker, step: Step) -> tuple[Cause, tuple[str, ...], str, tuple[str, ...]]:
    route, pod, paths = walker.route, walker.pod, walker.paths
    client, server, ends = refs.short(route.client), refs.short(route.server), (route.client, route.server)
    results = [
        (path.check, result) for path in paths if path.check.service in ("", route.server) for result in path.results
    ]
    doubts = [
        (stage, ruling)
        for judged in walker.case.judged
        for _, judgement in judged.flows
        for stage, ruling in judgement.rulings.items()
        if ruling.answer is Answer.UNKNOWN
    ]
    if proxied := next((one for one in results if one[1].via and not one[1].ok), None):
        check, result = proxied
        summary = f"{client} sends its calls to {server} through the proxy {result.via}"
        if route.port:
            return Cause.PROXY_ENV, (route.client,), f"{summary}. Add {check.probe.host} to its NO_PROXY.", ()
        if not result.connected:
            return Cause.ENDPOINT_UNREACHABLE, (refs.url(result.via),), f"{summary}, which it can't reach.", ()
    if step.name == "name" and pod and pod.own_resolver and route.port:
        summary = f"{client} can't resolve {route.name}, as its dnsPolicy passes over the cluster's DNS."
        return Cause.DNS_POLICY_WRONG, (route.client,), summary, ()
    if walker.inside and any(is_refusal(*one) for one in results):
        by = [ref for stage, ruling in doubts if stage is Stage.MESH for ref in ruling.by] or [route.server]
        return (
            Cause.MESH_DENIED,
            (*dict.fromkeys(by), route.client),
            f"A mesh proxy refuses {client}'s call to {server}.",
            (),
        )
    answers = (one for one in results if one[1].outcome in (Outcome.STATUS, Outcome.NOT_SERVING, Outcome.TLS_INVALID))
    if step.name in EXCHANGES and route.url and (answer := next(answers, None)):
        cause, summary = name_failure(replace(answer[0], url=route.url), answer[1])
        return cause, (refs.url(route.url),), summary, ()
    if step.basis is Basis.API:
        return Cause.EXPECTATION_FAILED, ends, f"{server} has no ready endpoint for {client} to reach.", ()
    summary = f"{client} can't reach {server}: the {step.name} step fails, and netprobe finds no deeper cause."
    if not doubts:
        return Cause.EXPECTATION_FAILED, ends, summary, ()
    stage, ruling = doubts[0]
    rival = Cause.MESH_DENIED if stage is Stage.MESH else Cause.POLICY_DENIED
    return Cause.EXPECTATION_FAILED, ends, f"{summary} Note that {ruling.why}.", (rival.value,)
