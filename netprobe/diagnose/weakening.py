"""Findings that a policy may explain, where netprobe can't tell whether it does.

Such a policy would otherwise excuse every failure under it, and an outage would pass for healthy. So the cluster is
diagnosed twice: as if those policies deny whatever fails, and as if they allow everything. A finding that only the
second diagnosis has is reported as less grave, and the verdict can't be healthy.
"""

from dataclasses import replace
from typing import NamedTuple

from netprobe.diagnose import evidence
from netprobe.diagnose.attribution import DENIALS
from netprobe.diagnose.case import Case, listed
from netprobe.model import refs
from netprobe.model.flow import Answer, Ruling
from netprobe.model.report import Cause, Finding, Severity


class Doubt(NamedTuple):
    about: set[str]
    """The references of the ends of a probe or a call."""
    ruling: Ruling


def doubts_of(case: Case) -> list[Doubt]:
    """The unknown rulings that may be hiding a failure, or a denial by a policy that netprobe does evaluate."""
    doubts = [
        Doubt({path.check.source.ref, path.check.service, path.check.pod, refs.url(path.check.url)}, guard)
        for path, guard in case.guarded.items()
        if guard.answer is Answer.UNKNOWN and guard.by
    ]
    inventory = case.index.inventory
    evaluates_some = inventory.rules.network or any(pod.proxy for pod in inventory.pods)
    for judged in case.judged if inventory.rules.unevaluated and evaluates_some else ():
        ends = {judged.dependency.client, judged.dependency.server}
        doubts += [Doubt(ends, call.ruling) for _, call in judged.flows if call.ruling.answer is Answer.UNKNOWN]
    return doubts


def combine(
    certain: tuple[Finding, ...], if_allowed: tuple[Finding, ...], doubts: list[Doubt], fail_on: Severity
) -> tuple[list[Finding], list[Finding]]:
    """Returns the findings that stand whatever those policies do, and the weakened ones.

    One that is too slight to decide the verdict needs no weakened form: its paths are listed as not tested.
    """
    sure = [finding for finding in certain if finding.severity in (Severity.ERROR, fail_on)]
    grave = {finding.id: finding for finding in if_allowed if finding.severity in (Severity.ERROR, fail_on)}
    weak = [
        _weakened(finding, doubts)
        for finding in grave.values()
        if not any(_is_same_fault(finding, other) for other in sure)
    ]
    # The second diagnosis saw more failures, so it knows more of what a finding explains.
    standing = [
        replace(grave[finding.id], severity=finding.severity) if finding.id in grave else finding for finding in sure
    ]
    unfolded = {finding.id for finding in if_allowed} - grave.keys()
    accounted_for = {ref for finding in (*standing, *weak) for ref in (*finding.where, *finding.explains)}
    for finding in certain:
        if finding not in sure and (finding.id in unfolded or not accounted_for.issuperset(finding.where)):
            standing.append(finding)
    return standing, weak


def _is_same_fault(first: Finding, second: Finding) -> bool:
    return first.cause is second.cause and not set(first.where).isdisjoint(second.where)


def _weakened(finding: Finding, doubts: list[Doubt]) -> Finding:
    named = {*finding.where, *finding.explains}
    rulings = [ruling for about, ruling in doubts if about & named] or [ruling for _, ruling in doubts]
    policies = listed((ref for ruling in rulings for ref in ruling.by[:1]), 2)
    if finding.cause in (*DENIALS, Cause.POLICY_NOT_ENFORCED):
        caveat, alternatives = f"Unless {policies} lets it through.", finding.alternatives
    else:
        caveat = f"Or else {policies} blocks netprobe's probes on purpose."
        alternatives = tuple(dict.fromkeys((*finding.alternatives, Cause.POLICY_DENIED.value)))
    return replace(
        finding,
        severity=Severity.WARNING if finding.severity is Severity.ERROR else Severity.INFO,
        summary=f"{finding.summary.rstrip('.')}. {caveat}",
        evidence=(*finding.evidence, *evidence.found(rulings[0].why)),
        alternatives=alternatives,
    )
