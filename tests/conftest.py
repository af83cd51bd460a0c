import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from lab.install import obstacle
from lab.tools import tool
from netprobe.analysis import analyse
from netprobe.cli.config import read_config
from netprobe.report.documents import load_snapshot
from tests import recorded

ROOT = Path(__file__).parents[1]


def pytest_addoption(parser):
    parser.addoption("--require-lab", action="store_true", help="fail, not skip, where the lab can't run")
    parser.addoption("--every-node", action="store_true", help="inject each scenario on every node, not on one")
    parser.addoption("--record", action="store_true", help="keep each scenario's snapshot in tests/recordings")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """No test may find its way to the developer's own cluster or proxy."""
    monkeypatch.setenv("KUBECONFIG", "/nonexistent")
    for name in ("KUBERNETES_SERVICE_HOST", "NETPROBE_IMAGE", "NETPROBE_DEBUG", "FORCE_COLOR", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def run_tool(request):
    if why := obstacle():
        (pytest.fail if request.config.getoption("--require-lab") else pytest.skip)(f"tools come with the lab: {why}")

    def run(name, *words, stdin="", check=True, cwd=ROOT):
        done = subprocess.run([tool(name), *map(str, words)], input=stdin, capture_output=True, text=True, cwd=cwd)
        assert (done.returncode == 0) == check, done.stdout + done.stderr
        return done.stdout if check else done.stderr

    return run


@pytest.fixture
def gated(tmp_path):
    """The report of a recording, or of a snapshot, under a configuration."""

    def report(snapshot, text="", **settings):
        (tmp_path / "netprobe.yaml").write_text(text)
        gate = replace(read_config(tmp_path / "netprobe.yaml").gate, **settings)
        snapshot = load_snapshot(recorded.snapshot_of(snapshot)) if isinstance(snapshot, str) else snapshot
        return analyse(replace(snapshot, gate=gate)).report

    return report
