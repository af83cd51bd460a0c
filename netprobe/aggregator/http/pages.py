"""Renders the aggregator's reports and pages on demand, one at a time."""

import asyncio
from collections.abc import Callable

from netprobe.aggregator.state.main_loop import View
from netprobe.aggregator.worker import in_worker
from netprobe.analysis import analyse
from netprobe.model.analysis import Analysis
from netprobe.model.incident import Timeline
from netprobe.report.documents import read_snapshot, to_json
from netprobe.report.page import to_page
from netprobe.routes.topology import topology


class Pages:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._made: dict[str, tuple[object, bytes]] = {}

    async def report(self, view: View) -> bytes:
        return await self._cached("report", view.made, lambda: to_json(analyse(view.snapshot).report))

    async def live(self, view: View, timeline: Timeline) -> bytes:
        return await self._cached("live", view.made, lambda: _page(analyse(view.snapshot), timeline))

    async def of_incident(self, snapshot: bytes) -> bytes:
        return await self._cached("incident", snapshot, lambda: _page(analyse(read_snapshot(snapshot, "the snapshot"))))

    async def _cached(self, name: str, version: object, make: Callable[[], bytes]) -> bytes:
        """Render each version once, however many people are watching an incident."""
        async with self._lock:
            if name not in self._made or self._made[name][0] != version:
                self._made[name] = (version, await in_worker(make))
            return self._made[name][1]


def _page(analysis: Analysis, timeline: Timeline | None = None) -> bytes:
    return to_page(analysis, topology(analysis), timeline)
