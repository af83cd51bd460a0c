"""From a snapshot to the files, the output and the exit code."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from netprobe import __version__
from netprobe.cli.exits import Exit
from netprobe.errors import NetprobeError
from netprobe.model.gate import Gate
from netprobe.model.inventory import Inventory
from netprobe.model.report import Severity
from netprobe.model.secrets import scrubbed
from netprobe.model.survey import SNAPSHOT_FORMAT, Snapshot


@dataclass(frozen=True)
class Delivery:
    out: Path
    output: str
    fail_on: str
    redact: bool = False

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.fail_on == "warning" else Severity.ERROR

    def answer(self, snapshot: Snapshot) -> Exit:
        from netprobe.cli.answer import answer

        return answer(snapshot, self)

    @contextmanager
    def whatever_happens(self, gate: Gate) -> Iterator[None]:
        """A run that learns nothing still leaves a report that says so, or the last run's would pass for its own."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            from netprobe.cli.answer import record

            blank = Snapshot(SNAPSHOT_FORMAT, Inventory(), __version__, cut_short=_why(error), gate=gate)
            # The first error is the one to tell of.
            with suppress(NetprobeError):
                record(blank, self)
            raise


def _why(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "the survey was interrupted"
    reason = str(error) if isinstance(error, NetprobeError) else f"internal error: {type(error).__name__}"
    return f"nothing was surveyed: {scrubbed(reason)}"
