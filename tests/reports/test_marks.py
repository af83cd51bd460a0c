"""Nothing is shown to work that its probes didn't show to, on the page, in the graph or in report.json."""

from collections import defaultdict

import pytest
from playwright.sync_api import expect

from netprobe.model.snapshot import Role
from netprobe.report.maps import Maps
from netprobe.report.network import lay_out
from netprobe.report.page.limits import Limits
from netprobe.report.page.network import NetworkData
from netprobe.report.page.search_terms import SearchTerms
from netprobe.routes.topology import topology
from tests.reports.samples import NAMES, analysed

FAILURES = {"timeout", "blackhole", "no-route", "refused", "not-serving"}


def has_failed(observation):
    """From the snapshot alone. A pod gateway, or a port where nothing listens, shows the way open by refusing."""
    passes_by_refusal = observation.check.role in (Role.GATEWAY, Role.SPARE_PORT, Role.NEARBY_PORT)
    failures = FAILURES - {"refused"} if passes_by_refusal else FAILURES
    return any(result.outcome in failures or result.loss for result in observation.results)


def is_clean(observation):
    return all(result.ok and not result.loss for result in observation.results)


@pytest.mark.parametrize("name", NAMES)
def test_a_link_works_only_if_none_of_its_probes_failed(name):
    analysis = analysed(name)
    graph = topology(analysis)
    open_paths = {(source, reach.to) for reach in analysis.report.paths for source in reach.open}
    failing = set()
    for source, target, edge in graph.edges(data=True):
        if any(map(has_failed, edge["observations"])):
            failing.add((source, target))
            assert (edge["state"] != "ok", edge["failed"] > 0) == (True, True), (source, target)
        elif edge["observations"] and all(map(is_clean, edge["observations"])) and not edge["findings"]:
            assert edge["state"] == "ok", (source, target)
    assert failing.isdisjoint(open_paths)

    # A workload's call rests on the probes from its nodes, unless a policy keeps those out.
    unexcused = {pair for pair in failing if graph.edges[pair]["state"] != "denied"}
    nodes_of = defaultdict(set)
    for pod in (pod for pod in analysis.snapshot.inventory.pods if not pod.ending):
        nodes_of[pod.workload].add(f"node/{pod.node}")
    assert [(source, to) for source, to in open_paths for node in nodes_of[source] if (node, to) in unexcused] == []

    # The picture and the page fold links into lines.
    layout = lay_out(analysis, graph)
    assert [link.pairs for link in layout.links if link.state == "ok" and failing & set(link.pairs)] == []


@pytest.mark.parametrize("name", NAMES)
def test_a_probe_passes_only_if_it_was_answered(name):
    analysis = analysed(name)
    for link in NetworkData(Maps(analysis), {}, SearchTerms(analysis.snapshot), Limits()).data()["links"]:
        for *_, mark, said in link["probes"]:
            outcome = said.split()[0].rstrip(",")
            if outcome == "not-sent":
                assert mark == "not-sent", said
            elif outcome in FAILURES - {"refused"} or "% lost" in said:
                assert (mark, link["words"] != "works") == ("failed", True), said
            elif outcome == "ok" and "wrong answer" not in said:
                assert mark == "passed", said


def test_a_box_of_folded_nodes_shows_one_nodes_failures():
    analysis = analysed("edge-site-closed")
    graph = topology(analysis)
    folded = [link for link in lay_out(analysis, graph, most_rows=1).links if {"ok", "untested"} <= set(link.states)]
    failing = [link for link in folded if any(graph.edges[pair]["failed"] for pair in link.pairs)]
    assert {link.state for link in failing} == {"untested"}


@pytest.mark.parametrize(
    ("name", "link", "words", "shown"),
    [
        ("zones-partitioned", "n1 → n2", "broken", "✕ timeout"),
        ("large-packets-dropped", "n1 → n3", "broken", "✕ blackhole"),
        ("edge-site-closed", "n3 → n1", "some probes failed", "✕ timeout"),
        ("healthy", "n3 → n1", "works", "✓ ok"),
    ],
)
def test_a_cell_and_its_probes_in_chromium(name, link, words, shown, show):
    page = show(analysed(name), "#map=network")
    page.get_by_role("button", name=f"{link.replace('→', 'to')}: {words},").click()
    expect(page.locator("#inspector p .tag")).to_contain_text(words)
    assert page.locator("#inspector .probe b").first.inner_text().startswith(shown)
    ticked = page.locator("#inspector .probe.ok b").all_inner_texts()
    assert [text for text in ticked if not text.startswith("✓ ok")] == []


@pytest.mark.parametrize(
    ("name", "shown"), [("kubelet-hung", "✕ timeout"), ("target-dead", "? not-sent"), ("gateway-502", "✕ status 502")]
)
def test_a_hung_handshake_an_unsent_probe_and_a_failed_status_in_chromium(name, shown, show):
    page = show(analysed(name), "#map=network")
    texts = page.evaluate("""() => [...document.querySelectorAll("#network [data-select]")].flatMap(({ dataset }) => {
      document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
      const element = document.querySelector(`#network [data-select="${dataset.select}"]`);
      element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
      return [...document.querySelectorAll("#inspector .probe b")].map((mark) => mark.textContent);
    })""")
    assert {text[0] for text in texts if text[2:].startswith(shown[2:])} == {shown[0]}
