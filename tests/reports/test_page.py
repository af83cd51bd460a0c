"""report.html, clicked through in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from netprobe.analysis import analyse
from netprobe.report.page import to_page
from netprobe.routes.topology import topology
from tests.reports.samples import MARKUP, analysed, hostile, large

DEMO = "pool-loses-api-cluster-ip"
PRESS_EVERYTHING = """() => {
  const selections = [...document.querySelectorAll("main [data-select]")].map((one) => one.dataset.select);
  return [...new Set(selections)].filter((selection) => {
    document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
    document.querySelector(`[data-select="${selection}"]`).dispatchEvent(new MouseEvent("click", { bubbles: true }));
    return !document.querySelector("#inspector h3")?.textContent;
  });
}"""


def titles(page, selector=".box"):
    return page.locator(f"#map {selector}:visible b").all_inner_texts()


def test_it_opens_on_the_verdict_and_the_findings_even_with_no_script(show):
    page = show(analysed(DEMO), java_script_enabled=False)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Broken")
    expect(page.get_by_text("every node with pool=gpu")).to_be_in_viewport()
    expect(page.locator(".command pre")).to_be_in_viewport()


def test_a_finding_lights_its_path_and_a_line_shows_its_probes(show):
    page = show(analysed(DEMO))
    page.get_by_role("link", name="Show it on the map").click()
    assert titles(page, ".box:not(.dim)") == ["n3", "n4", "API server", "validator"]
    expect(page.locator("#inspector")).to_contain_text("timeout 6/6")
    page.get_by_role("button", name="n4 → API server: broken").locator("circle").click()
    expect(page.locator("#inspector .probe").first).to_have_text(re.compile(r"pod on n4.*10\.96\.0\.1:443✕ timeout"))
    expect(page.locator("#inspector .probe.ok").first).to_be_visible()
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".dim")).to_have_count(0)


def test_the_matrix_shows_who_is_cut_off(show):
    page = show(analysed("tunnel-filtered"))
    broken = page.locator(".cell.broken").evaluate_all("cells => cells.map((cell) => cell.ariaLabel.split(':')[0])")
    assert sorted(broken) == ["n1 to n4", "n2 to n4", "n3 to n4", "n4 to n1", "n4 to n2", "n4 to n3"]
    page.get_by_role("button", name=re.compile(r"n1 to n2: works, 0\.\d\d")).click()
    expect(page.locator("#inspector")).to_contain_text("pod on n1 → agent's pod on n2")


def test_search_and_the_namespace_filter(show):
    page = show(analysed(DEMO))
    page.get_by_label("Namespace", exact=True).select_option("extra")
    assert titles(page, ".services .box") == ["API server", "validator"]
    page.get_by_label("Namespace", exact=True).select_option("")
    page.keyboard.press("/")
    page.keyboard.type("LEDG")
    assert (titles(page, ".box:not(.dim)"), page.locator("#matches").inner_text()) == (["ledger"] * 2, "2 found")
    page.keyboard.type("x")
    expect(page.locator("#matches")).to_have_text("Nothing found")


def test_the_keyboard_reaches_findings_boxes_lines_and_cells(show):
    page, reached = show(analysed("tunnel-filtered")), {}
    for _ in range(100):
        page.keyboard.press("Tab")
        kind = page.evaluate("document.activeElement.classList[0] ?? document.activeElement.localName")
        if kind in ("summary", "box", "link", "cell") and kind not in reached:
            for key in ("ArrowDown", "ArrowLeft") * (kind == "cell"):
                page.keyboard.press(key)
            page.keyboard.press("Enter")
            reached[kind] = page.locator("#inspector h3").inner_text()
            page.keyboard.press("Escape")
        if kind == "cell":
            break
    assert reached == {
        "summary": "overlay-broken",
        "box": "n1",
        "link": "Between n1 and other nodes",
        "cell": "n2 → n1",
    }


def test_states_differ_by_more_than_colour(show):
    page = show(analysed(DEMO))
    look = "key => getComputedStyle(key.querySelector('.line')).strokeDasharray"
    states = ("broken", "denied", "predicted", "untested", "ok")
    assert len({page.locator(f'[data-key="{state}"]').first.evaluate(look) for state in states}) == len(states)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_systems_theme_and_can_be_switched(scheme, show):
    page = show(analysed("healthy"), color_scheme=scheme)

    def is_dark():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    assert is_dark() == (scheme == "dark")
    page.get_by_role("button", name="Light or dark").click()
    assert is_dark() == (scheme == "light")


@pytest.mark.parametrize(
    "name", ["healthy", "zones-partitioned", "worker-denied-by-mesh", "gateway-502", "foreign-nodes", "edge-node-stale"]
)
def test_everything_that_can_be_selected_says_what_it_is(name, show):
    assert show(analysed(name)).evaluate(PRESS_EVERYTHING) == []


def test_a_phone_does_not_scroll_sideways(show):
    page = show(analysed("worker-denied-by-policy"), viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_hostile_text_stays_text(show):
    page = show(analyse(hostile()))
    assert page.evaluate(PRESS_EVERYTHING) == []
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert MARKUP in page.title()
    assert MARKUP in page.locator(".findings").text_content()


def test_five_thousand_nodes_are_folded_and_each_can_be_found(show):
    analysis = analyse(large(5000, 2000, name="ip-10-0-{}.eu-central-1.compute.internal"))
    assert len(to_page(analysis, topology(analysis))) < 5_000_000
    page = show(analysis)
    assert len(titles(page)) <= 12 + 2 * 12
    page.get_by_role("searchbox").fill("ip-10-0-m4321.")
    page.locator("#map .nodes .box:not(.dim)").click()
    expect(page.locator("#inspector")).to_contain_text("node/ip-10-0-m4321.eu-central-1.compute.internal")
