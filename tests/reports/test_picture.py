"""The layout of the nodes' network, and the picture of both maps."""

import io
from dataclasses import replace
from itertools import combinations

import matplotlib.image
import matplotlib.style
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from netprobe.analysis import analyse
from netprobe.report.maps import Maps
from netprobe.report.network import lay_out
from netprobe.report.picture import STYLE, compose, draw
from netprobe.routes.topology import topology
from tests.reports.samples import NAMES, analysed, hostile, large, platform


def laid_out(analysis):
    return lay_out(analysis, topology(analysis))


def marks(name):
    layout = laid_out(analysed(name))
    lines = {(link.source.title, link.target.title, link.state) for link in layout.links if link.direct}
    stubs = {(stub.box.title, stub.bus, stub.state) for stub in layout.stubs if stub.direct}
    return lines | stubs | {("below", box.title) for box in layout.splits}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("healthy", set()),
        ("denied-on-purpose", set()),
        ("tunnel-filtered", {("n4", "mesh", "broken")}),
        ("overlay-and-proxy", {("n3", "mesh", "broken"), ("n4", "probes", "broken")}),
        ("pool-loses-api-cluster-ip", {("n3", "API server", "broken"), ("n4", "API server", "broken")}),
        ("zones-partitioned", {("below", "n3")}),
        ("edge-node-stale", {("n4", "API server", "broken")}),
    ],
)
def test_the_broken_link_is_what_stands_out(name, expected):
    assert marks(name) == expected


def test_folding_keeps_the_fault_and_the_untested_apart_from_the_healthy():
    boxes = [box for zone in laid_out(analyse(large(500))).zones for box in zone.boxes]
    sizes = {health: sum(len(box.members) for box in boxes if box.health == health) for health in ("blamed", "ok")}
    assert (len(boxes) <= 12, sum(len(box.members) for box in boxes), sizes) == (True, 500, {"blamed": 20, "ok": 40})


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", [*NAMES[::12], "50 workloads", "large", "long names", "wide letters"])
def test_no_label_overlaps_another_or_leaves_the_picture(name):
    made = {
        "50 workloads": lambda: platform(50, 5, broken=True).snapshot,
        "large": lambda: large(500, 300),
        "long names": lambda: hostile("W" * 253),
        "wide letters": lambda: hostile("网" * 63),
    }
    analysis = analyse(made[name]()) if name in made else analysed(name)
    with matplotlib.style.context(STYLE):
        figure = compose(Maps(analysis)).figure
        renderer = FigureCanvasAgg(figure).get_renderer()
        labels = [
            (text.get_text(), text.get_window_extent(renderer)) for text in figure.axes[0].texts if text.get_text()
        ]
    assert len(labels) > 8
    assert [(one[0], other[0]) for one, other in combinations(labels, 2) if one[1].overlaps(other[1])] == []
    assert [text for text, totals in labels if figure.bbox.count_contains(totals.corners()) < 4] == []


def test_the_picture_does_not_depend_on_the_order_of_the_lists_or_on_the_users_style():
    analysis = analysed("overlay-and-proxy")
    first, snapshot = draw(Maps(analysis)), analysis.snapshot
    lists = {
        name: getattr(snapshot.inventory, name)[::-1] for name in ("nodes", "workloads", "services", "dependencies")
    }
    again = analyse(replace(snapshot, inventory=replace(snapshot.inventory, **lists)))
    with matplotlib.style.context("dark_background"):
        assert draw(Maps(again)) == first
    assert matplotlib.image.imread(io.BytesIO(first["png"])).shape[1] >= 1500
