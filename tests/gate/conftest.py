from dataclasses import replace

import pytest

from netprobe.analysis import analyse
from netprobe.cli.config import read_config
from netprobe.report.documents import load_snapshot
from tests import recorded


@pytest.fixture
def gated(tmp_path):
    """The report of a recording, or of a snapshot, under a configuration."""

    def report(snapshot, text="", **settings):
        (tmp_path / "netprobe.yaml").write_text(text)
        gate = replace(read_config(tmp_path / "netprobe.yaml").gate, **settings)
        snapshot = load_snapshot(recorded.snapshot_of(snapshot)) if isinstance(snapshot, str) else snapshot
        return analyse(replace(snapshot, gate=gate)).report

    return report
