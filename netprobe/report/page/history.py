"""The aggregator's incidents, as rows on one time axis."""

from datetime import UTC, datetime

from netprobe.model.incident import Timeline

SHORTEST_AXIS_SECONDS = 600
MOST_INCIDENTS = 200


def entries(timeline: Timeline, now: float) -> list[dict[str, object]]:
    """Make a row for each incident. Its `start` and `length` are in percent of the axis."""
    incidents = timeline.incidents[:MOST_INCIDENTS]
    span = max([SHORTEST_AXIS_SECONDS, *(now - incident.opened for incident in incidents)])
    found = []
    for incident in incidents:
        seconds = max((incident.closed or now) - incident.opened, 0)
        length = max(100 * seconds / span, 0.8)
        start = min(100 - 100 * (now - incident.opened) / span, 100 - length)
        bar = {"start": round(start, 2), "length": round(length, 2)}
        found.append({"incident": incident, "lasted": _duration(seconds), **bar})
    return found


def moment(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC") if seconds else ""
    except (OverflowError, OSError, ValueError):
        return ""


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
