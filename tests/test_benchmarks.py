import os
import subprocess
import sys

import pytest

from benchmarks.servers import INSIDE


@pytest.mark.parametrize(("state", "is_claimed"), [("down", True), ("up", False)])
def test_a_benchmark_takes_over_the_routes_only_of_a_network_that_is_not_in_use(state, is_claimed):
    code = "from benchmarks.servers import isolate; isolate()"
    script = f'ip link set lo {state}; "$0" -c "{code}"; ip route show table local'
    words = ["unshare", "--map-root-user", "--net", "sh", "-c", script, sys.executable]
    done = subprocess.run(words, env=os.environ | {INSIDE: "1"}, capture_output=True, text=True, check=True)
    assert ("local default" in done.stdout) == is_claimed
    assert ("is in use" in done.stderr) != is_claimed
