"""The NetworkPolicy evaluator, against real traffic under kube-router."""

import random
import subprocess
from functools import partial

import pytest

from lab import binaries
from lab.settings import Shape
from lab.shell import run, wait_for
from tests import observed
from tests.compatibility import traffic
from tests.compatibility.network_policies import policy, wrapped
from tests.compatibility.staging import apply

pytestmark = pytest.mark.lab
SETS = 200


def enforce(lab, number, policies, earlier):
    """A last policy, of pods that no call involves, shows when a node has taken in all that came before it."""
    if earlier:
        apply(lab, earlier, "delete --wait=false")
    marker = wrapped(
        "red", f"marker-{number}-last", {"podSelector": {"matchLabels": {"app": "marker"}}, "ingress": [{}]}
    )
    apply(lab, [*policies, marker], "create")
    for node in lab.nodes:
        rules = partial(run, ["nsenter", f"--net={lab.network_of(node)}", "iptables-save", "-t", "filter"])
        wait_for("kube-router", lambda rules=rules: f"marker-{number}-last" in rules(), 60)
    return [*policies, marker]


def test_the_evaluator_agrees_with_kube_router(cluster, request):
    lab, dice, trials, earlier = cluster(Shape(nodes=2, cni="kube-router")), random.Random(1), [], []
    with traffic.staged(lab, "10.244.1.1") as (things, places, call_all):
        for number in range(SETS):
            policies = [policy(dice, f"p{number}-{at}") for at in range(dice.randint(1, 4))]
            earlier = enforce(lab, number, policies, earlier)
            trials.append({"objects": policies, "calls": call_all()})
    said = subprocess.run([binaries.program("kube-router"), "--version"], capture_output=True, text=True, check=True)
    version = said.stderr.partition("version ")[2].partition(",")[0]
    results = {"version": version, "standing": things, "places": places, "trials": trials}
    if request.config.getoption("--record"):
        observed.save("kube-router", results)
    answers, wrong = observed.compare(results, "kube-router")
    print(answers)
    assert wrong == []
