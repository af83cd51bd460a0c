"""Writes the report's files."""

from pathlib import Path

from netprobe.graph.reachability import reachability
from netprobe.model.report import Report
from netprobe.model.survey import Snapshot
from netprobe.report.documents import to_json
from netprobe.report.files import write_file
from netprobe.report.pcap import to_pcap
from netprobe.report.picture import draw
from netprobe.report.sketch import sketch

PCAP = "capture.pcap"


def write_report(folder: Path, snapshot: Snapshot, report: Report) -> None:
    write_file(folder / "report.json", to_json(report))
    write_file(folder / "topology.png", draw(sketch(reachability(snapshot), report), report))
    if snapshot.captures:
        write_file(folder / PCAP, to_pcap(snapshot.captures))
    else:
        # An earlier run's would pass for this one's.
        (folder / PCAP).unlink(missing_ok=True)


def write_snapshot(folder: Path, snapshot: Snapshot) -> None:
    write_file(folder / "snapshot.json", to_json(snapshot, indent=-1))
