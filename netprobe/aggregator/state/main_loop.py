"""The aggregator's main loop: re-probe, diagnose, open and close findings, and publish the result."""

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
from netprobe.aggregator.state.client_failures import ClientFailures
from netprobe.aggregator.state.judging import Judged, judge, unconfirmed_expectations, undecided_expectations
from netprobe.aggregator.state.probe_window import ProbeWindow, ends_of
from netprobe.aggregator.state.reachability import Reachability, ReachabilityKeeper
from netprobe.aggregator.state.reprobing import SETTLING_SECONDS, Reprober
from netprobe.aggregator.state.timeline import Incidents
from netprobe.aggregator.state.tracker import RELEARNING_SECONDS, Tracker
from netprobe.aggregator.worker import in_worker
from netprobe.diagnose.registry import DEFINITIONS
from netprobe.kube.client.cache import Cache
from netprobe.model import refs
from netprobe.model.incident import Incident
from netprobe.model.note import Note, NoteKind
from netprobe.model.report import Basis, Cause, Finding, Report
from netprobe.model.snapshot import SNAPSHOT_FORMAT, AgentState, Check, Observation, Role, Snapshot, Watch
from netprobe.model.url_masking import withheld
from netprobe.report.documents import gzipped
from netprobe.report.text import printable
from netprobe.routes.probe_route import tally
from netprobe.routes.socket_calls import failing_pods, with_sockets

IDLE_SECONDS = 2
RETEST_SECONDS = 4
# The first report waits this long at most for agents that are still dialling in.
WARM_UP_SECONDS = 25
TIMELINE_SECONDS = 30
# After the API server was down, kubelets, kube-proxies and controllers all take a while to catch up.
RECOVERY_SECONDS = 45
AWAITED = (AgentState.STARTING, AgentState.UNSEEN)

log = logging.getLogger(__name__)


class View(NamedTuple):
    """The latest diagnosis, as the HTTP handlers serve it."""

    snapshot: Snapshot
    report: Report
    made: float
    steady_ids: Mapping[str, str] = MappingProxyType({})
    """What the metrics call each open finding."""
    reachability: Reachability = Reachability()


class MainLoop:
    def __init__(
        self,
        cache: Cache,
        planner: Planner,
        reprober: Reprober,
        window: ProbeWindow,
        incidents: Incidents,
        record: Callable[[Incident], None],
    ) -> None:
        self._cache, self._planner, self._reprober, self._window = cache, planner, reprober, window
        self._incidents, self._record = incidents, record
        self._tracker = Tracker((), time.monotonic())
        self._client_failures = ClientFailures()
        self._reachability = ReachabilityKeeper()
        self._first_diagnosis: float | None = None
        self._to_confirm: set[str] = set()
        """The references of the places to probe afresh."""
        self._suspects: dict[str, list[Check]] = {}
        self._retested = self._outage = -float("inf")
        self.view: View | None = None

    async def run(self, news: asyncio.Event, timeline_loaded: asyncio.Event, namespace: str, node: str) -> None:
        await self._warm_up()
        # Wait for the stored timeline, or open incidents would be opened again. If it can't be read, go on anyway.
        with suppress(TimeoutError):
            await asyncio.wait_for(timeline_loaded.wait(), TIMELINE_SECONDS)
        while True:
            news.clear()
            began = await in_worker(time.thread_time)
            try:
                await self._step(namespace, node)
            except Exception:
                # A restart would hit the same bug. The report's age shows the failure, and in the end so does /healthz.
                log.exception("diagnosis failed; this is a bug")
                await asyncio.sleep(IDLE_SECONDS)
            cost = await in_worker(time.thread_time) - began
            # Rest, or slow steps would take the whole core. Rest less while a new finding awaits confirmation.
            await asyncio.sleep(max(0.1, min(IDLE_SECONDS, REST * cost), cost * (0.5 if self._to_confirm else 2)))
            if not self._to_confirm:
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
        began, to_confirm, self._to_confirm = time.monotonic(), self._to_confirm, set()
        suspects = []
        if began - self._retested > RETEST_SECONDS:
            self._retested, suspects = began, [check for checks in self._suspects.values() for check in checks]
        scene = await self._reprober.run(to_confirm, dict.fromkeys(suspects))
        snapshot = Snapshot(
            format=SNAPSHOT_FORMAT,
            inventory=scene.index.inventory,
            version=__version__,
            agent_namespace=namespace,
            installed=True,
            targets=scene.targets,
            agents=scene.agents,
            observations=await in_worker(self._observations),
            changed=tuple(ref for ref, when in self._planner.changed.items() if when > began - SETTLING_SECONDS),
            quiet_nodes=self._planner.leases.quiet(time.monotonic()),
            gaps=scene.gaps,
            seconds=round(time.monotonic() - began, 1),
            watch=Watch(node, self._staleness()),
            chains=scene.chains,
            gate=scene.gate,
        )
        readings = self._reprober.sockets()
        read_at = {node: self._cache.now() - reading.age for node, reading in readings.items() if reading}
        snapshot = await in_worker(with_sockets, snapshot, readings)
        self._planner.read_logs_of(failing_pods(snapshot))
        await self._judge(await in_worker(withheld, snapshot), scene, read_at)

    async def _judge(self, snapshot: Snapshot, scene: Scene, read_at: Mapping[str, float]) -> None:
        diagnosis, report = await in_worker(self._diagnose, snapshot, read_at)
        undecided = undecided_expectations(report)
        unheard_states = (AgentState.SILENT, AgentState.STARTING)
        unheard = {agent.vantage.ref for agent in scene.agents if agent.state in unheard_states}
        left_over = self._inherit()
        changes = self._tracker.update(
            report.findings,
            time.monotonic(),
            believed=self._is_credible,
            watched=lambda finding: unheard.isdisjoint(finding.where) and finding.id not in undecided,
            troubled=frozenset(pod.workload for pod in snapshot.inventory.pods if pod.trouble),
            all_agents_heard=not any(agent.state in (*AWAITED, AgentState.SILENT) for agent in scene.agents),
        )
        open_findings, found = self._tracker.open, {finding.id for finding in report.findings}
        changes.closed |= {key: "" for key in left_over if key not in open_findings}
        observed = [finding for finding in changes.unconfirmed if finding.basis is Basis.OBSERVED]
        self._note_suspects(open_findings, observed, found)
        if found != open_findings.keys() and snapshot.watch:
            held = tuple(finding for key, finding in open_findings.items() if key not in found)
            unconfirmed = (found - open_findings.keys()) | unconfirmed_expectations(report, open_findings)
            snapshot = replace(
                snapshot, watch=replace(snapshot.watch, unconfirmed=tuple(sorted(unconfirmed)), held=held)
            )
            # A large cluster's diagnosis is too large to hold two of.
            del diagnosis
            diagnosis, report = await in_worker(judge, snapshot)
        reachability = await in_worker(self._reachability.update, diagnosis, report)
        packed = await in_worker(gzipped, snapshot) if changes.opened else b""
        news = self._incidents.update(open_findings, changes, packed, self._cache.now())
        self.view = View(snapshot, report, time.monotonic(), self._tracker.steady_ids, reachability)
        for finding in changes.unconfirmed:
            log.info("confirming %s", printable(finding.id))
        for incident in news:
            log.info("%s %s", "opened" if incident.closed is None else "closed", printable(incident.finding.id))
            self._record(incident)

    def _diagnose(self, snapshot: Snapshot, read_at: Mapping[str, float]) -> Judged:
        judged = judge(snapshot)
        self._client_failures.update(judged.diagnosis, read_at, self._cache.now())
        return judged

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
            self._to_confirm.update(finding.where, finding.explains)
        return set()

    def _note_suspects(self, open_findings: dict[str, Finding], unconfirmed: list[Finding], found: set[str]) -> None:
        """Choose what to re-probe: all around an unconfirmed finding, but only the failing paths of an open one."""
        failing = self._window.failing() if open_findings or unconfirmed else []

        def failing_paths(finding: Finding) -> list[Check]:
            area = {*finding.where, *finding.explains}
            return [check for check in failing if area & ends_of(check)] if finding.basis is Basis.OBSERVED else []

        for finding in unconfirmed:
            self._to_confirm.update(finding.where, finding.explains)
            for check in failing_paths(finding):
                self._to_confirm |= ends_of(check)
        self._suspects = {
            key: failing_paths(finding) if key in found else self._suspects.get(key, [])
            for key, finding in open_findings.items()
        }

    def _observations(self) -> tuple[Observation, ...]:
        """Return the window's results, less the API server's if no one reaches it: that is no node's fault."""
        everything = self._window.observations()
        of_api = (seen for seen in everything if seen.check.service == refs.API_SERVICE)
        if not self._cache.outage or any(seen.check.role is Role.ENDPOINT and tally(seen).passes for seen in of_api):
            return tuple(everything)
        self._outage = time.monotonic()
        return tuple(seen for seen in everything if seen.check.service != refs.API_SERVICE)

    def _staleness(self) -> Note | None:
        if not self._cache.behind:
            return None
        why = self._cache.outage or "its watches are reconnecting"
        return Note(NoteKind.AGGREGATOR_BEHIND, text=why)

    def _is_credible(self, finding: Finding) -> bool:
        if finding.id in self._client_failures.unconfirmed:
            return False
        if finding.basis is Basis.OBSERVED and DEFINITIONS[finding.cause].needs_no_inventory:
            return True
        if time.monotonic() - self._outage < RECOVERY_SECONDS:
            return False
        # A broken way to the API server may be the very reason why the inventory is old.
        of_api = finding.cause is Cause.SERVICE_PROXY_BROKEN and refs.API_SERVICE in (*finding.where, *finding.explains)
        return not self._cache.behind or of_api or finding.cause is Cause.APISERVER_UNREACHABLE
