"""Writes the report's files."""

from pathlib import Path

from netprobe.model.analysis import Analysis
from netprobe.model.snapshot import Snapshot
from netprobe.report.documents import report_schema, to_json
from netprobe.report.files import write_file
from netprobe.report.graphml import to_graphml
from netprobe.report.junit import to_junit
from netprobe.report.maps import Maps
from netprobe.report.markdown import to_markdown
from netprobe.report.ownership import PAGE, PCAP, SNAPSHOT
from netprobe.report.page import to_page
from netprobe.report.pcap import to_pcap
from netprobe.report.picture import draw


def start_report(folder: Path, snapshot: Snapshot) -> None:
    write_file(folder / SNAPSHOT, to_json(snapshot, indent=-1))


def write_report(folder: Path, analysis: Analysis) -> None:
    """Write every file but the snapshot, the quickest first."""
    report = analysis.report
    write_file(folder / "report.json", to_json(report))
    write_file(folder / "report.schema.json", to_json(report_schema()))
    write_file(folder / "junit.xml", to_junit(report))
    maps = Maps(analysis)
    write_file(folder / "summary.md", to_markdown(report, maps.overview))
    if analysis.snapshot.captures and not report.redacted:
        write_file(folder / PCAP, to_pcap(analysis.snapshot.captures))
    write_file(folder / PAGE, to_page(maps))
    write_file(folder / "topology.graphml", to_graphml(maps.graph))
    for suffix, content in draw(maps).items():
        write_file(folder / f"topology.{suffix}", content)


def append_summary(path: Path, analysis: Analysis) -> None:
    """Append the Markdown summary to a CI job's summary, whose earlier text may not end in a line break."""
    with path.open("ab") as file:
        file.write((b"\n\n" if file.tell() else b"") + to_markdown(analysis.report, Maps(analysis).overview))
