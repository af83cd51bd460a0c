"""What differs between two reports, for a terminal and in Markdown."""

from collections.abc import Iterator

from rich.text import Text

from netprobe.model import refs
from netprobe.model.call_changes import Comparison
from netprobe.model.changes import Changes, Turn
from netprobe.model.report import Finding
from netprobe.report import call_changes, terminal
from netprobe.report.call_changes import Section, some_lines
from netprobe.report.markdown import VERDICT_SIGNS
from netprobe.report.markdown_text import document, escaped, table
from netprobe.report.text import some_of

FULL_LIST = "--format json"


def render(changes: Changes) -> str:
    return terminal.capture(lambda width: _lines(changes, width))


def as_markdown(changes: Changes) -> str:
    findings = ((label.lower(), row) for label, _, rows in _findings(changes) for row in rows)
    paths = ((label.lower(), row) for label, _, rows in _paths(changes) for row in rows)
    return document(
        f"## {VERDICT_SIGNS[changes.now]} netprobe diff",
        _verdicts(changes),
        changes.incomplete and f"**Incomplete.** {escaped(changes.incomplete)}",
        table(("Change", "Finding"), findings, FULL_LIST),
        *call_changes.markdown_blocks(Comparison(changes.calls, changes.pairs), FULL_LIST),
        table(("Change", "Path"), paths, FULL_LIST),
    )


def _lines(changes: Changes, width: int) -> Iterator[Text]:
    comparison = Comparison(changes.calls, changes.pairs)
    paths = [section._replace(rows=some_lines(section.rows, FULL_LIST)) for section in _paths(changes)]
    incomplete = Section("INCOMPLETE", "bold yellow", [changes.incomplete] if changes.incomplete else [])
    sections = [*_findings(changes), *call_changes.sections(comparison, FULL_LIST), *paths, incomplete]
    yield from terminal.section_lines(sections, width)
    if not any((changes.broke, changes.healed, changes.unverified, changes.closed, changes.opened, changes.untested)):
        yield Text("No finding and no path has changed.")
    yield terminal.labelled("", "", call_changes.summary(comparison), width)
    yield Text(_verdicts(changes))


def _verdicts(changes: Changes) -> str:
    return f"The cluster was {changes.was}, and is {'still' if changes.was is changes.now else 'now'} {changes.now}."


def _findings(changes: Changes) -> list[Section]:
    unverified = [f"{_named(finding)}: gone, but not shown to be mended" for finding in changes.unverified]
    return [
        Section("BROKE", "bold red", [f"{_named(finding)}: {finding.summary}" for finding in changes.broke]),
        Section("HEALED", "bold green", list(map(_named, changes.healed))),
        Section("NOT SEEN", "bold yellow", unverified),
        Section("STILL THERE", "bold", list(map(_named, changes.remaining))),
    ]


def _named(finding: Finding) -> str:
    return f"{finding.id} ({finding.severity})"


def _paths(changes: Changes) -> list[Section]:
    def rows(turns: tuple[Turn, ...]) -> list[str]:
        found = []
        for turn in turns:
            # The other paths are calls, which have their own lines.
            names = [refs.short(ref) for ref in turn.sources if not changes.calls or refs.kind(ref) in ("node", "edge")]
            # A policy kept the agents out, so the path wasn't tested before either.
            if names and (turn.was, turn.now) != ("denied", "untested"):
                found.append(f"{some_of(names)} -> {turn.to} (was {turn.was}, now {turn.now})")
        return found

    return [
        Section("CLOSED", "bold red", rows(changes.closed)),
        Section("OPENED", "bold green", rows(changes.opened)),
        Section("NOT TESTED", "bold yellow", rows(changes.untested)),
    ]
