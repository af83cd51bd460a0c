"""Simulated: what a survey didn't measure neither accuses nor clears."""

import random
from dataclasses import replace

import pytest

from benchmarks.simulated.network import Network
from benchmarks.simulated.surveying import index_of, survey
from benchmarks.simulated.world import World
from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.diagnostic import Diagnostic
from netprobe.model.inventory import Dependency, Pod, Source, SourceKind, Trouble, TroubleKind
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Role
from netprobe.plan import sampling
from netprobe.plan.nodes import choose_nodes
from netprobe.plan.suspect_nodes import suspect_nodes
from netprobe.plan.sweep import sweep
from tests.diagnosis import simulation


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


@pytest.mark.parametrize("is_broken", [True, False])
def test_a_service_that_is_broken_for_one_node_that_calls_it_is_found_among_many(is_broken):
    world = World(30, pods=1500, services=1500, policies=0, seed=1)
    index, network = index_of(world), Network(world, noise=0)
    sampled = {(check.source.node, check.probe.host) for check in sweep(index, ())}
    calls = ((pod.node, app) for pod in world.pods for app in pod.app.calls)
    node, app = next((node, app) for node, app in calls if (node.name, app.cluster_ip) not in sampled)
    network.faults.no_rule.update([(node, app.cluster_ip)] * is_broken)
    found = [
        (each.cause, f"node/{node.name}" in each.where) for each in diagnose(survey(world, index, network)).findings
    ]
    assert found == [("service-proxy-broken", True)] * is_broken


def test_a_sample_has_the_suspect_nodes_and_is_still_spread():
    inventory = replace(simulation.cluster(300, 200), taken=10**9)
    crashing = Trouble(TroubleKind.CRASHING, Diagnostic())
    # One workload crashes on a hundred nodes, and another on one alone.
    everywhere = [Pod("app", f"bad-{at}", "workload/app/bad", node=f"m{at}", trouble=crashing) for at in range(100)]
    alone = Pod("app", "alone", "workload/app/alone", node="m250", trouble=crashing)
    client = Pod("app", "client", "workload/app/client", node="m260")
    inventory = replace(
        inventory,
        nodes=tuple(replace(node, created=10**9 - 600) if node.name == "m270" else node for node in inventory.nodes),
        pods=(*inventory.pods, *everywhere, alone, client),
        dependencies=(Dependency(client.workload, "service/app/s1", Source(SourceKind.ENVIRONMENT)),),
    )
    chosen, _ = choose_nodes(inventory, 6, first=suspect_nodes(inventory))
    assert {node.name for node in chosen} > {"m250", "m260", "m270"}
    assert (len(chosen), len({node.labels["nodepool"] for node in chosen})) == (6, 3)
