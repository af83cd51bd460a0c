"""What has changed since an earlier report. A finding's id alone won't tell: that stays the same as it spreads."""

from collections.abc import Iterable

from netprobe.diagnose.precedence import SEVERITY_ORDER
from netprobe.diagnose.registry import DEFINITIONS
from netprobe.gate.call_changes import changes_since
from netprobe.gate.pair_changes import bounded, changed_pairs, policy_inventory
from netprobe.model import refs
from netprobe.model.call_changes import Comparison
from netprobe.model.gate import Known
from netprobe.model.report import Checked, Finding, Report, Standing
from netprobe.model.snapshot import Snapshot


def as_known(finding: Finding, checked: Iterable[Checked]) -> Known:
    # Most causes' victims change as pods move, and are no part of the fault's extent.
    victims = finding.explains if DEFINITIONS[finding.cause].spreads_to_services else ()
    services = (ref for ref in victims if refs.kind(ref) == "service")
    breaks = (expectation.id for expectation in checked if finding.id in expectation.findings)
    return Known(finding.id, finding.severity, (*finding.where, *services), tuple(breaks))


def baseline_of(report: Report) -> tuple[Known, ...]:
    """A waived finding is left out, or it would outlive its waiver."""
    kept = (finding for finding in report.findings if finding.standing is not Standing.WAIVED)
    return tuple(as_known(finding, report.gate.expectations) for finding in kept)


def since_baseline(report: Report, snapshot: Snapshot) -> Comparison | None:
    if not (earlier := snapshot.gate.earlier):
        return None
    calls = None if earlier.calls is None else changes_since(earlier.calls, report)
    pairs = earlier.policies and changed_pairs(earlier.policies, policy_inventory(snapshot))
    return Comparison(calls, bounded(pairs) if pairs else None)


def is_new(now: Known, before: Known | None) -> bool:
    if not before or SEVERITY_ORDER[now.severity] < SEVERITY_ORDER[before.severity]:
        return True
    # Pods come and go, and so do the nodes of a pool that the id names.
    passing = ("pod", "node") if "label/" in now.id else ("pod",)
    has_spread = any(refs.kind(ref) not in passing for ref in set(now.where) - set(before.where))
    return has_spread or not set(now.breaks) <= set(before.breaks)
