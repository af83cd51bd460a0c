"""The one-shot survey: list, start agents, probe, follow up, look again, clean up."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from netprobe import __version__
from netprobe.agent.runner import run_batch
from netprobe.errors import NetprobeError
from netprobe.gate import probing
from netprobe.kube.agents.fleet import KUBELET_UNREACHED, Fleet
from netprobe.kube.agents.images import image_for
from netprobe.kube.agents.installed import Installed, find_installed
from netprobe.kube.agents.temporary import Temporary
from netprobe.kube.client.api import Api
from netprobe.kube.inventory.webhooks import call_from_api_server
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Untested
from netprobe.model.messages import Order
from netprobe.model.note import Note, NotedError, NoteKind, error_note
from netprobe.model.snapshot import (
    SNAPSHOT_FORMAT,
    AgentState,
    ApiCall,
    Capture,
    Check,
    Network,
    Snapshot,
    Vantage,
)
from netprobe.model.sockets import NodeSockets
from netprobe.model.target import chains_of
from netprobe.model.url import parse_url
from netprobe.plan.backend_pods import backend_pod_checks
from netprobe.plan.host_ports import host_port_checks
from netprobe.plan.mesh import mesh_checks
from netprobe.plan.nodes import choose_nodes
from netprobe.plan.retrace import retrace
from netprobe.plan.suspect_nodes import suspect_nodes
from netprobe.plan.sweep import from_clients_nodes, sweep
from netprobe.plan.targets import TARGET_TIMEOUT
from netprobe.routes.probe_route import has_failures
from netprobe.routes.socket_calls import failing_pods, with_sockets
from netprobe.survey.base import BaseSurvey
from netprobe.survey.installed_targets import read_installed_targets
from netprobe.survey.latest import NO_HOPS, read_hops
from netprobe.survey.one_namespace import survey_without_agents
from netprobe.survey.options import Options
from netprobe.survey.placement import new_run, nodes_matching
from netprobe.survey.proven_faults import cut_off_services, unreachable_nodes
from netprobe.survey.recheck import changed_between, judged_otherwise, quiet_between, rules_differ
from netprobe.survey.request_counts import RequestWatch
from netprobe.survey.rounds import MAX_ROUNDS, Rounds
from netprobe.survey.silent_nodes import LEASE_WATCH_SECONDS, has_stale_lease, silent_nodes, unreached_kubelets
from netprobe.survey.watching import doubts_about_clients, pods_that_answered_503

# The rest of the time is kept for probing, however slow the image is to pull.
SHARE_FOR_STARTING = 0.7
# And the rest of this for looking again, however long the counters would be worth watching.
SHARE_BEFORE_ENDING = 0.85


class Survey(BaseSurvey):
    """Whatever ends it, `snapshot` returns all that was learned until then."""

    def __init__(
        self, api: Api, options: Options, progress: Callable[[str], None], warn: Callable[[str], None] = lambda _: None
    ) -> None:
        super().__init__(api, options, progress, warn)
        self._rounds = Rounds(api, options, progress)
        self._fleet: Fleet | None = None
        self._temporary: Temporary | None = None
        self._installed: Installed | None = None
        self._quiet: dict[str, float] = {}
        self._hops = NO_HOPS
        self._api_calls: list[ApiCall] = []
        self._captures: list[Capture] = []
        self._alive: tuple[str, ...] = ()
        self._sockets: dict[str, NodeSockets | None] = {}
        self._requests: RequestWatch | None = None

    async def run(self, interrupted: asyncio.Event) -> None:
        """Raises only if nothing at all was learned."""
        work, stop = asyncio.create_task(self._work()), asyncio.create_task(interrupted.wait())
        try:
            await asyncio.wait([work, stop], timeout=self.options.timeout, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                work.result()
            elif interrupted.is_set():
                self._cut_short = Note(NoteKind.INTERRUPTED)
            else:
                self._cut_short = Note(NoteKind.OUT_OF_TIME, value=f"{self.options.timeout:g}")
        except NetprobeError as error:
            if not self.inventory.taken or (error.fix and not self._fleet):
                raise
            self._cut_short = error_note(error)
        finally:
            work.cancel()
            stop.cancel()
            await asyncio.gather(work, stop, return_exceptions=True)
            await self._clean_up()
        if not self.inventory.taken and not interrupted.is_set():
            why = Note(NoteKind.API_SLOW, text=self._api.server, value=f"{self.options.timeout:g}")
            raise NotedError(why, "Check the connection with kubectl get nodes, or raise --timeout")

    def snapshot(self) -> Snapshot:
        observations = self._rounds.reliable_observations(self._fleet.lost if self._fleet else set())
        snapshot = Snapshot(
            format=SNAPSHOT_FORMAT,
            inventory=self.inventory,
            version=__version__,
            read_only=self.options.read_only,
            agent_namespace=self.options.agent_namespace,
            installed=self._installed is not None,
            targets=self.options.targets,
            agents=(*(self._fleet.agents if self._fleet else ()), *self._hops.agents),
            observations=(*observations, *self._hops.observations),
            changed=self._unverified() if self._changed is None else self._changed,
            quiet_nodes=self._quiet,
            gaps=(*self._gaps, *self._hops.gaps, *(self._requests.gaps if self._requests else ())),
            cut_short=self._cut_short,
            seconds=round(time.monotonic() - self._began, 1),
            chains=self._hops.chains,
            api_calls=tuple(self._api_calls),
            captures=tuple(self._captures),
            gate=self.options.gate,
            alive=self._alive,
            namespaces=self.options.namespaces,
            with_credentials=tuple(target.url for target in self.options.described if target.has_credentials),
            client_probes=tuple(self.client_probes),
            attached=self._attached,
            counted_requests=self._requests.failing if self._requests else (),
        )
        return with_sockets(snapshot, self._sockets)

    def _unverified(self) -> tuple[str, ...]:
        """List the failing pods and Services, if the survey ended before it could look at them again."""
        failed = [observation.check for observation in self._rounds.observations.values() if has_failures(observation)]
        return tuple(sorted({check.pod or check.service for check in failed} - {"", refs.API_SERVICE}))

    async def _work(self) -> None:
        self._progress("listing the cluster")
        await self._check_access()
        self.inventory = await self._read()
        if self.inventory.confined_to:
            await survey_without_agents(self)
            return
        listed = time.monotonic()
        fleet, _ = await asyncio.gather(self._start_agents(), self.read_logs())
        if fleet:
            self._requests = RequestWatch(fleet, Index(self.inventory, fleet.agents))
            await asyncio.gather(
                self._requests.glance(),
                self._rounds.run(fleet, self.inventory, self._sweep),
                self._ask_api_server_and_edge_hosts(),
                self._try_from_here(),
            )
            unreached = unreached_kubelets(self._rounds.observations.values())
            if await fleet.wait_for_execs(self._rounds.index.nodes.keys() - unreached):
                await self._rounds.run(fleet, self.inventory, self._sweep, MAX_ROUNDS - 1)
            self.reader.pass_over({agent.vantage.node for agent in fleet.agents if agent.state in KUBELET_UNREACHED})
            await self._discount_own_requests()
            await self._watch_clients(fleet, self._requests)
            await self._retrace(fleet)
            if self.options.attach:
                await self.attach_to_clients()
        if watching := self._needs_to_watch_leases(listed + LEASE_WATCH_SECONDS):
            self._progress("waiting to see whether silent nodes renew their Lease")
            await asyncio.sleep(listed + LEASE_WATCH_SECONDS - time.monotonic())
            if fleet:
                # A node that was only slow can still be probed.
                await self._rounds.run(fleet, self.inventory, self._sweep, MAX_ROUNDS - 1)
        if watching or (fleet and self._has_failures(fleet)):
            await self._look_again(time.monotonic() - listed)
        if fleet:
            await self._rounds.retest_paths_that_came_back(fleet, self._sweep)
        if fleet and self.options.capture:
            from netprobe.survey.captures import capture

            self._progress("capturing the packets of failing probes")
            self._captures, gaps = await capture(self._api, fleet, self.snapshot(), self.options.image)
            self._gaps += gaps

    async def _discount_own_requests(self) -> None:
        """Many access logs have no user agent, by which the 503s that netprobe has just been given could be told."""
        if pods := pods_that_answered_503(self._rounds.index, self._rounds.observations.values()):
            await self.read_logs(pods)
            self.reader.mark_own_requests(pods)
            await self.read_logs(set())

    async def _watch_clients(self, fleet: Fleet, requests: RequestWatch) -> None:
        """Read the pods' sockets and the controllers' counters, and go on, with the logs, while a call is in doubt."""
        cut_off: set[tuple[Vantage, str]] | None = None
        while True:
            await requests.update()
            readings = await fleet.read_sockets() if self.options.sockets else {}
            hosts = (source.node for source in self._rounds.index.sources if source.network is Network.HOST)
            self._sockets = {node: readings.get(node) for node in hosts} if self.options.sockets else {}
            snapshot = self.snapshot()
            self.reader.suspects = failing_pods(snapshot)
            doubts = doubts_about_clients(snapshot, cut_off or ())
            if cut_off is None and not self.has_watched_enough(doubts):
                cut_off = cut_off_services(snapshot)
                doubts = doubts_about_clients(snapshot, cut_off)
            has_time = time.monotonic() - self._began < self.options.timeout * SHARE_BEFORE_ENDING
            if self.has_watched_enough(doubts) and not (requests.is_in_doubt and has_time):
                return
            await self.watch_logs(doubts)

    async def _retrace(self, fleet: Fleet) -> None:
        if (self.inventory.logged_failures or self.reader.suspects) and (orders := retrace(self.snapshot())):
            self._progress("repeating the calls that clients fail at")
            await self._rounds.send_once(fleet, orders)

    async def _ask_api_server_and_edge_hosts(self) -> None:
        """The API server and the edge hosts have views that no agent of the survey's shares."""
        options = self.options
        (self._api_calls, gaps), self._hops = await asyncio.gather(
            call_from_api_server(self._api, Index(self.inventory)),
            read_hops(self._api, options.agent_namespace, chains_of(options.described), bool(self._installed)),
        )
        self._gaps += gaps

    async def _try_from_here(self) -> None:
        urls = probing.urls_to_try_here(self.options.gate)
        results = await run_batch([Order(parse_url(url, TARGET_TIMEOUT)) for url in urls])
        self._alive = tuple(url for url, (result,) in zip(urls, results, strict=True) if result.connected)

    def _needs_to_watch_leases(self, until: float) -> bool:
        if has_stale_lease(self.inventory):
            return True
        silent = silent_nodes(self.inventory, self._fleet.agents if self._fleet else (), bool(self._installed))
        # A Lease tells a slow kubelet from one that is gone. It adds nothing about a host that no other can reach.
        return bool(silent) and (time.monotonic() >= until or not silent <= unreachable_nodes(self.snapshot()))

    def _has_failures(self, fleet: Fleet) -> bool:
        return (
            any(pod.trouble for pod in self.inventory.pods)
            or any(agent.state is not AgentState.ANSWERED for agent in fleet.agents)
            or any(observation.again or has_failures(observation) for observation in self._rounds.observations.values())
            or any(call.failures for call in self._api_calls)
            or any(logged.is_ongoing for logged in self.inventory.logged_failures)
            or any(map(has_failures, self.client_probes))
            or bool(self.reader.suspects)
            or bool(self._requests and self._requests.failing)
        )

    def _sweep(self, index: Index) -> dict[Check, Order]:
        gate = self.options.gate
        planned = sweep(index, self.options.targets, gate.origins) | from_clients_nodes(index) | mesh_checks(index)
        return probing.with_expected(index, gate, planned | host_port_checks(index) | backend_pod_checks(index))

    async def _start_agents(self) -> Fleet | None:
        options = self.options
        if options.read_only:
            return None
        self._installed = None if options.temporary else await find_installed(self._api, options.agent_namespace)
        selected = await self._selected_nodes()
        needed = [*probing.nodes_needed(self.inventory, options.gate), *suspect_nodes(self.inventory)]
        nodes, self._gaps = choose_nodes(self.inventory, options.max_nodes, selected, not self._installed, needed)
        if not nodes:
            return None
        if self._installed:
            await self._add_installed_targets(self._installed)
        if not options.image:
            # Installed agents need none, but a capture or an attachment may.
            sample = nodes[:1] if self._installed else nodes
            self.options = replace(self.options, image=await image_for(self._api, [node.name for node in sample]))
        agents = self._installed or Temporary(self._api, new_run(self.options, nodes))
        self._temporary = agents if isinstance(agents, Temporary) else None
        self._fleet = Fleet(self._api, agents, nodes, sockets=options.sockets)
        await self._start(self._fleet)
        return self._fleet

    async def _start(self, fleet: Fleet) -> None:
        starting = asyncio.create_task(fleet.start(self.options.timeout * SHARE_FOR_STARTING, self._progress))
        held_up = asyncio.create_task(fleet.awaits_only_silent_nodes.wait())
        try:
            await asyncio.wait([starting, held_up], return_when=asyncio.FIRST_COMPLETED)
            if not starting.done():
                await self._rounds.sweep_early(fleet, self.inventory, self._sweep, starting)
            await starting
        finally:
            starting.cancel()
            held_up.cancel()
            await asyncio.gather(starting, held_up, return_exceptions=True)

    async def _add_installed_targets(self, installed: Installed) -> None:
        options, found = self.options, await read_installed_targets(installed)
        origins = {url: nodes for url, nodes in found.origins.items() if url not in options.targets}
        gate = replace(options.gate, origins=origins | options.gate.origins)
        self.options = replace(options, targets=tuple(dict.fromkeys((*options.targets, *found.urls))), gate=gate)
        self._gaps += found.gaps

    async def _selected_nodes(self) -> set[str] | None:
        selector = self.options.node_selector
        return await nodes_matching(self._api, selector) if selector and self.inventory.nodes else None

    async def _look_again(self, watched: float) -> None:
        first, namespace, fleet = self.inventory, self.options.agent_namespace, self._fleet
        if not (after := await self.list_again()):
            return
        if watched >= LEASE_WATCH_SECONDS:
            self._quiet = dict.fromkeys(quiet_between(first, after), round(watched))
        if (
            fleet
            and rules_differ(first, after)
            and self._rounds.forget(judged_otherwise(first, after, namespace, fleet.agents))
        ):
            # Setting those probes aside instead would hide any fault on their paths.
            self._progress("probing again, as a policy has changed")
            changed = changed_between(replace(first, rules=after.rules, namespaces=after.namespaces), after, namespace)
            self.inventory = after
            await self._rounds.run(fleet, after, self._sweep)
            if last := await self.list_again():
                self.inventory = last
                self._changed = tuple(sorted({*changed, *changed_between(after, last, namespace)}))
        else:
            self.note_changes(after)

    async def _clean_up(self) -> None:
        if self._fleet:
            await self._fleet.close()
        if self._temporary:
            self._progress("removing the agents")
            if not await self._temporary.remove():
                run = self._temporary.run
                why = Note(NoteKind.NOT_REMOVED, value=str(run.lifetime))
                self._gaps.append(Untested(refs.namespaced("job", run.namespace, run.name), why))
