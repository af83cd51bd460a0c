"""netprobe from Python: load a snapshot, and get its findings and its graph. docs/python.md has examples."""

from __future__ import annotations

from functools import cached_property
from os import PathLike
from pathlib import Path

import networkx as nx

from netprobe.analysis import analyse
from netprobe.errors import NetprobeError
from netprobe.model.report import Cause, Finding, Report, Severity, Verdict
from netprobe.model.snapshot import Snapshot
from netprobe.report.documents import load_either, load_snapshot
from netprobe.routes.topology import topology

__all__ = ["Cause", "Finding", "NetprobeError", "Report", "Severity", "Survey", "Verdict", "load", "load_report"]


class Survey:
    """A snapshot, diagnosed. Nothing here reaches a cluster."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._analysis = analyse(snapshot)

    @property
    def report(self) -> Report:
        """All that report.json holds."""
        return self._analysis.report

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The gravest first."""
        return self.report.findings

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """The same as topology.graphml. Its vertices are references, as findings have them."""
        return topology(self._analysis)


def load(path: str | PathLike[str]) -> Survey:
    """Reads a snapshot.json, gzipped or not, or the one in a report folder. Raises NetprobeError if it can't."""
    return Survey(load_snapshot(Path(path)))


def load_report(path: str | PathLike[str]) -> Report:
    """Reads a report.json, or the one in a report folder. Given a snapshot, it diagnoses that."""
    found = load_either(Path(path))
    return found if isinstance(found, Report) else analyse(found).report
