"""Which calls and pairs `diff` and `map --baseline` say have changed, on recordings of the shop."""

import json
from dataclasses import replace
from functools import cache

import pytest
from click.testing import CliRunner

from netprobe.analysis import analyse
from netprobe.cli import netprobe
from netprobe.gate import pair_changes
from netprobe.gate.baseline import baseline_of
from netprobe.gate.call_changes import call_changes, calls_of
from netprobe.gate.changes import changes
from netprobe.model.call_changes import CallChanges, ComparedCall, Fate, PairChanges
from netprobe.model.gate import Earlier, Gate
from netprobe.model.network_policy import Direction, Peer
from netprobe.model.selectors import Pods, Selector
from netprobe.redact import redacted
from netprobe.report import terminal
from netprobe.report.changes import as_markdown, render
from netprobe.report.documents import load_snapshot, to_json
from tests import recorded
from tests.manual import ROOT


def path_of(name):
    return recorded.snapshot_of(f"store-{name}@kube-router")


@cache
def snapshot(name):
    return load_snapshot(path_of(name))


@cache
def report(name):
    return analyse(snapshot(name)).report


def run(*words):
    return CliRunner().invoke(netprobe, list(map(str, words)), catch_exceptions=False, standalone_mode=False)


def ends(calls):
    return [(one["from"].removeprefix("workload/store/"), one["dials"]) for one in calls]


def since(old, new):
    earlier = Earlier(calls_of(analyse(old).report), pair_changes.policy_inventory(old))
    return replace(new, gate=Gate(baseline=baseline_of(analyse(old).report), earlier=earlier))


def with_redis_open():
    healthy = snapshot("healthy")
    rules = healthy.inventory.rules
    policy = rules.items()["networkpolicy/store/allow-redis"]
    [rule] = policy.rules[Direction.INGRESS]
    wider = replace(policy, rules={Direction.INGRESS: (replace(rule, peers=(Peer(Pods.of("store", Selector())),)),)})
    return replace(healthy, inventory=replace(healthy.inventory, rules=rules.applying([wider])))


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("service-renamed", [("checkout", "cart:7070"), ("frontend", "cart:7070")]),
        ("port-wrong", [("frontend", "cart:8080")]),
        ("peer-misspelt", [("cart", "redis-0.redis:6379")]),
        ("cronjob-denied", [("report", "checkout:5050")]),
    ],
)
def test_a_fault_breaks_its_calls_and_its_repair_heals_them(name, broken):
    broke, healed = changes(report("healthy"), report(name)).calls, changes(report(name), report("healthy")).calls
    assert (ends(broke.broke), broke.healed, len(healed.healed), healed.broke) == (broken, (), len(broken), ())
    behind = ("open", "broken", (report(name).findings[0].id,))
    assert {(one["was"], one["now"], one["findings"]) for one in broke.broke} == {behind}


def test_a_rollout_changes_nothing_and_what_it_leaves_unjudged_takes_one_line():
    # Only one of the two was recorded with the Ingress.
    before = replace(
        report("healthy"), calls=tuple(one for one in report("healthy").calls if "ingress" not in one["seen_in"])
    )
    policies = (pair_changes.policy_inventory(snapshot(name)) for name in ("healthy", "rollout"))
    found = changes(before, report("rollout"), pair_changes.changed_pairs(*policies))
    assert (replace(found.calls, untested=()), found.pairs) == (CallChanges(), PairChanges())
    assert render(found).splitlines()[:-2] == [
        "CAN'T TELL  5 calls to store/cart, store/catalog (was open, now unknown)"
    ]


def call(dials, fate="open", to="service/a/db", **more):
    return ComparedCall("workload/a/web", to, dials, "TCP", Fate(fate), **more)


@pytest.mark.parametrize(
    ("old", "new", "headings"),
    [
        ([call("db:80")], [call("db.a.svc.cluster.local:80")], []),
        ([call("10.96.0.9:80", is_declared=False)], [call("db:80")], []),
        ([call("10.96.0.9:80", is_declared=False)], [], []),
        ([], [call("10.96.0.9:80", is_declared=False)], []),
        ([call("db:80", "unknown")], [call("db:80")], []),
        ([call("db:80", "broken", to="")], [call("db.a:80", "broken", to="")], []),
        ([call("10.96.0.9:80", is_declared=False)], [call("db:80", "broken", to="")], ["broke"]),
        ([], [call("10.96.0.9:80", "broken", is_declared=False)], ["broke"]),
        (
            [call("db-0.db:80"), call("db-1.db:80", "broken")],
            [call("db-1.db:80"), call("db-0.db:80", "broken")],
            ["broke", "healed"],
        ),
        ([call("db:80", "denied")], [call("db:80")], ["opened"]),
        ([call("db:80")], [call("db:80", "denied")], ["closed"]),
        ([call("db:80", "broken")], [call("db:80", "unknown")], ["untested"]),
        ([call("db:80")], [call("db:81")], ["added", "gone"]),
    ],
)
def test_a_call_is_the_same_however_it_is_spelt_or_seen(old, new, headings):
    found = json.loads(to_json(call_changes(old, new)))
    assert [heading for heading, listed in found.items() if listed] == headings


@pytest.mark.parametrize("narrowed", ["incomplete", "namespaces"])
def test_a_call_that_the_survey_could_not_see_has_not_gone(narrowed):
    healthy = report("healthy")
    blind = replace(healthy, calls=tuple(one for one in healthy.calls if "/shop/" not in one["from"]))
    if narrowed == "incomplete":
        blind = replace(blind, incomplete="It ran out of time.")
    else:
        blind = replace(blind, cluster=replace(blind.cluster, namespaces=("store",)))
    found = changes(healthy, blind).calls
    assert (found.gone, len(found.untested)) == ((), 2)


def test_diff_shows_the_pairs_that_a_policy_opens_if_it_has_the_snapshots(tmp_path):
    (tmp_path / "open.json").write_bytes(to_json(with_redis_open()))
    done = run("diff", path_of("healthy"), tmp_path / "open.json")
    line = "PAIR OPENED store/catalog, store/checkout, store/frontend, store/report -> store/redis: TCP 6379"
    assert (done.return_value, done.stdout.splitlines()[0]) == (0, line)
    (tmp_path / "bare.json").write_bytes(to_json(report("healthy")))
    assert "policies allow wasn't compared" in run("diff", tmp_path / "bare.json", tmp_path / "open.json").stdout


def test_markdown_has_each_call_and_keeps_names_as_text():
    done = run("diff", path_of("healthy"), path_of("service-renamed"), "--format", "markdown")
    row = "| broke | store/frontend | cart:7070 | open | broken | service-missing:service/store/cart |"
    assert (done.return_value, row in done.stdout) == (1, True)
    odd = report("healthy").calls[0] | {"dials": "a|<b>:80", "to": "", "state": "broken"}
    assert r"| a\|\<b>:80 |" in as_markdown(changes(report("healthy"), replace(report("healthy"), calls=(odd,))))


def test_a_report_that_lists_no_calls_makes_none_of_them_new():
    old = ROOT / "tests/format_1/report.json"
    found = json.loads(run("diff", old, old.with_name("snapshot.json.gz"), "--format", "json").stdout)
    assert (found["calls"], found["pairs"], found["broke"]) == (None, None, [])


def test_a_known_finding_that_breaks_one_more_call_is_new():
    broken = snapshot("cluster-ip-misdirected")
    same = since(broken, broken)
    calls = [replace(one, fate=Fate.OPEN) if "checkout" in one.source else one for one in same.gate.earlier.calls]
    worse = replace(same, gate=replace(same.gate, earlier=Earlier(tuple(calls))))
    assert [analyse(one).report.gate.result for one in (same, worse)] == ["passed", "failed"]
    now = report("cluster-ip-misdirected")
    before = replace(now, calls=tuple(one | {"state": "open"} for one in now.calls))
    assert (changes(now, now).broke, changes(before, now).broke) == ((), now.findings)


def test_map_shows_the_changes_and_a_replay_gives_the_same_report(tmp_path):
    first = tmp_path / "first"
    done = run("map", "--from", path_of("peer-misspelt"), "--baseline", path_of("healthy"), "--out", first)
    assert "CALL BROKE  store/cart -> redis-0.redis:6379 (was open, now broken): policy-denied:" in done.stdout
    assert "| closed | store/cart | store/redis | TCP 6379 |" in (first / "summary.md").read_text()
    written = json.loads((first / "report.json").read_text())
    assert ends(written["changes"]["calls"]["broke"]) == [("cart", "redis-0.redis:6379")]
    assert json.loads(to_json(analyse(load_snapshot(first)).report)) == written
    assert "PAIR OPENED store/cart -> store/redis: TCP 6379" in run("diff", first, path_of("healthy")).stdout


@pytest.mark.parametrize("name", ["peer-misspelt", "service-renamed"])
def test_redaction_hides_the_baselines_names_and_keeps_the_changes(name):
    plain = since(with_redis_open(), snapshot(name))
    hidden = redacted(plain)
    reports = [analyse(one).report for one in (plain, hidden)]
    text = (to_json(hidden.gate) + to_json(reports[1].changes) + terminal.render(reports[1]).encode()).decode()
    assert [word for word in ("store", "cart", "checkout", "frontend", "10.96.141.186") if word in text] == []
    shapes = [
        {heading: len(listed) for heading, listed in json.loads(to_json(one.changes.calls)).items()}
        | {"pairs": sum(entry["pairs"] for entry in one.changes.pairs.closed)}
        for one in reports
    ]
    assert (shapes[0] == shapes[1], shapes[0]["broke"] > 0, shapes[0]["pairs"] > 0) == (True, True, True)


def test_a_report_holds_a_bounded_part_of_the_pairs_and_counts_them_all(monkeypatch):
    monkeypatch.setattr(pair_changes, "MOST_NAMES", 2)
    [entry] = analyse(since(snapshot("healthy"), with_redis_open())).report.changes.pairs.opened
    assert (len(entry["from"]), entry["pairs"]) == (2, 4)
    found = pair_changes.bounded(PairChanges(opened=(entry,) * 150))
    assert (len(found.opened), found.left_out) == (100, 50)


def test_a_known_fault_stays_known_though_the_baselines_sockets_missed_one_of_its_calls():
    whole = report("controller-denied")
    sampled = replace(whole, calls=tuple(call for call in whole.calls if call["seen_in"] != ("sockets",)))
    found = changes(sampled, whole)
    assert (len(found.calls.broke), found.broke) == (1, ())


def test_a_finding_has_not_healed_while_its_call_still_fails_under_another_name():
    old = report("peer-misspelt")
    renamed = replace(old.findings[0], id="endpoint-unreachable:service/store/redis")
    found = changes(old, replace(old, findings=(renamed,)))
    assert (found.healed, found.unverified) == ((), old.findings)
