"""Snapshots to make reports of."""

import gzip
import json
from dataclasses import replace
from functools import cache

from netprobe.analysis import analyse
from netprobe.model.gate import NODES, Expectation, Gate, Waiver
from netprobe.model.question import End
from netprobe.model.snapshot import Network, Role
from netprobe.report.documents import load_snapshot, read_snapshot
from tests import recorded
from tests.diagnosis import simulation

NAMES = sorted(path.name.removesuffix(".json.gz") for path in recorded.FOLDER.glob("*.json.gz"))
MARKUP = "</script><img src=x onerror=alert(1)>]]>&amp;[a](http://b)![c](d)|`@e $\\frac{$ {{7*7}}"
CONTROLS = "\x1b[2J\x1b]8;;f\x07\x00\x9b\u202e\ufffe\n::error::g\r# h"


@cache
def analysed(name):
    return analyse(load_snapshot(recorded.snapshot_of(name)))


def hostile(text=MARKUP + CONTROLS):
    """With that text in a kubelet's message, a node's and a namespace's name, a zone, the context and the gate."""
    content = gzip.decompress(recorded.snapshot_of("cpu-quota-invalid").read_bytes()).decode()
    quoted, unslashed = (json.dumps(one)[1:-1] for one in (text, text.replace("/", "")))
    for old, new in (("StartError", quoted), ("extra", unslashed), ('"n1"', f'"{unslashed}"'), ('"a"', f'"{quoted}"')):
        assert old in content
        content = content.replace(old, new)
    expectation = Expectation(text, End(NODES), End(NODES), reach=False)
    gate = Gate((expectation,), waivers=(Waiver(expectation.id, text, "2030-01-01"),), today="2031-01-01")
    return replace(read_snapshot(content.encode(), "hostile"), context=text, gate=gate)


def large(nodes, services=50, name="{}"):
    """Simulated: one pool's pods can't reach the API server's ClusterIP. Only the first nodes have agents."""
    inventory = simulation.cluster(nodes, services, zones=3)

    def drops(check):
        is_to_the_api = check.role is Role.CLUSTER_IP and check.service == "service/default/kubernetes"
        return is_to_the_api and check.source.network is Network.POD and int(check.source.node[1:]) % 3 == 2

    snapshot = simulation.survey(replace(inventory, nodes=inventory.nodes[:60]), drops)
    rest = (replace(node, name=name.format(node.name)) for node in inventory.nodes[60:])
    return replace(snapshot, inventory=replace(inventory, nodes=(*inventory.nodes[:60], *rest)))
