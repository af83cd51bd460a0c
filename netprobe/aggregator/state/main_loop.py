"""The aggregator's main loop: inquire, diagnose, open and close findings, and publish the result."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from netprobe import __version__
from netprobe.aggregator.agents.listener import seconds_to_admit
from netprobe.aggregator.agents.planner import REST, Planner, Scene
from netprobe.aggregator.state.probe_window import Area, Window
from netprobe.aggregator.state.reprobing import SETTLING_SECONDS, Inquiry
from netprobe.aggregator.state.timeline import Incidents
from netprobe.aggregator.state.tracker import RELEARNING_SECONDS, Tracker
from netprobe.aggregator.worker import aside
from netprobe.diagnose import diagnose
from netprobe.graph.readings import tally
from netprobe.kube.client.cache import Mirror
from netprobe.model import refs
from netprobe.model.incident import Incident
from netprobe.model.report import Basis, Cause, Finding, Report
from netprobe.model.snapshot import SNAPSHOT_FORMAT, AgentState, Check, Observation, Role, Snapshot, Watch
from netprobe.model.url_masking import withheld
from netprobe.report.documents import gzipped
from netprobe.report.text import printable

IDLE_SECONDS = 2
RETEST_SECONDS = 4
# The first report waits this long at most for agents that are still dialling in.
WARM_UP_SECONDS = 25
TIMELINE_SECONDS = 30
# After the API server was down, kubelets, kube-proxies and controllers all take a while to catch up.
RECOVERY_SECONDS = 45
# What probes show by themselves, however old the inventory is.
OF_THE_LINKS = {
    Cause.NODE_UNREACHABLE,
    Cause.NETWORK_PARTITION,
    Cause.OVERLAY_BROKEN,
    Cause.FORWARDING_BROKEN,
    Cause.MTU_BLACKHOLE,
    Cause.PACKET_LOSS,
    Cause.SLOW_LINK,
}
AWAITED = (AgentState.STARTING, AgentState.UNSEEN)

log = logging.getLogger(__name__)


class View(NamedTuple):
    snapshot: Snapshot
    report: Report
    made: float
    steady_ids: Mapping[str, str] = MappingProxyType({})
    """What the metrics call each open finding."""


class Watcher:
    def __init__(
        self,
        mirror: Mirror,
        planner: Planner,
        inquiry: Inquiry,
        window: Window,
        incidents: Incidents,
        record: Callable[[Incident], None],
    ) -> None:
        self._mirror, self._planner, self._inquiry, self._window = mirror, planner, inquiry, window
        self._incidents, self._record = incidents, record
        self._tracker = Tracker((), time.monotonic())
        self._first_diagnosis: float | None = None
        self._leads = Area()
        self._suspects: dict[str, list[Check]] = {}
        self._retested = self._outage = -float("inf")
        self.view: View | None = None

    async def run(self, news: asyncio.Event, timeline_loaded: asyncio.Event, namespace: str, node: str) -> None:
        await self._warm_up()
        # Without the stored timeline it would open again what is open already. It still has to watch, if that fails.
        with suppress(TimeoutError):
            await asyncio.wait_for(timeline_loaded.wait(), TIMELINE_SECONDS)
        while True:
            news.clear()
            began = await aside(time.thread_time)
            try:
                await self._step(namespace, node)
            except Exception:
                # A restart would meet the same cluster. The report's age tells of it, and in the end /healthz.
                log.exception("diagnosis failed; this is a bug")
                await asyncio.sleep(IDLE_SECONDS)
            cost = await aside(time.thread_time) - began
            # A step of many seconds would otherwise take the whole core. A lead is worth some hurry.
            await asyncio.sleep(max(0.1, min(IDLE_SECONDS, REST * cost), cost * (0.5 if self._leads.refs else 2)))
            if not self._leads.refs:
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), IDLE_SECONDS)

    async def _warm_up(self) -> None:
        await self._planner.ready.wait()
        began = time.monotonic()
        while time.monotonic() < began + WARM_UP_SECONDS + seconds_to_admit(len(self._planner.scene.agents)):
            agents = self._planner.scene.index.agents.values()
            if any(agent.echo_port for agent in agents) and not any(agent.state in AWAITED for agent in agents):
                return
            await asyncio.sleep(0.2)

    async def _step(self, namespace: str, node: str) -> None:
        began, leads, self._leads = time.monotonic(), self._leads, Area()
        suspects = []
        if began - self._retested > RETEST_SECONDS:
            self._retested, suspects = began, [check for checks in self._suspects.values() for check in checks]
        scene = await self._inquiry.run(leads, dict.fromkeys(suspects))
        snapshot = Snapshot(
            format=SNAPSHOT_FORMAT,
            inventory=scene.index.inventory,
            version=__version__,
            agent_namespace=namespace,
            installed=True,
            targets=scene.targets,
            agents=scene.agents,
            observations=await aside(self._observations),
            changed=tuple(ref for ref, when in self._planner.changed.items() if when > began - SETTLING_SECONDS),
            quiet_nodes=self._planner.leases.quiet(time.monotonic()),
            gaps=scene.gaps,
            seconds=round(time.monotonic() - began, 1),
            watch=Watch(node, self._staleness()),
            chains=scene.chains,
        )
        await self._judge(await aside(withheld, snapshot), scene)

    async def _judge(self, snapshot: Snapshot, scene: Scene) -> None:
        report = await aside(diagnose, snapshot)
        unheard = {one.vantage.ref for one in scene.agents if one.state in (AgentState.SILENT, AgentState.STARTING)}
        left_over = self._inherit()
        changes = self._tracker.update(
            report.findings,
            time.monotonic(),
            believed=self._is_believed,
            watched=lambda finding: unheard.isdisjoint(finding.where),
            troubled=frozenset(pod.workload for pod in snapshot.inventory.pods if pod.trouble),
            all_agents_heard=not any(agent.state in (*AWAITED, AgentState.SILENT) for agent in scene.agents),
        )
        standing, found = self._tracker.open, {finding.id for finding in report.findings}
        changes.closed |= {key: "" for key in left_over if key not in standing}
        self._note_suspects(standing, [lead for lead in changes.leads if lead.basis is Basis.OBSERVED], found)
        if found != standing.keys() and snapshot.watch:
            held = tuple(finding for key, finding in standing.items() if key not in found)
            watch = replace(snapshot.watch, unconfirmed=tuple(sorted(found - standing.keys())), held=held)
            snapshot = replace(snapshot, watch=watch)
            report = await aside(diagnose, snapshot)
        packed = await aside(gzipped, snapshot) if changes.opened else b""
        news = self._incidents.update(standing, changes, packed, self._mirror.now())
        self.view = View(snapshot, report, time.monotonic(), self._tracker.steady_ids)
        for lead in changes.leads:
            log.info("confirming %s", printable(lead.id))
        for incident in news:
            log.info("%s %s", "opened" if incident.closed is None else "closed", printable(incident.finding.id))
            self._record(incident)

    def _inherit(self) -> set[str]:
        """Takes over the incidents that other aggregators left open, and has their places probed afresh.

        One that is stored late, by a predecessor that was cut off, is old news: by then this aggregator has found
        whatever still lasts. The ids of such findings are returned, to be closed.
        """
        now = time.monotonic()
        if self._first_diagnosis is None:
            self._first_diagnosis = now
        if now - self._first_diagnosis > RELEARNING_SECONDS:
            return {finding.id for finding in self._incidents.open_findings} - self._tracker.open.keys()
        for finding in self._tracker.inherit(self._incidents.open_findings, now):
            self._leads.add_finding(finding)
        return set()

    def _note_suspects(self, standing: dict[str, Finding], leads: list[Finding], found: set[str]) -> None:
        """A lead has everything around it probed afresh. An open finding has only its failing paths retested."""
        failing = self._window.failing() if standing or leads else []

        def behind(finding: Finding) -> list[Check]:
            area = Area()
            area.add_finding(finding)
            return [check for check in failing if area.holds(check)] if finding.basis is Basis.OBSERVED else []

        for lead in leads:
            self._leads.add_finding(lead)
            for check in behind(lead):
                self._leads.add_path(check)
        self._suspects = {
            key: behind(finding) if key in found else self._suspects.get(key, []) for key, finding in standing.items()
        }

    def _observations(self) -> tuple[Observation, ...]:
        """If no one reaches the API server, the aggregator included, that says nothing about any node."""
        everything = self._window.observations()
        of_api = (
            one for one in everything if one.check.service == refs.API_SERVICE and one.check.role is Role.ENDPOINT
        )
        if not self._mirror.outage or any(tally(one).passes for one in of_api):
            return tuple(everything)
        self._outage = time.monotonic()
        return tuple(one for one in everything if one.check.service != refs.API_SERVICE)

    def _staleness(self) -> str:
        if not self._mirror.behind:
            return ""
        why = self._mirror.outage or "its watches are reconnecting"
        return f"the aggregator's list of the cluster may be out of date, so only nodes and links are judged: {why}"

    def _is_believed(self, finding: Finding) -> bool:
        if finding.basis is Basis.OBSERVED and finding.cause in OF_THE_LINKS:
            return True
        if time.monotonic() - self._outage < RECOVERY_SECONDS:
            return False
        # A broken way to the API server may be the very reason why the inventory is old.
        of_api = finding.cause is Cause.SERVICE_PROXY_BROKEN and refs.API_SERVICE in (*finding.where, *finding.explains)
        return not self._mirror.behind or of_api or finding.cause is Cause.APISERVER_UNREACHABLE
