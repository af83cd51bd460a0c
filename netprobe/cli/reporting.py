"""Diagnoses a snapshot, writes its report and prints it. Imported late, since its libraries are slow to load."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netprobe.analysis import analyse
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit, warn
from netprobe.cli.report_options import ReportOptions
from netprobe.cli.snapshot_retention import to_keep
from netprobe.errors import NetprobeError
from netprobe.model.analysis import Analysis
from netprobe.model.report import Mark
from netprobe.model.snapshot import Snapshot
from netprobe.model.url_masking import withheld
from netprobe.report import call_list, folder, ownership, publishing, terminal
from netprobe.report.documents import to_json
from netprobe.report.text import some_of


def answer(snapshot: Snapshot, options: ReportOptions) -> Exit:
    """Write and print the report, and return the exit code. A write error is raised only after printing."""
    analysis, result, errors = record(snapshot, options)
    report = analysis.report
    if options.calls:
        emit(call_list.render(analysis))
    has_packets = snapshot.captures and not options.redact and not snapshot.redacted
    packets = f", packets: {options.out / ownership.PCAP}" if has_packets else ""
    footer = "" if errors else f"Report: {options.out / ownership.PAGE}{packets}"
    emit(to_json(report).decode() if options.output == "json" else terminal.render(report, footer))
    if errors:
        raise errors[0]
    if result is Mark.UNKNOWN:
        return Exit.INCONCLUSIVE
    return Exit.BROKEN if result is Mark.FAILED and options.fail_on != "never" else Exit.HEALTHY


def record(snapshot: Snapshot, options: ReportOptions) -> tuple[Analysis, Mark, list[NetprobeError]]:
    """Write the files. Return the analysis as it may be shown, the gate's result, and what kept any file unwritten."""
    errors: list[NetprobeError] = []
    snapshot = withheld(snapshot)
    saved = _redacted(snapshot) if options.redact else snapshot
    with _drafting(saved, options, errors) as draft:
        with _collecting(errors):
            # Written before diagnosis, so that a bug there doesn't lose the measurements.
            folder.start_report(draft, saved)
        analysis = analyse(saved, options.severity)
        if not errors:
            with _collecting(errors):
                folder.write_report(draft, analysis)
    unredacted = analysis.report if saved is snapshot else analyse(snapshot, options.severity).report

    shown = saved
    if options.public and not saved.redacted:
        shown = _redacted(snapshot)
        analysis = analyse(shown, options.severity)
    report = analysis.report
    if sorted(found.cause for found in unredacted.findings) != sorted(found.cause for found in report.findings):
        causes = ", ".join(finding.cause for finding in unredacted.findings) or "none"
        warn(f"redaction has changed the causes, which is a bug. Without it they are: {causes}")
    if options.artifact:
        with _collecting(errors):
            folder.start_report(options.artifact, shown)
            folder.write_report(options.artifact, analysis)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            folder.append_summary(Path(summary), analysis)
        except OSError as error:
            warn(f"can't append to GITHUB_STEP_SUMMARY: {error.strerror}")
    return analysis, unredacted.gate.result, errors


def _redacted(snapshot: Snapshot) -> Snapshot:
    from netprobe.redact import redacted

    return redacted(snapshot)


@contextmanager
def _drafting(snapshot: Snapshot, options: ReportOptions, errors: list[NetprobeError]) -> Iterator[Path]:
    draft = publishing.draft_of(options.out)
    try:
        yield draft
    finally:
        if errors:
            message = errors.pop().message.replace(str(draft), str(options.out))
            fix = "Any earlier report there is unchanged. Make room, or choose another folder with --out"
            errors.append(NetprobeError(message, fix))
        else:
            with _collecting(errors):
                _publish(draft, snapshot, options)
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, snapshot: Snapshot, options: ReportOptions) -> None:
    out, new = options.out, {file.name for file in draft.iterdir()}
    own = ownership.own_files(out)
    # Files of the user's that have appeared since the survey began. The rest of the report is still written.
    clashes = ownership.clashes(out, new, own)
    keep, outside = to_keep(out, own, snapshot, is_replay=bool(options.replay))
    if kept := publishing.publish(draft, out, own, keep, outside=outside):
        warn(f"the earlier snapshot is kept as {kept}. Replay it with --from")
    if snapshot.redacted:
        publishing.remove_drafts(out)
        ours = {*ownership.own_files(out), ownership.CHECKSUMS, draft.name}
        if others := sorted(path.name for path in out.iterdir() if path.name not in ours):
            warn(f"{out} also holds files of your own, which netprobe has not redacted: {some_of(others)}")
    if clashes:
        raise ownership.clash_error(clashes)


@contextmanager
def _collecting(errors: list[NetprobeError]) -> Iterator[None]:
    try:
        yield
    except NetprobeError as error:
        errors.append(error)
