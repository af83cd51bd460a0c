"""The application's map: its boxes and calls, how it is folded and laid out, and its Mermaid graph and list."""

import random
import re
from dataclasses import replace
from itertools import combinations

import pytest

from netprobe.analysis import analyse
from netprobe.model.gate import Expectation, Gate
from netprobe.model.question import End, read_question
from netprobe.report.application import folding
from netprobe.report.application.folding import view_of
from netprobe.report.application.graph import Application, Box, Call, findings_of
from netprobe.report.application.placing import place
from netprobe.report.call_status import Status
from netprobe.report.maps import Maps
from netprobe.report.mermaid import to_mermaid
from netprobe.routes.topology import Health
from netprobe.why.answer import answer_about
from netprobe.why.focus import focus_snapshot
from tests import recorded
from tests.reports.samples import NAMES, analysed, hostile, platform
from tests.running import netprobe

HEALTHY, MISSPELT = "store-healthy@kube-router", "store-peer-misspelt@kube-router"
THE_SHOPS_CALLS = {
    ("store", "frontend", "80"),
    ("frontend", "cart", "7070"),
    ("frontend", "catalog", "80"),
    ("frontend", "checkout", "5050"),
    ("checkout", "cart", "7070"),
    ("checkout", "catalog", "80"),
    ("cart", "redis", "6379"),
    ("report", "checkout", "5050"),
    ("worker", "catalog", "80"),
    ("worker", "redis", "6379"),
    ("worker", "postgres", "5432"),
}


def arrows_of(name, namespace=""):
    return view_of(Maps(analysed(name)).application, namespace).arrows


def test_the_healthy_shop_has_its_eleven_calls_from_left_to_right_and_nothing_is_denied():
    """This is the README's picture."""
    drawing = Maps(analysed("store-alone-healthy@kube-router")).overview_drawing
    calls = [placed for placed in drawing.arrows if placed.arrow.calls]
    assert {(arrow.start.title, arrow.end.title, *arrow.label) for arrow, *_ in calls} == THE_SHOPS_CALLS
    assert sum(len(placed.arrow.calls) for placed in calls) == 11
    assert [placed.arrow.end.title for placed in drawing.arrows if placed.curve[0][0] >= placed.tip[0]] == []
    assert min(drawing.tiles, key=lambda placed: placed.place.left).title == "controller"
    assert {placed.note for placed in drawing.tiles if "denied" in placed.note or "affected" in placed.note} == set()
    assert [arrow.start.title for arrow, *_ in calls if arrow.status is not Status.SEEN] == ["report"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (HEALTHY, set()),
        ("denied-on-purpose", set()),
        (MISSPELT, {("cart", "redis", "✕ 6379", "ingress-policy")}),
        ("store-port-wrong@kube-router", {("frontend", "cart", "✕ 8080", "cluster-ip")}),
        (
            "store-service-renamed@kube-router",
            {(name, "cart", "✕ 7070", "name lookup") for name in ("frontend", "checkout")},
        ),
        ("worker-denied-by-mesh", {("worker", "master", "✕ 8080", "mesh")}),
        ("webhook-filtered", {("API server", "extra", "✕ 443", "endpoint")}),
    ],
)
def test_a_broken_call_shows_its_port_and_its_failing_step(name, expected):
    broken = (arrow for arrow in arrows_of(name) if arrow.status is Status.BROKEN)
    assert {(arrow.start.title, arrow.end.title, *arrow.label) for arrow in broken} == expected


def test_a_pair_that_is_open_against_an_expectation_is_drawn_as_broken():
    ends = End("deployment", "web", "shop"), End("service", "catalog", "shop")
    snapshot = replace(analysed("healthy").snapshot, gate=Gate((Expectation("closed", *ends, reach=False),)))
    broken = [arrow for arrow in Maps(analyse(snapshot)).overview.arrows if arrow.status is Status.BROKEN]
    assert [(arrow.start.title, arrow.end.title, arrow.label[-1]) for arrow in broken] == [
        ("web", "catalog", "expectation")
    ]


@pytest.mark.parametrize(
    ("name", "is_first"),
    [(HEALTHY, False), (MISSPELT, False), ("tunnel-filtered", True), ("target-dead", True), ("selector-typo", False)],
)
def test_the_nodes_network_comes_first_when_the_fault_is_there(name, is_first):
    assert Maps(analysed(name)).leads_with_the_network is is_first


def test_each_recordings_errors_are_marked_on_the_map_that_is_meant_for_them():
    unmarked = []
    for name in NAMES:
        maps = Maps(analysed(name))
        marked = {key for part in (*maps.overview.tiles, *maps.overview.arrows) for key in part.findings}
        errors = (finding for finding in maps.analysis.report.findings if finding.severity == "error")
        unmarked += [(name, each.id) for each in errors if each.id not in marked and not maps.is_in_the_network(each)]
    assert unmarked == []


@pytest.mark.parametrize("name", [HEALTHY, MISSPELT])
def test_a_calls_steps_are_those_that_why_prints(name):
    analysis = analysed(name)
    [call] = [call for call in analysis.calls if call.source == "workload/store/cart"]
    question = read_question("deploy/cart", "tcp://redis-0.redis:6379", "store")
    answer = answer_about(*focus_snapshot(analysis.snapshot, question))
    assert [(step.name, step.result) for step in call.steps] == [(step.name, step.result) for step in answer.steps]


@pytest.mark.parametrize(("workloads", "namespaces", "is_folded"), [(10, 1, False), (50, 5, False), (500, 25, True)])
def test_at_each_size_the_fault_stands_alone_and_every_workload_is_somewhere(workloads, namespaces, is_folded):
    view = Maps(platform(workloads, namespaces, broken=True)).overview
    [broken] = [arrow for arrow in view.arrows if arrow.status is Status.BROKEN]
    assert (broken.start.title, broken.end.title, broken.label) == ("api", "indexer", ("✕ 9999", "cluster-ip"))
    assert sum(len(tile.boxes) for tile in view.tiles) == workloads
    assert any(tile.is_fold for tile in view.tiles) is is_folded


def random_application(seed):
    """Any shape at all: cycles, calls to oneself, hubs, many faults, and few namespaces or hundreds."""
    chance = random.Random(seed)
    size, groups = chance.choice((1, 5, 20, 55, 200)), chance.choice((1, 3, 12, 150))
    boxes = [
        Box(
            members=(f"workload/{number}",),
            title="w" * chance.randint(1, 40),
            note="",
            group=f"n{chance.randrange(groups)}",
            health=Health.OK,
            is_entry=chance.random() < 0.1,
        )
        for number in range(size)
    ]
    calls = []
    for number in range(chance.randint(0, 2 * size)):
        caller, callee = chance.choice(boxes), chance.choice(boxes[: chance.choice((2, size))])
        status = chance.choices(list(Status), (1, 1, 1, 12, 4, 2))[0]
        fault = {"failing_step": "ingress-policy", "findings": (f"f{number}",)} if status is Status.BROKEN else {}
        calls.append(Call(caller=caller, callee=callee, made_by="", dials="", port="80", status=status, **fault))
    return Application(tuple(boxes), tuple(calls), (), frozenset())


def overlap(first, second):
    across = first.left < second.right and second.left < first.right
    return across and first.top < second.bottom and second.top < first.bottom


@pytest.mark.parametrize("seed", range(20))
def test_any_application_is_folded_within_bounds_hides_no_fault_and_has_no_overlap(seed):
    application = random_application(seed)
    view = view_of(application)
    drawing = place(view)
    assert (len(view.tiles) <= folding.MOST_BOXES, len(view.arrows) <= folding.MOST_ARROWS) == (True, True)
    boxes = [box for tile in (*view.tiles, *view.idle) for box in tile.boxes]
    assert (len(boxes), set(boxes)) == (len(application.boxes), set(application.boxes))
    shown = {key for part in (*view.tiles, *view.arrows) for key in part.findings}
    assert shown == set(findings_of((), application.calls))
    places = [*(placed.place for placed in drawing.tiles), *(placed.label for placed in drawing.arrows if placed.label)]
    for rects in (places, [frame for _, frame in drawing.frames]):
        assert [pair for pair in combinations(rects, 2) if overlap(*pair)] == []
    frame_of = {title.removeprefix("namespace "): frame for title, frame in drawing.frames}
    for tile, *_, rect in drawing.tiles[: len(view.tiles)]:
        assert [name for name, frame in frame_of.items() if overlap(rect, frame)] == [tile.frame] * bool(tile.frame)


def test_the_mermaid_graph_has_each_call_and_marks_the_broken_one():
    lines = to_mermaid(view_of(Maps(analysed(MISSPELT)).application, "store"))
    titles = dict(re.findall(r'(t\d+)\("([\w-]+)', "\n".join(lines)))
    edges = [found.groups() for line in lines if (found := re.fullmatch(r'  (t\d+) (\S+)\|"(.*)"\| (t\d+)', line))]
    drawn = {(titles[start], titles[end]): (line, label) for start, line, label, end in edges}
    assert len(drawn) == 11
    assert drawn["cart", "redis"] == ("==>", "✕ 6379<br>ingress-policy")
    assert drawn["report", "checkout"] == ("-.->", "5050<br>predicted to work")
    assert drawn["worker", "postgres"] == ("-->", "5432")


def test_hostile_names_stay_text_in_the_mermaid_graph():
    text = "\n".join(to_mermaid(Maps(analyse(hostile('"] --> x %%{init}%% <b>`a`</b> $$1$$ fa:fa-x'))).overview))
    labels = "".join(re.findall(r'"([^"]*)"', text)).replace("<br>", "")
    assert ("#34;#93;" in labels, set(labels) & set("<>`%$[]{}:")) == (True, set())


def test_the_calls_are_listed_in_the_terminal_with_the_broken_one_first(tmp_path):
    run = netprobe("map", "--from", recorded.snapshot_of(MISSPELT), "--calls", cwd=tmp_path)
    heading, *rows = (re.split(r"  +", line) for line in run.stdout.partition("\n\n")[0].splitlines())
    assert heading == ["STATE", "FROM", "DIALS", "TO", "SEEN IN"]
    assert rows[0][:4] == ["broken, at ingress-policy", "store/cart", "redis-0.redis:6379", "service/store/redis"]
    assert (len(rows), run.returncode) == (len(analysed(MISSPELT).report.calls), 1)
    assert "```mermaid\nflowchart LR" in (tmp_path / "reports/latest/summary.md").read_text()
