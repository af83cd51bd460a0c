"""What differs between two reports, for a terminal."""

from collections.abc import Iterator

from rich.text import Text

from netprobe.model import refs
from netprobe.model.changes import Changes, Turn
from netprobe.model.report import Finding
from netprobe.report import terminal
from netprobe.report.text import some_of

LABEL_WIDTH = 12
MOST_PATHS = 20


def render(changes: Changes) -> str:
    return terminal.capture(lambda width: _lines(changes, width))


def _lines(changes: Changes, width: int) -> Iterator[Text]:
    unverified = [f"{_named(finding)}: gone, but not tested again" for finding in changes.unverified]
    sections = [
        ("BROKE", "bold red", [f"{_named(finding)}: {finding.summary}" for finding in changes.broke]),
        ("HEALED", "bold green", list(map(_named, changes.healed))),
        ("NOT SEEN", "bold yellow", unverified),
        ("STILL THERE", "bold", list(map(_named, changes.remaining))),
        ("CLOSED", "bold red", _paths(changes.closed)),
        ("OPENED", "bold green", _paths(changes.opened)),
        ("NOT TESTED", "bold yellow", _paths(changes.untested)),
        ("INCOMPLETE", "bold yellow", [changes.incomplete] if changes.incomplete else []),
    ]
    for label, style, rows in sections:
        for position, row in enumerate(rows):
            yield terminal.labelled(("" if position else label).ljust(LABEL_WIDTH), style, row, width)
    if not any((changes.broke, changes.healed, changes.unverified, changes.closed, changes.opened, changes.untested)):
        yield Text("No finding and no path has changed.")
    still_or_now = "still" if changes.was is changes.now else "now"
    yield Text(f"The cluster was {changes.was}, and is {still_or_now} {changes.now}.")


def _named(finding: Finding) -> str:
    return f"{finding.id} ({finding.severity})"


def _paths(turns: tuple[Turn, ...]) -> list[str]:
    rows = [
        f"{some_of([refs.short(ref) for ref in turn.sources])} -> {turn.to} (was {turn.was}, now {turn.now})"
        for turn in turns
    ]
    rest = len(rows) - MOST_PATHS
    return rows[:MOST_PATHS] + [f"and {rest} more; --format json lists them all"] * (rest > 0)
