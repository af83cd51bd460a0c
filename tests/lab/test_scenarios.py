"""Real faults on the real cluster."""

import re
import subprocess

import pytest

from lab.faults import Site
from lab.scenarios import SCENARIOS
from lab.settings import USUAL
from tests import recorded
from tests.lab.conftest import leftovers

pytestmark = pytest.mark.lab
NODES = ["n1", "n2", "n3", "n4"]
QUICK = {"healthy", "pool-loses-api-cluster-ip", "overlay-down-everywhere"}
IN_CI = {
    "cpu-quota-invalid",
    "overlay-and-selector",
    "cable-pulled",
    "forward-policy-drops",
    "worker-cut-by-network",
    "worker-denied-by-mesh",
    "denied-on-purpose",
    "large-packets-dropped",
    "lossy-node",
    "proxy-captures-api",
    "captured-in-transit",
    "gateway-given-token",
    "unusual-services",
}
CHANGES_THINGS = re.compile(
    r"\b(edit|patch|annotate|apply|set|scale|delete|del|restart|undo|create|modprobe|conntrack -D|netprobe map)\b"
)
MISTAKE = re.compile(
    r"NotFound|unknown (flag|command)|[Uu]sage:|[Ss]yntax error|invalid option|is unknown, try|error: "
)


def pytest_generate_tests(metafunc):
    cases = []
    for position, scenario in enumerate(one for one in SCENARIOS.values() if one.shape == USUAL):
        everywhere = metafunc.config.getoption("--every-node") and scenario.faults
        marks = [] if scenario.name in IN_CI else [pytest.mark.quick if scenario.name in QUICK else pytest.mark.long]
        for node in NODES if everywhere else [NODES[position % len(NODES)]]:
            cases.append(pytest.param(scenario, node, id=f"{scenario.name}-{node}", marks=marks))
    metafunc.parametrize(("scenario", "node"), cases)


def paste(lab, commands):
    """The fault may well make a command fail or hang. It mustn't be misspelt, or name what isn't there."""
    for command in (one for one in commands if not CHANGES_THINGS.search(one)):
        node = lab.node(command.rpartition(" # on ")[2]) if " # on " in command else None
        words = ["timeout", "3", "sh", "-c", f'sudo() {{ "$@"; }}; {command}']
        done = subprocess.run([*lab.enter(node), *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert not MISTAKE.search(done.stderr), (command, done.stderr)


def test_scenario(scenario, node, lab, run_map, request):
    site = Site(lab, lab.node(node))
    with scenario.injected(site):
        expected = scenario.expected_at(site)
        run = run_map(site.fill(scenario.arguments))
        assert leftovers(lab) == []
        paste(lab, [command for finding in run.report["findings"] for command in finding["next"]])
    assert scenario.judge(site, expected, run.report) == []
    assert run.code == {"healthy": 0, "broken": 1, "inconclusive": 3}[run.report["verdict"]]
    assert "hunter2" not in run.stdout + (run.folder / "snapshot.json").read_text()
    if request.config.getoption("--record"):
        recorded.record(scenario.name, run.folder / "snapshot.json", expected)
