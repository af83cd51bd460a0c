"""Loss that hits only TCP, on a real kernel: in a network namespace whose firewall drops every third SYN."""

import subprocess
import sys

import msgspec
import pytest

from lab.install import INSTALLED_DEBS, obstacle
from lab.packages import install_debs
from netprobe.model.messages import Order
from netprobe.model.probe import POD_ECHO_PORT, Probe, Protocol, Result
from netprobe.model.snapshot import Check, Network, Observation, Role, Vantage
from netprobe.plan.tcp_loss import tcp_loss_follow_ups
from netprobe.routes.measurements import is_lossy

pytestmark = pytest.mark.skipif(bool(obstacle()), reason="it needs network namespaces")

RULE = "tcp flags == syn numgen inc mod 3 == 1 drop;"
AGENT = """
import asyncio, sys, msgspec
from netprobe.agent.echo import start_echo
from netprobe.agent.runner import run_batch
from netprobe.model.messages import Order
order = msgspec.json.decode(sys.stdin.read(), type=Order)
start_echo("b", [order.probe.host], order.probe.port)
print(msgspec.json.encode(asyncio.run(run_batch([order]))[0]).decode())
"""
TO_AGENT = Check(Vantage("a", Network.POD), Role.POD_AGENT, Probe(Protocol.TCP, "127.0.0.1", POD_ECHO_PORT), node="b")


def send(order, rule):
    install_debs(INSTALLED_DEBS)
    table = f"table inet t {{ chain c {{ type filter hook input priority 0; {rule} }}; }}"
    script = 'ip link set lo up; nft "$2"; exec "$0" -c "$1"'
    words = ["unshare", "--net", "sh", "-ec", script, sys.executable, AGENT, table]
    done = subprocess.run(words, input=msgspec.json.encode(order), capture_output=True, timeout=60, check=True)
    return msgspec.json.decode(done.stdout, type=tuple[Result, ...])


@pytest.mark.parametrize("rule", [RULE, ""])
def test_a_retry_that_hides_the_loss_sets_off_a_train_that_shows_it(rule):
    first = Observation(TO_AGENT, send(Order(TO_AGENT.probe, attempts=2), RULE))
    assert all(result.ok for result in first.results)
    [(train, tries)] = tcp_loss_follow_ups({TO_AGENT: first}).items()
    results = send(Order(train.probe, tries, spacing=0.005), rule)
    assert is_lossy(Observation(train, again=results)) == bool(rule)
