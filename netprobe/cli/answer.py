"""Judges a snapshot, writes its report, and shows it. It is loaded late, as its libraries are slow to."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netprobe.cli.delivery import Delivery
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit, warn
from netprobe.errors import NetprobeError
from netprobe.gate import analyse
from netprobe.model.report import Mark, Report
from netprobe.model.survey import Snapshot
from netprobe.model.withholding import withheld
from netprobe.report import folder, terminal
from netprobe.report.documents import to_json


def answer(snapshot: Snapshot, delivery: Delivery) -> Exit:
    """A folder that can't be written to is an error, but only after the answer has been shown."""
    report, result, unwritten = record(snapshot, delivery)
    packets = f", packets: {delivery.out / folder.PCAP}" if snapshot.captures and not delivery.redact else ""
    footer = "" if unwritten else f"Report: {delivery.out / folder.PAGE}{packets}"
    emit(to_json(report).decode() if delivery.output == "json" else terminal.render(report, footer))
    if unwritten:
        raise unwritten[0]
    if result is Mark.UNKNOWN:
        return Exit.INCONCLUSIVE
    return Exit.BROKEN if result is Mark.FAILED and delivery.fail_on != "never" else Exit.HEALTHY


def record(snapshot: Snapshot, delivery: Delivery) -> tuple[Report, Mark, list[NetprobeError]]:
    """Returns the report as it was written, the gate's result, and what kept any file from being written."""
    unwritten: list[NetprobeError] = []
    shown = snapshot = withheld(snapshot)
    if delivery.redact:
        from netprobe.redact import redacted

        shown = redacted(snapshot)
    with _drafting(delivery.out, unwritten) as draft:
        with _noting(unwritten):
            # Before diagnosis, so that the measurements outlive a bug in it.
            folder.start_report(draft, shown)
        analysis = analyse(shown, delivery.severity)
        if not unwritten:
            with _noting(unwritten):
                folder.write_report(draft, analysis)
    report = analysis.report
    true = report if shown is snapshot else analyse(snapshot, delivery.severity).report
    if sorted(one.cause for one in true.findings) != sorted(one.cause for one in report.findings):
        causes = ", ".join(one.cause for one in true.findings) or "none"
        warn(f"redaction has changed the causes, which is a bug. Without it they are: {causes}")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            folder.append_summary(Path(summary), report)
        except OSError as error:
            warn(f"can't append to GITHUB_STEP_SUMMARY: {error.strerror}")
    return report, true.gate.result, unwritten


@contextmanager
def _drafting(out: Path, errors: list[NetprobeError]) -> Iterator[Path]:
    draft = folder.draft_of(out)
    try:
        yield draft
    finally:
        if errors:
            message = errors.pop().message.replace(str(draft), str(out))
            fix = "Any earlier report there is unchanged. Make room, or choose another folder with --out"
            errors.append(NetprobeError(message, fix))
        else:
            with _noting(errors):
                folder.publish(draft, out)
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _noting(errors: list[NetprobeError]) -> Iterator[None]:
    try:
        yield
    except NetprobeError as error:
        errors.append(error)
