"""Writes the report's files."""

import errno
import os
from pathlib import Path

from netprobe.errors import NetprobeError
from netprobe.graph.topology import topology
from netprobe.model.analysis import Analysis
from netprobe.model.report import Report
from netprobe.model.survey import Snapshot
from netprobe.report.documents import to_json
from netprobe.report.files import write_file
from netprobe.report.graphml import to_graphml
from netprobe.report.junit import to_junit
from netprobe.report.markdown import to_markdown
from netprobe.report.page import to_page
from netprobe.report.pcap import to_pcap
from netprobe.report.picture import draw
from netprobe.report.schema import report_schema

PAGE, PCAP = "report.html", "capture.pcap"
MADE = ("report.json", "junit.xml", "summary.md", PAGE, "topology.graphml", "topology.svg", "topology.png", PCAP)


def draft_of(folder: Path) -> Path:
    """Where a report is written first, so that a full disk leaves the earlier one whole."""
    return folder / f".draft-{os.getpid()}"


def start_report(folder: Path, snapshot: Snapshot) -> None:
    write_file(folder / "snapshot.json", to_json(snapshot, indent=-1))


def publish(draft: Path, folder: Path) -> None:
    """An earlier run's files all go, so that none can pass for this run's."""
    try:
        new = {file.name for file in draft.iterdir()}
        if obstacle := next((folder / name for name in sorted({*new, *MADE}) if (folder / name).is_dir()), None):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(obstacle))
        for name in new:
            (draft / name).replace(folder / name)
        for name in set(MADE) - new:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        message = f"can't replace {error.filename2 or error.filename}: {error.strerror}"
        raise NetprobeError(message, "Choose another folder with --out") from error


def write_report(folder: Path, analysis: Analysis) -> None:
    """The quickest first."""
    report = analysis.report
    write_file(folder / "report.json", to_json(report))
    write_file(folder / "report.schema.json", to_json(report_schema()))
    write_file(folder / "junit.xml", to_junit(report))
    write_file(folder / "summary.md", to_markdown(report))
    if analysis.snapshot.captures and not report.redacted:
        write_file(folder / PCAP, to_pcap(analysis.snapshot.captures))
    graph = topology(analysis)
    write_file(folder / PAGE, to_page(analysis, graph))
    write_file(folder / "topology.graphml", to_graphml(graph))
    for suffix, content in draw(analysis, graph).items():
        write_file(folder / f"topology.{suffix}", content)


def append_summary(path: Path, report: Report) -> None:
    """An earlier step's text may not end in a line break."""
    with path.open("ab") as file:
        file.write((b"\n\n" if file.tell() else b"") + to_markdown(report))
