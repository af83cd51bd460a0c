"""What an agent reads of a real routing table, in a network namespace of its own."""

import json
import subprocess
import sys

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
READ = """
import json
from netprobe.agent.facts import read_facts
facts = read_facts(on_host=False, about=("10.1.4.9",))
print(json.dumps([[one.network for one in facts.routes if one.gateway], facts.tells_route_to("10.0.5.0/24")]))
"""


@pytest.mark.parametrize(("nodes", "kept", "tells_of_others"), [(300, 301, True), (5000, 2, False)])
def test_of_a_long_table_only_the_routes_that_were_asked_about_are_kept(nodes, kept, tells_of_others):
    if subprocess.run([*ISOLATED, "ip link set lo up"], capture_output=True).returncode:
        pytest.skip("a network namespace can't be made here")
    networks = ["default", *(f"10.{node // 256}.{node % 256}.0/24" for node in range(nodes))]
    batch = "link set lo up\n" + "".join(f"route add {one} via 192.0.2.2 dev lo onlink\n" for one in networks)
    command = [*ISOLATED, 'ip -batch -; exec "$0" -c "$1"', sys.executable, READ]
    routes, tells = json.loads(subprocess.run(command, input=batch, text=True, capture_output=True, check=True).stdout)
    assert (len(routes), tells) == (kept, tells_of_others)
    assert {"0.0.0.0/0", "10.1.4.0/24"} <= set(routes)
