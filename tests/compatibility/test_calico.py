"""The evaluator of Calico's policies, against real traffic under the real Felix."""

import random
import subprocess
import time
from functools import partial

import pytest

from lab import binaries, calico, layout
from lab.settings import Shape
from lab.shell import run, wait_for
from tests import observed
from tests.compatibility import calico_policies, traffic
from tests.compatibility.network_policies import wrapped
from tests.compatibility.staging import apply

pytestmark = pytest.mark.lab
SETTLING_SECONDS = 0.3


def enforce(lab, number, objects, earlier):
    """A last policy, of pods that no call involves, shows when a node has taken in what came before it."""
    if earlier:
        apply(lab, earlier, "delete --wait=false")
    port = 20_000 + number
    spec = {"podSelector": {"matchLabels": {"app": "marker"}}, "ingress": [{"ports": [{"port": port}]}]}
    apply(lab, everything := [*objects, wrapped("red", f"marker-{number}", spec)], "create")
    for node in lab.nodes:
        rules = partial(run, ["nsenter", f"--net={lab.network_of(node)}", "iptables-save", "-t", "filter"])
        wait_for("Felix", lambda rules=rules: f"--dports {port}" in rules(), 60)
    # Felix watches each kind by itself.
    time.sleep(SETTLING_SECONDS)
    return everything


@pytest.mark.parametrize(("cni", "sets"), [("calico-vxlan", 200), ("calico-bgp", 50)])
def test_the_evaluator_agrees_with_felix(cluster, request, cni, sets):
    lab, trials, earlier = cluster(Shape(nodes=2, cni=cni)), [], []
    host = lab.node("n1").address
    with traffic.staged(lab, host, calico_policies.standing(), with_calls_to_host=True) as (things, places, call_all):
        ranges = [
            *(f"{place['address']}/32" for place in list(places.values())[::2]),
            *map(lab.pod_range, lab.nodes),
            layout.POD_RANGE,
            "10.77.0.0/24",
            "10.77.0.0/30",
        ]
        generator = calico_policies.Generator(random.Random(sets), calico.api_version(lab.shape.network), ranges)
        for number in range(sets):
            objects = generator.policy_set(number)
            earlier = enforce(lab, number, objects, earlier)
            trials.append({"objects": objects, "calls": call_all()})
    said = subprocess.run([binaries.program("calico-node"), "-v"], capture_output=True, text=True, check=True)
    version = next(word for word in said.stdout.split() if word.startswith("v3."))
    results = {"version": version, "standing": things, "places": places, "trials": trials}
    if request.config.getoption("--record"):
        observed.save(cni, results)
    answers, wrong = observed.compare(results, "Calico")
    print(answers)
    assert wrong == []
