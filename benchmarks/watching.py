"""Measures the installed netprobe on the four-node lab: what it costs at rest, and how soon it tells of a fault."""

import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import cpu_seconds, resident_mib
from lab.cluster import Lab
from lab.episode import play
from lab.faults import Site
from lab.product_image import load_image
from lab.scenarios import SCENARIOS
from lab.watching import Watching

SETTLING_SECONDS, RESTING_SECONDS = 20, 120
TIMED = [
    "tunnel-filtered",
    "forward-policy-drops",
    "cluster-ips-filtered",
    "pods-cut-from-api",
    "selector-typo",
    "kubelet-hung",
]


class Usage(NamedTuple):
    role: str
    cpu_seconds: float
    peak_mib: float


def usage(lab: Lab) -> dict[Path, Usage]:
    """Of netprobe's processes, and any of Goldpinger's, on the lab's nodes."""
    found = {}
    for node in lab.nodes:
        for process in lab.processes_of(node):
            with suppress(OSError):
                words = (process / "cmdline").read_text().split("\0")[:-1]
                if words[2:4] in (["netprobe.agent", "link"], ["netprobe", "aggregator"]):
                    role = "aggregator" if len(words) == 4 else "pod agent" if len(words) == 6 else "host agent"
                    found[process] = Usage(role, cpu_seconds(process), resident_mib(process))
                elif words[:1] == ["/goldpinger"]:
                    found[process] = Usage("Goldpinger", cpu_seconds(process), resident_mib(process))
    if not found:
        raise SystemExit("no process to measure was found on the lab's nodes")
    return found


def at_rest(lab: Lab) -> None:
    time.sleep(SETTLING_SECONDS)
    before, began = usage(lab), time.monotonic()
    time.sleep(RESTING_SECONDS)
    after, seconds = usage(lab), time.monotonic() - began
    print("| Process | Most CPU | Most resident memory | Target |\n|---|---|---|---|")
    for role in sorted({one.role for one in after.values()}, reverse=True):
        ours = [key for key, one in after.items() if one.role == role]
        cpu = max(after[key].cpu_seconds - before[key].cpu_seconds for key in ours) / seconds * 1000
        target = "5 millicores, 35 MiB" if role.endswith("agent") else ""
        print(f"| {role} | {cpu:.1f} millicores | {max(after[key].peak_mib for key in ours):.1f} MiB | {target} |")


def with_faults(lab: Lab, names: list[str]) -> None:
    print("\n| Scenario | Shown: median, slowest | Cleared: median, slowest | Target |\n|---|---|---|---|")
    watching = Watching(lab)
    for name in names:
        # Twice at the most for any one finding, since one that keeps coming back is held open on purpose.
        nodes = lab.nodes if "$node" in repr(SCENARIOS[name].expects) else lab.nodes[:2]
        episodes = [play(SCENARIOS[name], Site(lab, node), watching) for node in nodes]
        if wrong := [complaint for episode in episodes for complaint in episode.complaints]:
            raise SystemExit(f"{name} was answered wrongly: {wrong}")
        columns = ([one.shown for one in episodes], [one.cleared for one in episodes])
        cells = " | ".join(f"{statistics.median(times):.0f} s, {max(times):.0f} s" for times in columns)
        print(f"| `{name}` | {cells} | 30 s each |", flush=True)


def main() -> None:
    with Lab("bench").running() as lab:
        lab.on(None, f"netprobe install --image {load_image(lab)} --read-config")
        at_rest(lab)
        with_faults(lab, sys.argv[1:] or TIMED)


if __name__ == "__main__":
    main()
