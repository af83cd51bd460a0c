"""Faults that are known before localisation: on recordings with one thing changed, and on simulated clusters."""

import random
from dataclasses import replace

import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.inventory import Gateway
from netprobe.model.probe import Outcome
from netprobe.model.question import read_question
from netprobe.model.snapshot import AgentState, Network, Role
from netprobe.report.documents import load_snapshot
from netprobe.why.answer import answer_about
from netprobe.why.focus import focus
from tests import recorded
from tests.diagnosis import simulation as sim
from tests.diagnosis.simulation import NOW, cluster, findings, survey


def recording(name):
    return load_snapshot(recorded.snapshot_of(name))


def with_nodes(inventory, **changes):
    return replace(inventory, nodes=tuple(replace(one, **changes.get(one.name, {})) for one in inventory.nodes))


def with_table(snapshot, node, count):
    """The lab can't fill a table without changing a machine-wide setting, so this fact is made up."""
    agents = (
        replace(one, facts=replace(one.facts, conntrack=(count, 1000)))
        if (one.vantage.node, one.vantage.network) == (node, Network.HOST)
        else one
        for one in snapshot.agents
    )
    return replace(snapshot, agents=tuple(agents))


def test_a_full_connection_table_explains_the_loss_on_its_node():
    lossy = recording("lossy-tunnel")
    [(_, node)] = findings(lossy)
    [finding] = diagnose(with_table(lossy, node.removeprefix("node/"), 998)).findings
    assert (finding.cause, finding.where[-1]) == ("conntrack-full", node)
    assert "nf_conntrack_count=998 and nf_conntrack_max=1000" in finding.evidence[0]


@pytest.mark.parametrize(("count", "found"), [(950, set()), (1000, {("conntrack-full", "node/n1")})])
def test_a_table_that_is_only_nearly_full_and_loses_nothing_is_no_fault(count, found):
    assert findings(with_table(recording("healthy"), "n1", count)) == found


@pytest.mark.parametrize("seed", range(20))
def test_a_little_loss_everywhere_is_no_fault(seed):
    healthy, dice = recording("healthy"), random.Random(seed)

    def retested(one):
        losses = (sum(dice.random() < 0.005 for _ in range(10)) / 10 for _ in range(8))
        return replace(one, again=tuple(replace(one.first[0], loss=loss) for loss in losses))

    seen = [retested(one) if one.check.role is Role.ECHO else one for one in healthy.observations]
    assert [one for one in seen if one.again and one.check.role is Role.ECHO]
    assert findings(replace(healthy, observations=tuple(seen))) == set()


def test_a_node_in_another_region_may_be_slow():
    slow = recording("slow-cable")
    [(_, node)] = findings(slow)
    far = {node.removeprefix("node/"): {"labels": {"topology.kubernetes.io/region": "far"}}}
    assert findings(replace(slow, inventory=with_nodes(slow.inventory, **far))) == set()


def test_one_pair_that_drops_large_packets_names_both_ends():
    snapshot = recording("underlay-mtu-low")

    def mended(one):
        is_other = one.check.role is Role.FULL_SIZE and {one.check.source.node, one.check.node} != {"n1", "n2"}
        return replace(one, first=(replace(one.first[0], outcome=Outcome.OK),), again=()) if is_other else one

    [finding] = diagnose(replace(snapshot, observations=tuple(map(mended, snapshot.observations)))).findings
    assert (finding.where[-2:], "can't tell which end" in finding.summary) == (("node/n1", "node/n2"), True)


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"m1": {"addresses": ("192.0.2.2",)}}, {"m1", "m2"}),
        ({"m1": {"addresses": ("192.0.2.2",), "site": "a"}}, set()),
        ({"m1": {"addresses": ("100.65.0.1",)}}, {"m1"}),
        ({"m1": {"pod_ranges": ("172.31.0.0/24",)}, "m2": {"pod_ranges": ("172.31.0.0/16",)}}, {"m1", "m2"}),
        ({"m1": {"pod_ranges": ("10.1.0.0/24",)}, "m2": {"pod_ranges": ("10.1.0.0/24",)}}, set()),
        ({"m1": {"pod_ranges": ("172.31.0.0/24",)}, "m2": {"addresses": ("172.31.0.99",)}}, {"m1", "m2"}),
    ],
    ids=["same address", "another site", "a ClusterIP", "ranges overlap", "ranges unused", "node in a range"],
)
def test_addresses_that_the_api_shows_to_collide(changes, found):
    expected = {("address-conflict", *(f"node/{name}" for name in sorted(found)))} if found else set()
    assert findings(survey(with_nodes(cluster(), **changes))) == expected


@pytest.mark.parametrize(
    ("age", "watched", "cause"),
    [(200, True, "node-stale-ready"), (200, False, "node-unreachable"), (60, True, "node-unreachable")],
)
def test_a_stale_lease_comes_before_the_other_causes_of_a_node(age, watched, cause):
    inventory = with_nodes(cluster(), m2={"lease_renewed": NOW - age})
    snapshot = survey(inventory, sim.host_cut("m2"), quiet_nodes={"m2": 12} if watched else {})
    assert findings(snapshot) == {(cause, "node/m2")}


def test_a_fault_elsewhere_is_found_beside_a_stale_node():
    inventory = with_nodes(cluster(), m2={"lease_renewed": NOW - 200})
    snapshot = survey(inventory, sim.either(sim.host_cut("m2"), sim.tunnel_cut("m4")), quiet_nodes={"m2": 12})
    assert findings(snapshot) == {("node-stale-ready", "node/m2"), ("overlay-broken", "node/m4")}


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        (sim.host_cut("m2"), set()),
        (sim.either(sim.host_cut("m2"), sim.tunnel_cut("m4")), {("overlay-broken", "node/m4")}),
    ],
)
def test_an_edge_site_that_cannot_be_dialled_hides_no_fault_in_the_cloud(fault, found):
    assert findings(survey(with_nodes(cluster(), m2={"edge": "OpenYurt", "site": "plant"}), fault)) == found


def test_a_site_that_can_be_dialled_is_judged():
    site = {"edge": "OpenYurt", "site": "plant"}
    snapshot = survey(with_nodes(cluster(), m2=site, m3=site), sim.tunnel_cut("m2"))
    assert findings(snapshot) == {("overlay-broken", "node/m2")}


def test_a_virtual_kubelets_own_word_stands_where_the_gateway_wants_a_token():
    snapshot = recording("gateway-wants-token")
    gateway = next(one.gateway for one in snapshot.inventory.nodes if one.gateway)
    told = with_nodes(snapshot.inventory, hpc={"gateway": Gateway(gateway.url, gateway.client, gateway.seen_in, 502)})
    [finding] = diagnose(replace(snapshot, inventory=told)).findings
    assert (finding.cause, finding.basis, finding.explains) == ("gateway-upstream-down", "api", ("node/hpc",))


def test_why_tells_of_a_black_hole_on_a_path_that_connects():
    snapshot = recording("underlay-mtu-low")
    inventory, route = focus(snapshot.inventory, read_question("deploy/web", "svc/catalog", "shop"))
    answer = answer_about(replace(snapshot, inventory=inventory), route)
    assert (answer.verdict, [one.cause for one in answer.findings]) == ("broken", ["mtu-blackhole"])


@pytest.mark.parametrize("address", ["10.77.0.14", "10.244.4.200"], ids=["as IPVS does", "as Calico does"])
def test_an_address_that_hosts_hold_on_purpose_hides_no_other_fault(address):
    snapshot = recording("captured-at-the-firewall")
    agents = (
        replace(one, facts=replace(one.facts, addresses=(*one.facts.addresses, address))) for one in snapshot.agents
    )
    assert findings(replace(snapshot, agents=tuple(agents))) == {("overlay-broken", "node/n4")}


@pytest.mark.parametrize(("status", "found"), [(0, set()), (502, {("gateway-upstream-down", "node/hpc")})])
def test_a_virtual_node_whose_gateway_is_not_found(status, found):
    snapshot = recording("plugin-socket-missing")
    others = tuple(one for one in snapshot.observations if one.check.role is not Role.TARGET)
    inventory = with_nodes(snapshot.inventory, hpc={"gateway": Gateway(status=status)})
    snapshot = replace(snapshot, observations=others, inventory=inventory)
    assert findings(snapshot) == found
    assert any(gap.what == "node/hpc" and "isn't well" in gap.why for gap in diagnose(snapshot).untested)


def test_a_node_that_is_deleted_during_the_survey_is_no_news():
    snapshot = survey(cluster(), sim.host_cut("m5"), changed=("node/m5",))
    agents = (replace(one, state=AgentState.FAILED) if one.vantage.node == "m5" else one for one in snapshot.agents)
    inventory = replace(snapshot.inventory, nodes=snapshot.inventory.nodes[:5])
    report = diagnose(replace(snapshot, agents=tuple(agents), inventory=inventory))
    assert (report.verdict, report.findings) == ("healthy", ())


def test_a_node_that_returns_no_echo_is_listed_as_not_measured():
    report = diagnose(survey(cluster(), lambda check: check.role is Role.ECHO and check.node == "m1"))
    assert (report.findings, [gap.what for gap in report.untested if "UDP" in gap.why]) == ((), ["node/m1"])
