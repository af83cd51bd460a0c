"""From a snapshot to the files, the output and the exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netprobe.cli.exits import Exit
from netprobe.cli.output import emit
from netprobe.diagnose import diagnose
from netprobe.errors import NetprobeError
from netprobe.model.report import Severity, Verdict
from netprobe.model.survey import Snapshot
from netprobe.report import folder, terminal
from netprobe.report.documents import to_json


def answer(snapshot: Snapshot, out: Path, output: str, fail_on: str) -> Exit:
    """A folder that can't be written to is an error, but only after the answer has been shown."""
    unwritten: list[NetprobeError] = []
    with _noting(unwritten):
        # Before diagnosis, so that the measurements outlive a bug in it.
        folder.write_snapshot(out, snapshot)
    report = diagnose(snapshot, Severity.WARNING if fail_on == "warning" else Severity.ERROR)
    with _noting(unwritten):
        folder.write_report(out, snapshot, report)
    packets = f", packets: {out / folder.PCAP}" if snapshot.captures else ""
    footer = "" if unwritten else f"Report: {out / 'report.json'}{packets}"
    emit(to_json(report).decode() if output == "json" else terminal.render(report, footer))
    if unwritten:
        raise unwritten[0]
    if report.verdict is Verdict.INCONCLUSIVE:
        return Exit.INCONCLUSIVE
    return Exit.BROKEN if report.verdict is Verdict.BROKEN and fail_on != "never" else Exit.HEALTHY


@contextmanager
def _noting(errors: list[NetprobeError]) -> Iterator[None]:
    try:
        yield
    except NetprobeError as error:
        errors.append(error)
