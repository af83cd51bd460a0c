"""A finding's life, from when the aggregator opened it to when it closed. Times are Unix seconds."""

from dataclasses import dataclass

from netprobe.model.report import Finding

TIMELINE_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Incident:
    id: str
    finding: Finding
    """As last seen. Its id changes if the fault's nodes do, or if later symptoms show another cause."""
    opened: float
    closed: float | None = None
    replaced_by: str = ""
    """The finding that took its place, if it closed without being repaired."""


@dataclass(frozen=True, slots=True)
class Timeline:
    format: int
    incidents: tuple[Incident, ...]
    """Newest first."""
