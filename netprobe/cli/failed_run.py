"""What `map` writes and says when it fails or is interrupted before it has a snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from netprobe import __version__
from netprobe.cli.output import muted_stderr, warn
from netprobe.cli.report_options import ReportOptions
from netprobe.errors import NetprobeError
from netprobe.model.gate import Gate
from netprobe.model.inventory import Inventory
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Snapshot
from netprobe.report import ownership


def check_survey(options: ReportOptions, gate: Gate, *, has_capture: bool) -> None:
    """Check the folders. If that fails, still replace any earlier report, or it would look like this run's."""
    try:
        options.check_folders(has_capture=has_capture)
    except NetprobeError:
        if not ownership.own_files(options.out):
            raise
        with reporting_failure(replace(options, artifact=None), gate):
            raise


@contextmanager
def reporting_failure(options: ReportOptions, gate: Gate) -> Iterator[None]:
    """If the block fails, write a report that says so, or the last run's report would look like this one's."""
    try:
        # Progress names what is being waited for, and a credential plugin may print anything.
        with muted_stderr() if options.public else nullcontext():
            yield
    except (Exception, KeyboardInterrupt) as error:
        from netprobe.cli.reporting import record

        _, _, errors = record(_empty_snapshot(_why(error), gate), options)
        for unwritten in errors:
            warn(str(unwritten))
        raise


@contextmanager
def redacting_errors(options: ReportOptions) -> Iterator[None]:
    """Under --public, redact any error from the block: it may name the API server, a context or an object."""
    try:
        yield
    except Exception as error:
        if not options.public:
            raise
        from netprobe.redact import redacted

        why = error_note(error) if isinstance(error, NetprobeError) else _reason(error)
        message = str(redacted(_empty_snapshot(why, Gate())).cut_short)
        raise NetprobeError(message, "This error is redacted. Run without --public to see all of it") from None


def _empty_snapshot(why: Note, gate: Gate) -> Snapshot:
    return Snapshot(SNAPSHOT_FORMAT, Inventory(), __version__, cut_short=why, gate=gate)


def _why(error: BaseException) -> Note:
    if isinstance(error, KeyboardInterrupt):
        return Note(NoteKind.INTERRUPTED)
    return Note(NoteKind.NOTHING_SURVEYED, cause=_reason(error))


def _reason(error: BaseException) -> Note:
    if not isinstance(error, NetprobeError):
        return Note(NoteKind.INTERNAL_ERROR, text=type(error).__name__)
    return Note(NoteKind.WITH_FIX, cause=error_note(error), text=error.fix) if error.fix else error_note(error)
