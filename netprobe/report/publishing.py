"""Puts a finished report in the place of the last one."""

import os
import re
import shutil
from itertools import count
from pathlib import Path

from netprobe.errors import NetprobeError
from netprobe.report import ownership
from netprobe.report.files import write_file
from netprobe.report.ownership import CHECKSUMS, KEPT_PCAP, KEPT_SNAPSHOT, PCAP, PCAP_OF, SNAPSHOT

DRAFT_NAME = re.compile(r"\.draft-\d+")


def draft_of(folder: Path) -> Path:
    """Where a report is written first, so that a full disk leaves the earlier one whole."""
    return folder / f".draft-{os.getpid()}"


def publish(draft: Path, folder: Path, own: set[str], keep: str, *, outside: bool) -> Path | None:
    """Move the draft into the folder, and return the kept snapshot's path. Other files in `own` are deleted.

    `keep` names an earlier snapshot that outlives its report, with its capture. With `outside`, it leaves the folder.
    A file of the user's stays, and the draft's file of that name is left in the draft.
    """
    try:
        new = {file.name: file for file in draft.iterdir()}
        for path in ownership.clashes(folder, set(new), own):
            del new[path.name]
        to_keep = _files_to_keep(folder, own, keep, outside) if keep else {}
        staying = {} if outside else to_keep
        if blocked := ownership.clashes(folder, set(staying), own):
            raise ownership.clash_error(blocked)
        write_file(draft / CHECKSUMS, ownership.checksums_of(new | staying))

        kept = folder / KEPT_SNAPSHOT if staying else None
        if to_keep and not staying:
            kept = _move_outside(to_keep, folder)
        # If this is cut short, the next run must not judge the new files by the old checksums.
        (folder / CHECKSUMS).unlink(missing_ok=True)
        for name, path in (staying | new).items():
            path.replace(folder / name)
        for name in own - staying.keys() - new.keys():
            (folder / name).unlink(missing_ok=True)
        (draft / CHECKSUMS).replace(folder / CHECKSUMS)
    except OSError as error:
        message = f"can't write {error.filename2 or error.filename}: {error.strerror}"
        raise NetprobeError(message, "Choose another folder with --out") from error
    return kept


def remove_drafts(folder: Path) -> None:
    """Delete the drafts that killed runs left behind, since their snapshots may not be redacted."""
    for path in folder.iterdir():
        if DRAFT_NAME.fullmatch(path.name) and SNAPSHOT in ownership.own_files(path):
            shutil.rmtree(path, ignore_errors=True)


def _files_to_keep(folder: Path, own: set[str], keep: str, outside: bool) -> dict[str, Path]:
    """Map the new name of each file to keep to its present path."""
    new_names = (SNAPSHOT, PCAP) if outside else (KEPT_SNAPSHOT, KEPT_PCAP)
    names = zip(new_names, (keep, PCAP_OF[keep]), strict=True)
    return {new_name: folder / name for new_name, name in names if name in own}


def _move_outside(files: dict[str, Path], folder: Path) -> Path:
    """Move the files to a new folder beside this one, and return the snapshot's new path."""
    first = f"{folder.resolve()}.unredacted"
    names = (f"{first}-{number}" if number > 1 else first for number in count(1))
    beside = Path(next(name for name in names if not os.path.lexists(name)))
    beside.mkdir()
    shutil.copymode(folder, beside)
    for name, path in files.items():
        shutil.move(path, beside / name)
    return beside / SNAPSHOT
