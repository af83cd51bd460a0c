"""The faults on the way in from outside, as an installed netprobe sees them on the real Traefik."""

from dataclasses import replace

import pytest

from lab.episode import play
from lab.faults import Site
from lab.product_image import load_image
from lab.scenario import Scenario
from lab.scenarios import ELSEWHERE
from lab.scenarios.ingress import INGRESS_POLICY_SCENARIOS, INGRESS_SCENARIOS
from tests.compatibility.test_installed import command, watching_with

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def installed_on(cluster):
    """Returns the cluster of a shape, and the command that installed netprobe there."""
    commands = {}

    def installed_on(shape):
        lab = cluster(shape)
        if shape not in commands:
            commands[shape] = f"install --image {load_image(lab)}"
            command(lab, commands[shape])
        return lab, commands[shape]

    return installed_on


def restart_aggregator(lab):
    lab.kubectl("-n netprobe rollout restart deployment/netprobe-aggregator")
    lab.kubectl("-n netprobe rollout status deployment/netprobe-aggregator")


@pytest.mark.parametrize("name", [f"{each.name}@traefik" for each in (*INGRESS_SCENARIOS, *INGRESS_POLICY_SCENARIOS)])
def test_a_fault_is_one_incident_until_it_is_repaired(name, installed_on):
    scenario = ELSEWHERE[name]
    lab, install = installed_on(scenario.shape)
    site = Site(lab, lab.node("n3"))
    if any(expect.cause == "tls-invalid" for expect in scenario.expected_at(site)):
        # These all break one Secret. One aggregator would take that for flapping, and keep the incident open.
        restart_aggregator(lab)
    given = Scenario("given", "", scenario.given, [])
    with given.injected(site), watching_with(lab, install, scenario.arguments) as watching:
        assert play(replace(scenario, given=()), site, watching).complaints == []
