"""The flags that say where a report goes and who may read it, and checks of the folders that they name."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from netprobe import __version__
from netprobe.cli.exits import Exit
from netprobe.cli.output import muted_stderr, warn
from netprobe.errors import NetprobeError
from netprobe.model.gate import Gate
from netprobe.model.inventory import Inventory
from netprobe.model.note import Note, NoteKind, error_note
from netprobe.model.report import Severity
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Snapshot
from netprobe.report import ownership


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    out: Path
    output: str
    fail_on: str
    redact: bool = False
    artifact: Path | None = None
    """A second folder, for this run's files alone."""
    public: bool = False
    """Redact the artifact, the job's summary and what is printed, but not `out`."""
    replay: Path | None = None

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.fail_on == "warning" else Severity.ERROR

    def check_folders(self, *, has_capture: bool) -> None:
        """Raise if writing the report would overwrite the user's files. Called before the survey starts."""
        names = {*ownership.SIGNATURES, *([ownership.PCAP] if has_capture and not self.redact else [])}
        # An unreadable folder is reported after the answer is shown, like an unwritable one.
        with suppress(OSError):
            if paths := ownership.clashes(self.out, names, ownership.own_files(self.out)):
                raise ownership.clash_error(paths)
            if self.artifact and _is_within(self.out, self.artifact):
                raise NetprobeError(f"--out {self.out} is in --artifact {self.artifact}", "Give each its own folder")
            if self.artifact and self.artifact.is_dir() and any(self.artifact.iterdir()):
                raise NetprobeError(f"{self.artifact} isn't empty", "Pass --artifact a new folder")

    def check_survey(self, gate: Gate, *, has_capture: bool) -> None:
        """Check the folders. If that fails, still replace any earlier report, or it would look like this run's."""
        try:
            self.check_folders(has_capture=has_capture)
        except NetprobeError:
            if not ownership.own_files(self.out):
                raise
            with replace(self, artifact=None).reporting_failure(gate):
                raise

    def check_replay(self, snapshot: Snapshot) -> None:
        if self.redact and not snapshot.redacted and self.replay and _is_within(self.replay, self.out):
            raise NetprobeError(
                f"--redact would overwrite {self.replay}, or leave it unredacted in {self.out}",
                "Pass another --out, such as --out public",
            )
        self.check_folders(has_capture=bool(snapshot.captures) and not snapshot.redacted)

    def answer(self, snapshot: Snapshot) -> Exit:
        from netprobe.cli.reporting import answer

        return answer(snapshot, self)

    @contextmanager
    def reporting_failure(self, gate: Gate) -> Iterator[None]:
        """If the block fails, write a report that says so, or the last run's report would look like this one's."""
        try:
            # Progress names what is being waited for, and a credential plugin may print anything.
            with muted_stderr() if self.public else nullcontext():
                yield
        except (Exception, KeyboardInterrupt) as error:
            from netprobe.cli.reporting import record

            for unwritten in record(_empty_snapshot(_why(error), gate), self).errors:
                warn(str(unwritten))
            raise

    @contextmanager
    def redacting_errors(self) -> Iterator[None]:
        """Under --public, redact any error from the block: it may name the API server, a context or an object."""
        try:
            yield
        except Exception as error:
            if not self.public:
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


def _is_within(path: Path, folder: Path) -> bool:
    """Whether `path` is in `folder`, allowing for links, `..` and file systems that ignore case."""
    path = path.resolve()
    if not folder.exists():
        return path.is_relative_to(folder.resolve())
    return any(place.exists() and place.samefile(folder) for place in (path, *path.parents))
