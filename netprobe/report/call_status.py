"""How a call fares, in the words that the totals, the list of calls and the maps share."""

from enum import StrEnum

from netprobe.model.report import Basis, KnownCall, Report, Severity


class Status(StrEnum):
    """In the order in which the totals list them."""

    BROKEN = "broken"
    WOULD_FAIL = "would fail if made"
    DENIED = "denied"
    SEEN = "seen working"
    PREDICTED = "predicted to work"
    UNKNOWN = "unknown"

    @property
    def rank(self) -> int:
        """Lowest for the gravest. A line that stands for several calls is shown as the one with the lowest rank."""
        return GRAVEST_FIRST.index(self)

    @property
    def fails(self) -> bool:
        return self in (Status.BROKEN, Status.WOULD_FAIL, Status.DENIED)


GRAVEST_FIRST = (Status.BROKEN, Status.WOULD_FAIL, Status.DENIED, Status.UNKNOWN, Status.PREDICTED, Status.SEEN)
SIGNS = {
    Status.BROKEN: "✕",
    Status.WOULD_FAIL: "◇",
    Status.DENIED: "⊘",
    Status.UNKNOWN: "?",
    Status.PREDICTED: "~",
    Status.SEEN: "✓",
}


def statuses_of(report: Report) -> list[Status]:
    """Return the status of each of the report's calls."""
    unused = {finding.id for finding in report.findings if finding.severity is Severity.INFO}
    return [_status_of(call, unused) for call in report.calls]


def _status_of(call: KnownCall, unused: set[str]) -> Status:
    is_observed = call["basis"] is Basis.OBSERVED
    if call["state"] == "open":
        return Status.SEEN if is_observed else Status.PREDICTED
    if call["state"] != "broken":
        return Status(call["state"])
    # A setting that would fail, and that nothing shows to be used, isn't broken.
    return Status.WOULD_FAIL if unused.issuperset(call["findings"]) and not is_observed else Status.BROKEN
