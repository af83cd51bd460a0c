"""Judges a snapshot, writes its report, and shows it. It is loaded late, as its libraries are slow to."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from netprobe.cli.delivery import Delivery
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit, warn
from netprobe.cli.snapshot_retention import to_keep
from netprobe.errors import NetprobeError
from netprobe.gate import analyse
from netprobe.model.report import Mark, Report
from netprobe.model.snapshot import Snapshot
from netprobe.model.url_masking import withheld
from netprobe.report import folder, ownership, publishing, terminal
from netprobe.report.documents import to_json
from netprobe.report.text import some_of


class Recorded(NamedTuple):
    report: Report
    """As it may be shown."""
    result: Mark
    """The gate's."""
    errors: list[NetprobeError]
    """What kept any file from being written."""


def answer(snapshot: Snapshot, delivery: Delivery) -> Exit:
    """A folder that can't be written to is an error, but only after the answer has been shown."""
    report, result, errors = record(snapshot, delivery)
    has_packets = snapshot.captures and not delivery.redact and not snapshot.redacted
    packets = f", packets: {delivery.out / ownership.PCAP}" if has_packets else ""
    footer = "" if errors else f"Report: {delivery.out / ownership.PAGE}{packets}"
    emit(to_json(report).decode() if delivery.output == "json" else terminal.render(report, footer))
    if errors:
        raise errors[0]
    if result is Mark.UNKNOWN:
        return Exit.INCONCLUSIVE
    return Exit.BROKEN if result is Mark.FAILED and delivery.fail_on != "never" else Exit.HEALTHY


def record(snapshot: Snapshot, delivery: Delivery) -> Recorded:
    errors: list[NetprobeError] = []
    snapshot = withheld(snapshot)
    saved = _redacted(snapshot) if delivery.redact else snapshot
    with _drafting(saved, delivery, errors) as draft:
        with _noting(errors):
            # Before diagnosis, so that the measurements outlive a bug in it.
            folder.start_report(draft, saved)
        analysis = analyse(saved, delivery.severity)
        if not errors:
            with _noting(errors):
                folder.write_report(draft, analysis)
    true = analysis.report if saved is snapshot else analyse(snapshot, delivery.severity).report

    shown = saved
    if delivery.public and not saved.redacted:
        shown = _redacted(snapshot)
        analysis = analyse(shown, delivery.severity)
    report = analysis.report
    if sorted(finding.cause for finding in true.findings) != sorted(finding.cause for finding in report.findings):
        causes = ", ".join(finding.cause for finding in true.findings) or "none"
        warn(f"redaction has changed the causes, which is a bug. Without it they are: {causes}")
    if delivery.artifact:
        with _noting(errors):
            folder.start_report(delivery.artifact, shown)
            folder.write_report(delivery.artifact, analysis)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            folder.append_summary(Path(summary), report)
        except OSError as error:
            warn(f"can't append to GITHUB_STEP_SUMMARY: {error.strerror}")
    return Recorded(report, true.gate.result, errors)


def _redacted(snapshot: Snapshot) -> Snapshot:
    from netprobe.redact import redacted

    return redacted(snapshot)


@contextmanager
def _drafting(snapshot: Snapshot, delivery: Delivery, errors: list[NetprobeError]) -> Iterator[Path]:
    draft = publishing.draft_of(delivery.out)
    try:
        yield draft
    finally:
        if errors:
            message = errors.pop().message.replace(str(draft), str(delivery.out))
            fix = "Any earlier report there is unchanged. Make room, or choose another folder with --out"
            errors.append(NetprobeError(message, fix))
        else:
            with _noting(errors):
                _publish(draft, snapshot, delivery)
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, snapshot: Snapshot, delivery: Delivery) -> None:
    out, new = delivery.out, {file.name for file in draft.iterdir()}
    own = ownership.own_files(out)
    # These have appeared since the check before the survey. The other files are still worth having.
    clashes = ownership.clashes(out, new, own)
    keep = to_keep(out, own, snapshot, is_replay=bool(delivery.replay))
    if kept := publishing.publish(draft, out, own, keep):
        warn(f"the earlier snapshot is kept as {kept}. Replay it with --from")
    if snapshot.redacted:
        publishing.remove_drafts(out)
        ours = {*ownership.own_files(out), ownership.CHECKSUMS, draft.name}
        if others := sorted(path.name for path in out.iterdir() if path.name not in ours):
            warn(f"{out} also holds files of your own, which netprobe has not redacted: {some_of(others)}")
    if clashes:
        raise ownership.clash_error(clashes)


@contextmanager
def _noting(errors: list[NetprobeError]) -> Iterator[None]:
    try:
        yield
    except NetprobeError as error:
        errors.append(error)
