"""What the aggregator shows of its view. Each is made when it is first asked for, and one at a time."""

import asyncio
from collections.abc import Callable

from netprobe.aggregator.state.main_loop import View
from netprobe.aggregator.worker import aside
from netprobe.gate import analyse
from netprobe.graph.topology import topology
from netprobe.model.analysis import Analysis
from netprobe.model.incident import Timeline
from netprobe.report.documents import read_snapshot, to_json
from netprobe.report.page import to_page


class Pages:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._made: dict[str, tuple[object, bytes]] = {}

    async def report(self, view: View) -> bytes:
        return await self._kept("report", view.made, lambda: to_json(analyse(view.snapshot).report))

    async def live(self, view: View, timeline: Timeline) -> bytes:
        return await self._kept("live", view.made, lambda: _page(analyse(view.snapshot), timeline))

    async def of_incident(self, snapshot: bytes) -> bytes:
        return await self._kept("incident", snapshot, lambda: _page(analyse(read_snapshot(snapshot, "the snapshot"))))

    async def _kept(self, name: str, version: object, make: Callable[[], bytes]) -> bytes:
        """However many people watch an incident, the aggregator does the work once."""
        async with self._turn:
            if name not in self._made or self._made[name][0] != version:
                self._made[name] = (version, await aside(make))
            return self._made[name][1]


def _page(analysis: Analysis, timeline: Timeline | None = None) -> bytes:
    return to_page(analysis, topology(analysis), timeline)
