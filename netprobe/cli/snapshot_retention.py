"""Decides when a report folder's old snapshot is kept, because the new run shows less of the cluster."""

from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from netprobe.cli.output import warn
from netprobe.errors import NetprobeError
from netprobe.model.snapshot import Snapshot
from netprobe.report.documents import load_snapshot
from netprobe.report.ownership import KEPT_SNAPSHOT, SNAPSHOT

DEMO_SNAPSHOT = Path(__file__).parent / "demo-snapshot.json"


class Extent(IntEnum):
    """How much of the user's cluster a snapshot shows."""

    NOTHING = 0
    DEMO = 1
    LISTED = 2
    """Its objects were listed, but nothing was probed."""
    SURVEYED = 3


def to_keep(folder: Path, own: set[str], new: Snapshot, *, is_replay: bool) -> tuple[str, bool]:
    """Choose the old snapshot to keep: one that shows more than `new`, or the original of a redacted replay.

    Return its name, if any, and whether it must leave the folder because the new report is redacted and it isn't.
    """
    extent, is_redacted_replay = _extent(new), new.redacted and is_replay
    if extent is Extent.SURVEYED and not is_redacted_replay:
        return "", False
    best, keep, outside = Extent.NOTHING, "", False
    # The newer comes first, and so wins a tie.
    for name in (name for name in (SNAPSHOT, KEPT_SNAPSHOT) if name in own):
        try:
            old = load_snapshot(folder / name)
            old_extent, is_redacted = _extent(old), old.redacted
        except NetprobeError:
            # A later release may have written it.
            old_extent, is_redacted = Extent.SURVEYED, False
        if old_extent > best and (old_extent > extent or (is_redacted_replay and not is_redacted)):
            best, keep, outside = old_extent, name, new.redacted and not is_redacted
    return keep, outside


def mention_kept(path: Path) -> None:
    """Warn if the folder holds a kept snapshot, since commands that are given a folder read only the last run."""
    # The command itself says why a folder can't be read.
    with suppress(OSError):
        if (kept := path / KEPT_SNAPSHOT).is_file():
            warn(f"the last run in {path} probed nothing. The survey before it is kept as {kept}")


def _extent(snapshot: Snapshot) -> Extent:
    inventory = snapshot.inventory
    if not (inventory.nodes or inventory.pods or inventory.services):
        return Extent.NOTHING
    if inventory.taken == load_snapshot(DEMO_SNAPSHOT).inventory.taken:
        return Extent.DEMO
    return Extent.SURVEYED if snapshot.observations else Extent.LISTED
