"""One cause, one finding: joins findings that share a cause, folds consequences under it, and sets the order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from netprobe.diagnose.case import Case, Draft, Need, finding_id
from netprobe.model import refs
from netprobe.model.report import Cause, Finding, Severity

CAUSE_ORDER = {cause: rank for rank, cause in enumerate(Cause)}
SEVERITY_ORDER = {severity: rank for rank, severity in enumerate(Severity)}
OF_A_NODE_GOING_DOWN = (Cause.NODE_UNREACHABLE, Cause.KUBELET_UNREACHABLE, Cause.APISERVER_UNREACHABLE)


def settle(drafts: list[Draft], case: Case) -> tuple[Finding, ...]:
    standing = sorted(_joined(drafts, case), key=lambda draft: (CAUSE_ORDER[draft.finding.cause], draft.finding.id))
    while _fold_one(standing):
        pass
    findings = [
        replace(finding, explains=tuple(sorted(set(finding.explains) - set(finding.where))))
        for finding in (_allow_for_maintenance(draft.finding, case) for draft in standing)
    ]
    return in_order(findings)


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda one: (SEVERITY_ORDER[one.severity], CAUSE_ORDER[one.cause], one.id)))


def _allow_for_maintenance(finding: Finding, case: Case) -> Finding:
    """A drained node is about to be restarted or deleted."""
    names = {refs.short(ref) for ref in finding.where if refs.kind(ref) == "node"}
    if finding.cause not in OF_A_NODE_GOING_DOWN or not names or not names <= case.index.drained:
        return finding
    note = "It is cordoned, and no workload is seen on it, so this is taken for maintenance."
    return replace(finding, severity=Severity.INFO, summary=f"{finding.summary} {note}")


def _joined(drafts: list[Draft], case: Case) -> list[Draft]:
    """The same cause on several nodes is one finding, even if it showed itself in different ways."""
    groups = defaultdict(list)
    for draft in drafts:
        groups[draft.finding.cause if _nodes(draft) and not draft.finding.fix else draft.finding.id].append(draft)
    return [group[0] if len(group) == 1 else _join(group, case) for group in groups.values()]


def _join(group: list[Draft], case: Case) -> Draft:
    findings = [draft.finding for draft in group]

    def all_of(field: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for finding in findings for item in getattr(finding, field)))

    joined = replace(
        findings[0],
        severity=_gravest(findings),
        summary=" ".join(finding.summary for finding in findings),
        fix="---\n".join(filter(None, (finding.fix for finding in findings))),
        ruled_out=tuple(item for item in findings[0].ruled_out if all(item in one.ruled_out for one in findings)),
        **{field: all_of(field) for field in ("where", "evidence", "alternatives", "explains", "next")},  # type: ignore[arg-type]
    )
    if nodes := [node for draft in group for node in _nodes(draft)]:
        place = case.place(nodes)
        others = (ref for ref in joined.where if refs.kind(ref) not in ("node", "label"))
        joined = replace(joined, id=finding_id(joined.cause, place.key), where=(*place.where, *others))
    result = Draft(joined)
    for draft in group:
        _take_effects(result, draft)
    return result


def _fold_one(standing: list[Draft]) -> bool:
    for draft in reversed(standing):
        causes = [
            next((other for other in standing if other is not draft and _meets(other, need)), None)
            for need in draft.needs
        ]
        if causes and all(causes):
            standing.remove(draft)
            for cause in filter(None, causes):
                explains = (*cause.finding.explains, *draft.finding.where, *draft.finding.explains)
                cause.finding = replace(
                    cause.finding, explains=explains, severity=_gravest([cause.finding, draft.finding])
                )
                _take_effects(cause, draft)
            return True
    return False


def _meets(draft: Draft, need: Need) -> bool:
    return (
        not draft.breaks.isdisjoint(need.calls)
        or need.impaired in draft.impairs
        or need.stopped in draft.stops
        or need.pod in draft.replaces
    )


def _take_effects(into: Draft, draft: Draft) -> None:
    into.breaks = into.breaks | draft.breaks
    into.impairs = into.impairs | draft.impairs
    into.stops = into.stops | draft.stops
    into.replaces = into.replaces | draft.replaces


def _gravest(findings: Iterable[Finding]) -> Severity:
    return min((finding.severity for finding in findings), key=SEVERITY_ORDER.__getitem__)


def _nodes(draft: Draft) -> list[str]:
    return [refs.short(ref) for ref in draft.finding.where if refs.kind(ref) == "node"]
