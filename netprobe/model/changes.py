"""What differs between two reports."""

from dataclasses import dataclass

from netprobe.model.call_changes import CallChanges, PairChanges
from netprobe.model.report import Finding, Verdict

DIFF_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Turn:
    """Paths to one thing that changed in the same way."""

    to: str
    sources: tuple[str, ...]
    was: str
    now: str


@dataclass(frozen=True, slots=True)
class Changes:
    format: int
    was: Verdict
    now: Verdict
    broke: tuple[Finding, ...]
    healed: tuple[Finding, ...]
    unverified: tuple[Finding, ...]
    """Gone from a report that didn't test what they were about."""
    remaining: tuple[Finding, ...]
    opened: tuple[Turn, ...]
    closed: tuple[Turn, ...]
    untested: tuple[Turn, ...]
    """Tested only in the old report."""
    incomplete: str
    """Why the new report can't vouch for the cluster, if it can't."""
    calls: CallChanges | None
    """None if a report doesn't list its calls."""
    pairs: PairChanges | None
    """None unless both runs' snapshots are at hand."""
