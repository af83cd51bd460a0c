"""The flags that say where a report goes and who may read it, and checks of the folders that they name."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from netprobe.cli.exits import Exit
from netprobe.errors import NetprobeError
from netprobe.model.report import Severity
from netprobe.model.snapshot import Snapshot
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
    calls: bool = False
    """List every call before the report."""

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


def _is_within(path: Path, folder: Path) -> bool:
    """Whether `path` is in `folder`, allowing for links, `..` and file systems that ignore case."""
    path = path.resolve()
    if not folder.exists():
        return path.is_relative_to(folder.resolve())
    return any(place.exists() and place.samefile(folder) for place in (path, *path.parents))
