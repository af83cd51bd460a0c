"""Scenarios that need a cluster of their own. This file sorts first, so those are gone before the shared one starts."""

import json
import subprocess
import sys

import pytest

from lab.cluster import Lab
from lab.faults import Site
from lab.scenarios import SCENARIOS
from lab.settings import USUAL
from tests import recorded

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.usefixtures("lab_can_run")]


@pytest.mark.parametrize("name", [name for name, scenario in SCENARIOS.items() if scenario.shape != USUAL])
def test_scenario(name, tmp_path, request):
    scenario = SCENARIOS[name]
    with Lab("shaped").running(scenario.shape) as lab:
        site = Site(lab, lab.nodes[0])
        scenario.apply(site)
        subprocess.run([*lab.enter(), sys.executable, "-m", "netprobe", "map", "--out", tmp_path], timeout=180)
        expected = scenario.expected_at(site)
        assert scenario.judge(site, expected, json.loads((tmp_path / "report.json").read_text())) == []
    seen = json.loads((tmp_path / "snapshot.json").read_text())["observations"]
    over_ipv6 = {one["check"]["role"] for one in seen if ":" in one["check"]["probe"]["host"]}
    assert (over_ipv6 >= {"pod-agent", "cluster-ip", "endpoint", "full-size"}) == scenario.shape.dual_stack
    if request.config.getoption("--record"):
        recorded.record(name, tmp_path / "snapshot.json", expected)
