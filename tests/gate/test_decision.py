"""Waivers, baselines and `netprobe diff`."""

import json
from dataclasses import replace

import pytest

from netprobe.gate.baseline import baseline_of
from netprobe.gate.changes import changes
from netprobe.model.diagnostic import Diagnostic
from netprobe.model.inventory import Trouble, TroubleKind, Workload
from netprobe.model.note import Note, NoteKind
from netprobe.report.documents import load_snapshot
from netprobe.survey.wait import still_starting
from tests import recorded
from tests.diagnosis import simulation
from tests.running import netprobe

WAIVER = "waivers: [{id: 'overlay-broken:node/n4', reason: being replaced, expires: 2030-01-31}]"


@pytest.mark.parametrize(
    ("name", "today", "result", "state"),
    [
        ("tunnel-filtered", "2030-01-31", "passed", "applied"),
        ("tunnel-filtered", "2030-02-01", "failed", "expired"),
        ("overlay-and-proxy", "2030-01-01", "failed", "unused"),
    ],
)
def test_a_waiver_holds_for_one_finding_to_the_end_of_its_day(name, today, result, state, gated):
    report = gated(name, WAIVER, today=today)
    assert (report.verdict, report.gate.result, report.gate.waivers[0].state) == ("broken", result, state)


def test_a_baseline_lets_by_only_what_it_had(gated):
    both = baseline_of(gated("overlay-and-proxy"))
    assert gated("overlay-and-proxy", baseline=both).gate.result == "passed"
    report = gated("overlay-and-proxy", baseline=both[:1])
    assert (report.gate.result, [one.standing for one in report.findings]) == ("failed", ["known", "new"])


@pytest.mark.parametrize("before", [{"severity": "warning"}, {"where": ("networkpolicy/extra/default-deny",)}])
def test_a_finding_that_has_grown_is_new(before, gated):
    [known] = baseline_of(gated("worker-denied-by-policy"))
    assert gated("worker-denied-by-policy", baseline=(replace(known, **before),)).gate.result == "failed"


def test_a_fault_that_takes_a_second_service_is_new(gated):
    def losing(*names):
        def drops(check):
            return simulation.no_cluster_ips("m4")(check) and check.service.endswith(names)

        return simulation.survey(simulation.cluster(), drops)

    before = gated(losing("s0"))
    assert [gated(one, baseline=baseline_of(before)).gate.result for one in (losing("s0"), losing("s0", "s1"))] == [
        "passed",
        "failed",
    ]
    assert changes(before, gated(losing("s0", "s1"))).broke


def test_a_known_fault_that_fails_another_expectation_is_new(gated):
    text = "expectations: [{mustReach: {nodes: all}}]"
    results = [
        gated("tunnel-filtered", text, baseline=baseline_of(gated("tunnel-filtered", was))) for was in (text, "")
    ]
    assert [report.gate.result for report in results] == ["passed", "failed"]


def test_a_leak_that_spreads_to_other_nodes_is_new(gated):
    url = "tcp://203.0.113.1:22"
    text = f"expectations: [{{mustNotReach: '{url}'}}]"

    def open_to(*nodes):
        snapshot = simulation.survey(
            simulation.cluster(), lambda check: check.url and check.source.node not in nodes, targets=(url,)
        )
        return replace(snapshot, targets=())

    known = baseline_of(gated(open_to("m0"), text))
    assert [gated(one, text, baseline=known).gate.result for one in (open_to("m0"), open_to("m0", "m1"))] == [
        "passed",
        "failed",
    ]


def test_a_baseline_does_not_outlive_a_waiver(gated):
    waived = gated("tunnel-filtered", WAIVER, today="2030-01-01")
    assert gated("tunnel-filtered", WAIVER, today="2031-01-01", baseline=baseline_of(waived)).gate.result == "failed"


def test_neither_excuses_an_incomplete_survey(gated):
    snapshot = replace(
        load_snapshot(recorded.snapshot_of("tunnel-filtered")), cut_short=Note(NoteKind.OUT_OF_TIME, value="120")
    )
    assert gated(snapshot, WAIVER, today="2030-01-01").gate.result == "unknown"


def test_the_exit_code_is_the_gates_and_a_replay_keeps_it(tmp_path):
    broken, worse = map(recorded.snapshot_of, ("tunnel-filtered", "overlay-and-proxy"))
    assert netprobe("map", "--from", broken, cwd=tmp_path).returncode == 1
    again = netprobe("map", "--from", broken, "--baseline", "reports/latest/report.json", cwd=tmp_path)
    assert (again.returncode, "in the baseline" in again.stdout) == (0, True)
    assert netprobe("map", "--from", "reports/latest", "--out", "replay", cwd=tmp_path).returncode == 0
    assert netprobe("map", "--from", worse, "--baseline", "replay", cwd=tmp_path).returncode == 1


def test_diff_shows_what_broke_and_what_healed():
    healthy, broken = map(recorded.snapshot_of, ("healthy", "pool-loses-api-cluster-ip"))
    run = netprobe("diff", healthy, broken)
    assert (run.returncode, run.stdout.split()[:2]) == (1, ["BROKE", "service-proxy-broken:label/pool=gpu"])
    assert "CLOSED      n3, n4 -> service/default/kubernetes (was open, now broken)" in run.stdout
    run = netprobe("diff", broken, healthy, "--format", "json")
    found = json.loads(run.stdout)
    assert (run.returncode, found["broke"], [one["cause"] for one in found["healed"]]) == (
        0,
        [],
        ["service-proxy-broken"],
    )
    assert [(one["to"], one["sources"]) for one in found["opened"]] == [
        ("service/default/kubernetes", ["node/n3", "node/n4"])
    ]
    assert netprobe("diff", broken, broken).returncode == 0


def test_what_was_not_tested_again_has_not_healed(gated):
    blind = replace(load_snapshot(recorded.snapshot_of("healthy")), agents=(), observations=(), read_only=True)
    found = changes(gated("tunnel-filtered"), gated(blind))
    assert (found.healed, found.opened, [one.cause for one in found.unverified]) == ((), (), ["overlay-broken"])


def test_nor_has_what_lies_in_a_namespace_that_was_left_out_or_what_is_no_longer_expected(gated):
    healthy = load_snapshot(recorded.snapshot_of("healthy"))
    services = tuple(one for one in healthy.inventory.services if one.namespace != "shop")
    seen = tuple(one for one in healthy.observations if "/shop/" not in one.check.service)
    inventory = replace(healthy.inventory, services=services, dependencies=())
    elsewhere = replace(healthy, inventory=inventory, observations=seen, namespaces=("billing",))
    assert [len(changes(gated("selector-typo"), gated(one)).healed) for one in (healthy, elsewhere)] == [1, 0]
    assert changes(gated(healthy, "expectations: [{mustNotReach: {nodes: all}}]"), gated(healthy)).healed == ()


def test_a_policy_that_starts_to_be_enforced_closes_paths(gated):
    found = changes(gated("policy-not-enforced"), gated("worker-denied-by-policy"))
    assert ("service/extra/master", "denied") in [(one.to, one.now) for one in found.closed]


@pytest.mark.parametrize(
    ("trouble", "wanted", "waits"),
    [
        (None, 2, False),
        (None, 3, True),
        (Trouble(TroubleKind.STARTING, Diagnostic(), simulation.NOW - 5), 2, True),
        (Trouble(TroubleKind.STARTING, Diagnostic(), simulation.NOW - 500), 2, False),
        (Trouble(TroubleKind.CRASHING, Diagnostic(), simulation.NOW - 5), 2, False),
    ],
)
def test_a_deploy_is_waited_for_until_it_is_ready_or_is_a_finding(trouble, wanted, waits):
    inventory = simulation.cluster()
    pods = (replace(inventory.pods[0], trouble=trouble, ready=not trouble), *inventory.pods[1:])
    inventory = replace(inventory, pods=pods, workloads=(Workload("app", "s0", "Deployment", wanted=wanted),))
    assert still_starting(inventory) == ["workload/app/s0"] * waits
