"""Whether a finding is one that an earlier report had. Its id alone won't do: that stays the same as it spreads."""

from collections.abc import Iterable

from netprobe.diagnose.precedence import SEVERITY_ORDER
from netprobe.model import refs
from netprobe.model.gate import Known
from netprobe.model.report import Cause, Checked, Finding, Report, Standing

# The Services that these explain are the fault's own extent. Another cause's victims change as pods move.
OF_SERVICES = (Cause.SERVICE_PROXY_BROKEN, Cause.PORT_FILTERED)


def as_known(finding: Finding, checked: Iterable[Checked]) -> Known:
    services = (ref for ref in finding.explains if finding.cause in OF_SERVICES and refs.kind(ref) == "service")
    breaks = (one.id for one in checked if finding.id in one.findings)
    return Known(finding.id, finding.severity, (*finding.where, *services), tuple(breaks))


def baseline_of(report: Report) -> tuple[Known, ...]:
    """A waived finding is left out, or it would outlive its waiver."""
    kept = (one for one in report.findings if one.standing is not Standing.WAIVED)
    return tuple(as_known(one, report.gate.expectations) for one in kept)


def is_new(now: Known, before: Known | None) -> bool:
    if not before or SEVERITY_ORDER[now.severity] < SEVERITY_ORDER[before.severity]:
        return True
    # Pods come and go, and so do the nodes of a pool that the id names.
    passing = ("pod", "node") if "label/" in now.id else ("pod",)
    has_spread = any(refs.kind(ref) not in passing for ref in set(now.where) - set(before.where))
    return has_spread or not set(now.breaks) <= set(before.breaks)
