"""What keeps a busy aggregator answering: the thread for HTTP, the pace of the collector, and JSON in pieces."""

import asyncio
import gc
import gzip
import socket
import threading
import time
import weakref
from contextlib import asynccontextmanager
from http.client import HTTPConnection
from itertools import chain, repeat
from pathlib import Path

import pytest

from netprobe.aggregator import gc_pacing
from netprobe.aggregator.http.handlers import STUCK_SECONDS, Handlers
from netprobe.aggregator.http.metrics import Metrics
from netprobe.aggregator.http.server_thread import HttpThread
from netprobe.aggregator.state.main_loop import View
from netprobe.aggregator.state.timeline import Incidents
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Snapshot
from netprobe.report.documents import gzipped, in_pieces, load_snapshot, to_json
from tests.diagnosis.simulation import agents_of, cluster, survey

EXAMPLE = Path(__file__).parents[2] / "reports/example"


@asynccontextmanager
async def serving(figures=None, view=None):
    """Gives a function that blocks its thread until it has the status."""

    def status(path):
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        try:
            connection.request("GET", path)
            return connection.getresponse().status
        finally:
            connection.close()

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    async with HttpThread().running() as front:
        site = Handlers(lambda: view, lambda: True, figures, Incidents(), None)
        await front.listen(site.application(None), "127.0.0.1", port, None)
        yield status
    with pytest.raises(ConnectionRefusedError):
        status("/healthz")


async def test_health_is_answered_while_the_main_loop_is_busy_and_fails_once_it_is_stuck(monkeypatch):
    async with serving() as status:
        assert [status("/healthz"), status("/readyz")] == [200, 200]
        monkeypatch.setattr("netprobe.aggregator.http.server_thread.BLOCKED_SECONDS", 0)
        assert status("/healthz") == 500
        monkeypatch.undo()
        await asyncio.sleep(0)
        monkeypatch.setattr("netprobe.aggregator.http.server_thread.BLOCKED_SECONDS", 0.2)
        await asyncio.sleep(0.3)
        assert status("/healthz") == 200


@pytest.mark.parametrize(("nodes", "expected"), [(4, 500), (150, 200)])
async def test_a_larger_cluster_may_take_longer_over_a_diagnosis(nodes, expected):
    inventory = cluster(nodes, 1)
    snapshot = Snapshot(SNAPSHOT_FORMAT, inventory, agents=tuple(agents_of(inventory)))
    async with serving(view=View(snapshot, None, time.monotonic() - STUCK_SECONDS - 1)) as status:
        assert status("/healthz") == expected


async def test_other_routes_read_the_aggregator_from_its_own_thread():
    threads = []

    def figures():
        threads.append(threading.current_thread())
        return Metrics(None, True, {}, {}, {})

    async with serving(figures) as status:
        paths = "/metrics", "/report.json", "/nothing"
        assert [await asyncio.to_thread(status, path) for path in paths] == [200, 503, 404]
    assert threads == [threading.current_thread()]


class Cycle:
    def __init__(self):
        self.own = self


@pytest.mark.parametrize(
    ("millions", "is_freed"),
    [
        pytest.param([1, 1], True, id="small"),
        pytest.param([3, 20, 21, 20, 22], False, id="large and steady"),
        pytest.param([3, 20, 22, 25], True, id="large and growing"),
    ],
)
async def test_old_garbage_is_looked_for_only_if_that_is_cheap_or_the_heap_has_grown(monkeypatch, millions, is_freed):
    ended, before, cycle = asyncio.Event(), gc.get_threshold(), Cycle()
    sizes = chain((one * 1_000_000 for one in millions), repeat(0))
    monkeypatch.setattr(gc_pacing, "YOUNG_SECONDS", 0)
    monkeypatch.setattr(gc_pacing, "SAMPLES_PER_PERIOD", 1)

    def next_size():
        if size := next(sizes):
            return size
        ended.set()
        raise asyncio.CancelledError

    monkeypatch.setattr("sys.getallocatedblocks", next_size)
    gc.collect()
    old, young = weakref.ref(cycle), weakref.ref(Cycle())
    del cycle
    await asyncio.wait([asyncio.create_task(gc_pacing.collect_garbage())])
    assert (ended.is_set(), young(), old() is None, gc.get_threshold()) == (True, None, is_freed, before)


@pytest.mark.parametrize("make", [lambda: load_snapshot(EXAMPLE), lambda: survey(cluster(30, 40), lambda check: False)])
def test_a_snapshot_in_pieces_is_the_same_text(make, monkeypatch):
    monkeypatch.setattr("netprobe.report.documents.ITEMS_IN_A_PIECE", 7)
    whole = to_json(snapshot := make(), indent=-1)
    assert b"".join(in_pieces(snapshot)) == gzip.decompress(gzipped(snapshot)) == whole
    assert max(map(len, in_pieces(snapshot))) < len(whole) / 5
