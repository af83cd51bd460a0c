"""Clusters other than the usual one. Only one runs at a time, and it stays while the next test wants the same."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from lab import binaries
from lab.cluster import Lab
from lab.install import obstacle


@pytest.fixture(scope="package")
def cluster(request):
    with ExitStack() as stack:
        running = {}

        def cluster(shape):
            if why := obstacle() or binaries.lacking(*shape.products):
                (pytest.fail if request.config.getoption("--require-lab") else pytest.skip)(f"the lab can't run: {why}")
            if shape not in running:
                stack.close()
                running.clear()
                running[shape] = stack.enter_context(Lab("other").running(shape))
            return running[shape]

        yield cluster


def netprobe(lab, *arguments):
    """What it prints as JSON."""
    words = [*lab.enter(), sys.executable, "-m", "netprobe", *map(str, arguments), "--format", "json"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=180)
    print(done.stdout[:6000], done.stderr)
    assert done.returncode in (0, 1, 3)
    return json.loads(done.stdout)
