"""Simulated: clusters of other sizes than the lab's, with no bridge gateway, and with background loss."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.index import Index
from netprobe.model.snapshot import Network, Role, Vantage
from netprobe.plan.nodes import choose_nodes
from netprobe.plan.sweep import sweep
from tests.diagnosis import simulation as sim
from tests.diagnosis.simulation import cluster, either, findings, survey

FAULTS = {
    "node-unreachable": sim.host_cut,
    "overlay-broken": sim.tunnel_cut,
    "forwarding-broken": sim.no_forwarding,
    "service-proxy-broken": sim.no_cluster_ips,
    "apiserver-unreachable": sim.no_api,
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize(("size", "node"), [(3, "m0"), (3, "m2"), (6, "m1"), (6, "m5"), (30, "m3"), (30, "m17")])
def test_one_fault_is_found_where_it_is(cause, size, node):
    snapshot = survey(cluster(size), FAULTS[cause](node))
    assert findings(snapshot) == {(cause, f"node/{node}")}
    assert diagnose(snapshot).findings[0].alternatives == ()


@pytest.mark.parametrize(("one", "other"), list(itertools.permutations(FAULTS, 2)))
def test_two_faults_are_two_findings(one, other):
    snapshot = survey(cluster(), either(FAULTS[one]("m1"), FAULTS[other]("m3")))
    assert findings(snapshot) == {(one, "node/m1"), (other, "node/m3")}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("size", [6, 30])
def test_a_pool_is_one_finding_that_names_it(cause, size):
    pool = [f"m{i}" for i in range(1, size, 3)]
    [finding] = diagnose(survey(cluster(size), either(*map(FAULTS[cause], pool)))).findings
    assert finding.id == f"{cause}:label/nodepool=p1"
    assert set(finding.where) == {"label/nodepool=p1", *(f"node/{name}" for name in pool)}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_on_every_node_is_one_finding(cause):
    [finding] = diagnose(survey(cluster(), either(*(FAULTS[cause](f"m{i}") for i in range(6))))).findings
    assert finding.id == f"{cause}:every-node"


def test_a_partition_names_both_sides():
    east = {"m0", "m1", "m2"}
    [finding] = diagnose(survey(cluster(), lambda c: c.node and (c.node in east) != (c.source.node in east))).findings
    assert finding.cause == "network-partition"
    assert "m0, m1, m2" in finding.summary
    assert "m3, m4, m5" in finding.summary


def test_with_two_nodes_neither_end_is_singled_out():
    assert findings(survey(cluster(2), sim.tunnel_cut("m1"))) == {("overlay-broken", "node/m0", "node/m1")}


def test_without_host_agents_it_says_what_it_cannot_tell_apart():
    [finding] = diagnose(survey(cluster(), sim.tunnel_cut("m1"), host_agents=False)).findings
    assert (finding.cause, finding.where, finding.alternatives) == (
        "overlay-broken",
        ("node/m1",),
        ("forwarding-broken",),
    )
    assert findings(survey(cluster(), sim.host_cut("m1"), host_agents=False)) == {("node-unreachable", "node/m1")}


@pytest.mark.parametrize("size", [1, 6])
def test_a_dead_pod_is_not_blamed_on_its_node(size):
    snapshot = survey(cluster(size), lambda check: check.pod == "pod/app/s1-0")
    assert findings(snapshot) == {("endpoint-unreachable", "pod/app/s1-0")}
    assert diagnose(snapshot).findings[0].id == "endpoint-unreachable:workload/app/s1"


def test_one_dead_api_server_of_two():
    snapshot = survey(cluster(), lambda check: check.probe.host == "198.51.100.2")
    assert findings(snapshot) == {("endpoint-unreachable", "url/tcp://198.51.100.2:443")}


def test_a_pod_that_changed_meanwhile_is_untested_not_broken():
    report = diagnose(survey(cluster(), lambda c: c.pod == "pod/app/s1-0", changed=("pod/app/s1-0", "service/app/s1")))
    assert (report.findings, {gap.what for gap in report.untested}) == ((), {"service/app/s1"})


@pytest.mark.parametrize("seed", range(20))
def test_background_loss_raises_nothing_and_hides_nothing(seed):
    dice = random.Random(seed)

    def noise(_check):
        return dice.random() < 0.01

    assert findings(survey(cluster(8), noise, seed=seed)) == set()
    assert findings(survey(cluster(8), either(noise, sim.tunnel_cut("m2")), seed=seed)) == {
        ("overlay-broken", "node/m2")
    }


@pytest.mark.parametrize("seed", range(10))
def test_heavy_loss_is_not_taken_for_something_dead(seed):
    dice = random.Random(seed)
    snapshot = survey(cluster(), lambda check: sim.host_cut("m1")(check) and dice.random() < 0.4, seed=seed)
    assert findings(snapshot) == {("packet-loss", "node/m1")}


@pytest.mark.parametrize("closed", [{Role.HOST_AGENT}, {Role.HOST_AGENT, Role.KUBELET}])
@pytest.mark.parametrize("nodes", [{"m0"}, {f"m{i}" for i in range(6)}])
def test_host_firewalls_are_no_fault_and_hide_none(closed, nodes):
    def firewall(check):
        return check.role in closed and check.node in nodes

    assert diagnose(survey(cluster(), firewall)).verdict == "healthy"
    assert findings(survey(cluster(), either(firewall, sim.tunnel_cut("m2")))) == {("overlay-broken", "node/m2")}


def test_a_cluster_ip_that_loses_half_is_nearly_always_found():
    """One time in 16, all four tries of the sweep pass."""

    def found(seed):
        dice, broken = random.Random(seed), (Role.CLUSTER_IP, "m1", "service/app/s0")

        def drops(check):
            return (check.role, check.source.node, check.service) == broken and dice.random() < 0.5

        return findings(survey(cluster(4, 2), drops, seed=seed))

    answers = Counter(frozenset(found(seed)) for seed in range(100))
    right = frozenset({("service-proxy-broken", "node/m1", "service/app/s0")})
    assert answers.keys() <= {right, frozenset()}
    assert answers[right] >= 85


def planned(nodes, services):
    inventory = cluster(nodes, services)
    return list(sweep(Index(inventory, sim.agents_of(inventory)), ()))


def test_up_to_20_nodes_and_200_ports_nothing_is_sampled():
    roles = Counter(check.role for check in planned(20, 199) if check.source.network is Network.POD)
    assert (roles[Role.POD_AGENT], roles[Role.CLUSTER_IP]) == (20 * 19, 20 * 200)


def test_beyond_that_the_load_is_bounded_and_everything_is_covered():
    checks = [check for check in planned(60, 900) if check.source.network is Network.POD]
    assert set(Counter(check.node for check in checks if check.role is Role.POD_AGENT).values()) == {10}
    cluster_ips = [check for check in checks if check.role is Role.CLUSTER_IP and "/app/" in check.service]
    assert len({check.service for check in cluster_ips}) == 900
    assert max(Counter(check.source for check in cluster_ips).values()) <= 220
    assert max(Counter(check.service for check in cluster_ips).values()) <= 20


def test_a_sample_of_nodes_covers_every_pool_and_lists_the_rest():
    chosen, gaps = choose_nodes(cluster(30), 3)
    assert ({node.labels["nodepool"] for node in chosen}, len(gaps)) == ({"p0", "p1", "p2"}, 27)


def test_a_rule_between_two_nodes_pods_names_both_ends_unless_the_hosts_show_which():
    def from_pods(check):
        return (
            check.source == Vantage("m0", Network.POD)
            and check.node == "m2"
            and (check.pod or check.role is Role.POD_AGENT)
        )

    def from_the_host_too(check):
        return from_pods(replace(check, source=replace(check.source, network=Network.POD)))

    [finding] = diagnose(survey(cluster(), from_pods)).findings
    assert (finding.id, "can't tell which end" in finding.summary) == ("forwarding-broken:node/m0,node/m2", True)
    assert findings(survey(cluster(), from_the_host_too)) == {("forwarding-broken", "node/m2")}


def test_an_endpoint_that_only_its_own_host_reaches_may_be_filtered():
    def drops(check):
        return check.pod == "pod/app/s1-0" and check.source != Vantage(check.node, Network.HOST)

    [finding] = diagnose(survey(cluster(), drops)).findings
    assert (finding.cause, finding.alternatives) == ("endpoint-unreachable", ("port-filtered",))
    assert (finding.next[0].endswith("# on m1"), any("network" in one for one in finding.ruled_out)) == (True, False)
