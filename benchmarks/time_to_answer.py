"""Times `netprobe map`, installed from its wheel, from start to exit on the four-node lab."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab.cluster import Lab
from lab.faults import Site
from lab.scenario import Scenario, complaints
from lab.scenarios import DEMO, SCENARIOS
from lab.wheel import install_wheel

RUNS = 5
HEALTHY_SECONDS, BROKEN_SECONDS = 15, 25
# The demo, the most failing probes, and the two that wait for a silent node.
TIMED = ["healthy", DEMO.name, "overlay-down-everywhere", "cable-pulled", "kubelet-port-filtered"]


def time_once(lab: Lab, program: Path, scenario: Scenario, run: int, folder: Path) -> float:
    site = Site(lab, lab.nodes[run % len(lab.nodes)])
    with scenario.injected(site):
        began = time.monotonic()
        done = subprocess.run([*lab.enter(), program, "map", "--format=json"], cwd=folder, capture_output=True)
        seconds = time.monotonic() - began
        if wrong := complaints(scenario.expected_at(site), json.loads(done.stdout)):
            raise SystemExit(f"{scenario.name} was answered wrongly: {wrong}")
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Lab("bench").running() as lab:
        program = install_wheel(Path(folder))
        print(f"| Scenario | Median of {RUNS} | Slowest | Target |\n|---|---|---|---|")
        for name in sys.argv[1:] or TIMED:
            times = [time_once(lab, program, SCENARIOS[name], run, Path(folder)) for run in range(RUNS)]
            target = BROKEN_SECONDS if SCENARIOS[name].expects else HEALTHY_SECONDS
            print(f"| `{name}` | {statistics.median(times):.1f} s | {max(times):.1f} s | {target} s |", flush=True)


if __name__ == "__main__":
    main()
