"""Simulated: what a survey didn't measure neither accuses nor clears."""

import random
from dataclasses import replace

import pytest

from benchmarks.simulated.network import Network
from benchmarks.simulated.surveying import index_of, survey
from benchmarks.simulated.world import World
from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Role
from netprobe.plan import sampling


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_dead_replicas_that_were_not_sampled_are_no_fault_of_the_service_proxy(seed, monkeypatch):
    monkeypatch.setattr(sampling, "ENDPOINTS_PER_PORT", 1)
    world, dice = World(3, pods=720, services=120, policies=0, seed=2), random.Random(seed)
    network = Network(world, noise=0)
    for app in world.apps:
        network.faults.dead.update(dice.sample(app.pods, len(app.pods) // 3))
    causes = {one.cause for one in diagnose(survey(world, index_of(world), network)).findings}
    assert ("endpoint-unreachable" in causes, "service-proxy-broken" in causes) == (True, False)


@pytest.mark.parametrize(("side", "causes"), [("host", ["mtu-blackhole"]), ("pod", [])])
def test_a_starved_agent_hides_a_narrow_link_only_if_it_echoes_and_the_report_says_so(side, causes):
    world = World(6, pods=12, services=4, policies=0, seed=1)
    (network := Network(world, noise=0)).faults.narrow.add(node := world.nodes[2])
    snapshot = survey(world, index_of(world), network)
    own = (
        one for one in snapshot.observations if (one.check.source.node, one.check.source.network) == (node.name, side)
    )
    seen = next(one for one in own if one.check.role is Role.CLUSTER_IP)
    starved = replace(seen, first=(replace(seen.first[0], outcome=Outcome.NOT_SENT, starved=True), *seen.first))
    report = diagnose(
        replace(snapshot, observations=tuple(starved if one is seen else one for one in snapshot.observations))
    )
    assert [one.cause for one in report.findings] == causes
    assert any("loss and MTU" in gap.why for gap in report.untested) == (not causes)
