"""Reads a run that is to be compared with another: its report and, if its snapshot is there, its policies."""

from pathlib import Path
from typing import NamedTuple

from netprobe.analysis import analyse
from netprobe.cli.output import warn
from netprobe.cli.snapshot_retention import mention_kept
from netprobe.errors import NetprobeError
from netprobe.gate.pair_changes import policy_inventory
from netprobe.model.inventory import Inventory
from netprobe.model.report import Report
from netprobe.report.documents import load_either, load_snapshot
from netprobe.report.ownership import SNAPSHOT


class Run(NamedTuple):
    report: Report
    policies: Inventory | None


def load_run(path: Path) -> Run:
    mention_kept(path)
    found = load_either(path)
    if not isinstance(found, Report):
        return Run(analyse(found).report, policy_inventory(found))
    # A report under another name is a copy, and a snapshot beside it may be of any run.
    folder = path.parent if path.name == "report.json" and not path.is_dir() else path
    if not (folder / SNAPSHOT).is_file():
        return Run(found, None)
    try:
        snapshot = load_snapshot(folder)
    except NetprobeError as error:
        warn(f"the policies aren't compared: {error.message}")
        return Run(found, None)
    return Run(found, policy_inventory(snapshot) if snapshot.redacted == found.redacted else None)
