"""Runs the command line as a user would."""

import subprocess
import sys

# Of a report folder.
FILES = {
    *("snapshot.json", "report.json", "report.schema.json", "report.html", "junit.xml", "summary.md"),
    *("topology.graphml", "topology.svg", "topology.png", ".netprobe-checksums.json"),
}


def netprobe(*arguments, cwd=None):
    command = [sys.executable, "-m", "netprobe", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=cwd)
