"""The one-shot survey: list, start agents, probe, follow up, look again, clean up."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from netprobe import __version__
from netprobe.agent.runner import run_batch
from netprobe.errors import BadUsage, NetprobeError
from netprobe.gate import probing
from netprobe.kube.agents import manifests
from netprobe.kube.agents.fleet import KUBELET_UNREACHED, Fleet
from netprobe.kube.agents.images import DEFAULT_IMAGE, image_for
from netprobe.kube.agents.installed import Installed, find_installed
from netprobe.kube.agents.temporary import Temporary
from netprobe.kube.client.api import Api, Refusal
from netprobe.kube.inventory.access import confinement
from netprobe.kube.inventory.reader import InventoryReader
from netprobe.kube.inventory.webhooks import call_from_api_server
from netprobe.model import refs
from netprobe.model.gate import Gate
from netprobe.model.index import Index
from netprobe.model.inventory import Inventory, Node, Untested
from netprobe.model.messages import Order, Request
from netprobe.model.note import Note, NotedError, NoteKind, error_note
from netprobe.model.snapshot import (
    SNAPSHOT_FORMAT,
    AgentState,
    ApiCall,
    Capture,
    Check,
    Network,
    Observation,
    Role,
    Snapshot,
    Vantage,
)
from netprobe.model.sockets import NodeSockets
from netprobe.model.target import Target, chains_of
from netprobe.model.url import parse_url
from netprobe.parsing import objects
from netprobe.plan.follow_ups import follow_ups
from netprobe.plan.mesh import mesh_checks
from netprobe.plan.nodes import choose_nodes
from netprobe.plan.sampling import Ring
from netprobe.plan.suspect_nodes import suspect_nodes
from netprobe.plan.sweep import TARGET_TIMEOUT, from_clients_nodes, sweep
from netprobe.policy.agents import AgentJudge
from netprobe.routes.probe_route import has_failures
from netprobe.routes.socket_calls import failing_pods, with_sockets
from netprobe.survey import attach_to_clients
from netprobe.survey.installed_targets import read_installed_targets
from netprobe.survey.latest import NO_HOPS, read_hops
from netprobe.survey.recheck import changed_between, judged_otherwise, quiet_between, rules_differ
from netprobe.survey.watching import doubts_about_clients, doubts_about_logs

MAX_ROUNDS = 5
# The rest of the time is kept for probing, however slow the image is to pull.
SHARE_FOR_STARTING = 0.7
# A kubelet renews its Lease every 10 s, give or take 4%.
LEASE_WATCH_SECONDS = 12
# How long a killed run's objects outlive its timeout.
EXPIRY_MARGIN = 15
CLIENT_POLL_SECONDS = 1.5


@dataclass(frozen=True)
class Options:
    image: str
    """Empty to leave the choice to netprobe."""
    agent_namespace: str = "netprobe"
    namespaces: tuple[str, ...] = ()
    usual_namespace: str = ""
    """The context's. It is surveyed if no namespace is given, and the account may not list the cluster."""
    targets: tuple[str, ...] = ()
    node_selector: str = ""
    max_nodes: int = 100
    timeout: float = 120
    read_only: bool = False
    temporary: bool = False
    """Whether to pass over installed agents."""
    described: tuple[Target, ...] = ()
    """Those of the targets that the configuration says more about."""
    capture: bool = False
    sockets: bool = True
    """Whether the host agents read their pods' sockets."""
    attach: bool = False
    gate: Gate = field(default_factory=Gate)


class Survey:
    """Whatever ends it, `snapshot` returns all that was learned until then."""

    def __init__(
        self, api: Api, options: Options, progress: Callable[[str], None], warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self._api = api
        self._warn = warn
        self._options = options
        self._progress = progress
        named = probing.namespaces_named(options.gate) if options.namespaces else ()
        self._reader = InventoryReader(api, options.namespaces, options.agent_namespace, perhaps=named)
        self._began = time.monotonic()
        self._inventory = Inventory()
        self._index = Index(self._inventory)
        self._policies = AgentJudge(self._index, options.agent_namespace)
        self._fleet: Fleet | None = None
        self._temporary: Temporary | None = None
        self._installed: Installed | None = None
        self._observations: dict[Check, Observation] = {}
        self._gaps: list[Untested] = []
        self._changed: tuple[str, ...] | None = None
        self._quiet: dict[str, float] = {}
        self._cut_short: Note | None = None
        self._hops = NO_HOPS
        self._api_calls: list[ApiCall] = []
        self._captures: list[Capture] = []
        self._alive: tuple[str, ...] = ()
        self._sockets: dict[str, NodeSockets | None] = {}
        self._client_probes: list[Observation] = []
        self._attached = False

    async def run(self, interrupted: asyncio.Event) -> None:
        """Raises only if nothing at all was learned."""
        work, stop = asyncio.create_task(self._work()), asyncio.create_task(interrupted.wait())
        try:
            await asyncio.wait([work, stop], timeout=self._options.timeout, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                work.result()
            elif interrupted.is_set():
                self._cut_short = Note(NoteKind.INTERRUPTED)
            else:
                self._cut_short = Note(NoteKind.OUT_OF_TIME, value=f"{self._options.timeout:g}")
        except NetprobeError as error:
            if not self._inventory.taken or (error.fix and not self._fleet):
                raise
            self._cut_short = error_note(error)
        finally:
            work.cancel()
            stop.cancel()
            await asyncio.gather(work, stop, return_exceptions=True)
            await self._clean_up()
        if not self._inventory.taken and not interrupted.is_set():
            why = Note(NoteKind.API_SLOW, text=self._api.server, value=f"{self._options.timeout:g}")
            raise NotedError(why, "Check the connection with kubectl get nodes, or raise --timeout")

    def snapshot(self) -> Snapshot:
        snapshot = Snapshot(
            format=SNAPSHOT_FORMAT,
            inventory=self._inventory,
            version=__version__,
            read_only=self._options.read_only,
            agent_namespace=self._options.agent_namespace,
            installed=self._installed is not None,
            targets=self._options.targets,
            agents=(*(self._fleet.agents if self._fleet else ()), *self._hops.agents),
            observations=(*self._reliable_observations(), *self._hops.observations),
            changed=self._unverified() if self._changed is None else self._changed,
            quiet_nodes=self._quiet,
            gaps=(*self._gaps, *self._hops.gaps),
            cut_short=self._cut_short,
            seconds=round(time.monotonic() - self._began, 1),
            chains=self._hops.chains,
            api_calls=tuple(self._api_calls),
            captures=tuple(self._captures),
            gate=self._options.gate,
            alive=self._alive,
            namespaces=self._options.namespaces,
            with_credentials=tuple(target.url for target in self._options.described if target.has_credentials),
            client_probes=tuple(self._client_probes),
            attached=self._attached,
        )
        return with_sockets(snapshot, self._sockets)

    def _unverified(self) -> tuple[str, ...]:
        """List the failing pods and Services, if the survey ended before it could look at them again."""
        failed = [observation.check for observation in self._observations.values() if has_failures(observation)]
        return tuple(sorted({check.pod or check.service for check in failed} - {"", refs.API_SERVICE}))

    async def _work(self) -> None:
        self._progress("listing the cluster")
        await self._check_access()
        self._inventory = await self._read()
        if self._inventory.confined_to:
            await self._work_without_agents()
            return
        listed = time.monotonic()
        fleet, _ = await asyncio.gather(self._start_agents(), self._read_logs())
        if fleet:
            await asyncio.gather(
                self._rounds(fleet, MAX_ROUNDS), self._ask_api_server_and_edge_hosts(), self._try_from_here()
            )
            self._reader.pass_over({agent.vantage.node for agent in fleet.agents if agent.state in KUBELET_UNREACHED})
            await self._watch_clients(fleet)
            if self._options.attach:
                await self._attach_to_clients()
        if watching := self._needs_to_watch_leases():
            self._progress("waiting to see whether silent nodes renew their Lease")
            await asyncio.sleep(listed + LEASE_WATCH_SECONDS - time.monotonic())
            if fleet:
                # A node that was only slow can still be probed.
                await self._rounds(fleet, MAX_ROUNDS - 1)
        if watching or (fleet and self._has_failures(fleet)):
            await self._look_again(time.monotonic() - listed)
        if fleet and self._options.capture:
            from netprobe.survey.captures import capture

            self._progress("capturing the packets of failing probes")
            self._captures, gaps = await capture(self._api, fleet, self.snapshot(), self._options.image)
            self._gaps += gaps

    async def _check_access(self) -> None:
        options = self._options
        named = probing.namespaces_named(options.gate) if options.namespaces else ()
        wanted = tuple(dict.fromkeys((*options.namespaces, *named)))
        if readable := await confinement(self._api, wanted, options.usual_namespace, options.agent_namespace):
            self._reader.confine(readable, required=options.namespaces)
            self._options = replace(options, namespaces=options.namespaces or readable)

    async def _work_without_agents(self) -> None:
        """Go by logs and, if the user allows it, by probes from inside the clients."""
        self._options = replace(self._options, image=self._options.image or DEFAULT_IMAGE)
        # With no sockets to read, a replica's own log is all that shows that it fails where the others don't.
        self._reader.suspects = {pod.ref for pod in self._inventory.pods}
        await self._read_logs()
        if self._options.attach:
            await self._attach_to_clients()
        await self._watch_logs()
        if not all(observation.is_clean for observation in self._client_probes):
            await self._look_again(watched=0)

    async def _watch_logs(self) -> None:
        """A log counts only once it is seen to grow, so go on reading those that tell of a recent failure."""
        while not self._options.read_only:
            doubts = doubts_about_logs(self._inventory)
            if time.monotonic() - self._began >= min(doubts.seconds, self._options.timeout / 2):
                return
            self._progress("watching clients whose calls may be failing")
            await asyncio.sleep(CLIENT_POLL_SECONDS)
            await self._read_logs(doubts.pods)

    async def _read_logs(self, only: set[str] | None = None) -> None:
        self._inventory = await self._reader.with_all_logs(self._inventory, only)

    async def _watch_clients(self, fleet: Fleet) -> None:
        """Read the pods' sockets, and go on reading them and the logs for as long as a call is in doubt."""
        while True:
            readings = await fleet.read_sockets() if self._options.sockets else {}
            hosts = (source.node for source in self._index.sources if source.network is Network.HOST)
            self._sockets = {node: readings.get(node) for node in hosts} if self._options.sockets else {}
            snapshot = self.snapshot()
            self._reader.suspects = failing_pods(snapshot)
            doubts = doubts_about_clients(snapshot)
            if time.monotonic() - self._began >= min(doubts.seconds, self._options.timeout / 2):
                return
            self._progress("watching clients whose calls may be failing")
            await asyncio.sleep(CLIENT_POLL_SECONDS)
            await self._read_logs(doubts.pods)

    async def _attach_to_clients(self) -> None:
        snapshot = self.snapshot()
        planned, skipped = attach_to_clients.plan(snapshot)
        if planned:
            self._warn(attach_to_clients.STAYS.format(count=len(planned)))
            self._progress(f"probing from inside {len(planned)} pods")
        self._client_probes, gaps = await attach_to_clients.send(self._api, snapshot, planned, self._options.image)
        self._gaps += [*skipped, *gaps]
        self._attached = True

    async def _ask_api_server_and_edge_hosts(self) -> None:
        """The API server and the edge hosts have views that no agent of the survey's shares."""
        options = self._options
        (self._api_calls, gaps), self._hops = await asyncio.gather(
            call_from_api_server(self._api, Index(self._inventory)),
            read_hops(self._api, options.agent_namespace, chains_of(options.described), bool(self._installed)),
        )
        self._gaps += gaps

    async def _try_from_here(self) -> None:
        urls = probing.urls_to_try_here(self._options.gate)
        results = await run_batch([Order(parse_url(url, TARGET_TIMEOUT)) for url in urls])
        self._alive = tuple(url for url, (result,) in zip(urls, results, strict=True) if result.connected)

    def _needs_to_watch_leases(self) -> bool:
        # An installed agent's pod still shows as running when its kubelet has died.
        doubtful = AgentState.EXEC_FAILED if self._installed else AgentState.UNSEEN
        agents = self._fleet.agents if self._fleet else ()
        unseen = {agent.vantage.node for agent in agents if agent.state in (AgentState.UNSEEN, doubtful)}
        return any(
            node.looks_stale(self._inventory.taken) or (node.name in unseen and node.ready != "Unknown")
            for node in self._inventory.nodes
            if not node.is_virtual
        )

    def _has_failures(self, fleet: Fleet) -> bool:
        return (
            any(pod.trouble for pod in self._inventory.pods)
            or any(agent.state is not AgentState.ANSWERED for agent in fleet.agents)
            or any(observation.again or has_failures(observation) for observation in self._observations.values())
            or any(call.failures for call in self._api_calls)
            or any(logged.is_ongoing for logged in self._inventory.logged_failures)
            or any(map(has_failures, self._client_probes))
            or bool(self._reader.suspects)
        )

    async def _read(self) -> Inventory:
        return probing.prepared(await self._reader.read(in_haste=not self._inventory.taken), self._options.gate)

    def _sweep(self, index: Index) -> dict[Check, Order]:
        gate = self._options.gate
        planned = sweep(index, self._options.targets, gate.origins) | from_clients_nodes(index) | mesh_checks(index)
        return probing.with_expected(index, gate, planned)

    async def _start_agents(self) -> Fleet | None:
        options = self._options
        if options.read_only:
            return None
        self._installed = None if options.temporary else await find_installed(self._api, options.agent_namespace)
        selected = await self._selected_nodes()
        needed = [*probing.nodes_needed(self._inventory, options.gate), *suspect_nodes(self._inventory)]
        nodes, self._gaps = choose_nodes(self._inventory, options.max_nodes, selected, not self._installed, needed)
        if not nodes:
            return None
        if self._installed:
            await self._add_installed_targets(self._installed)
        if not options.image:
            # Installed agents need none, but a capture or an attachment may.
            sample = nodes[:1] if self._installed else nodes
            self._options = replace(self._options, image=await image_for(self._api, [node.name for node in sample]))
        self._fleet = Fleet(self._api, self._installed or self._deploy(nodes), nodes, sockets=options.sockets)
        await self._fleet.start(options.timeout * SHARE_FOR_STARTING, self._progress)
        return self._fleet

    async def _add_installed_targets(self, installed: Installed) -> None:
        options, found = self._options, await read_installed_targets(installed)
        origins = {url: nodes for url, nodes in found.origins.items() if url not in options.targets}
        gate = replace(options.gate, origins=origins | options.gate.origins)
        self._options = replace(options, targets=tuple(dict.fromkeys((*options.targets, *found.urls))), gate=gate)
        self._gaps += found.gaps

    def _deploy(self, nodes: list[Node]) -> Temporary:
        options = self._options
        expected = [expectation.target.name for expectation in options.gate.expectations]
        run = manifests.Run(
            id=secrets.token_hex(4),
            namespace=options.agent_namespace,
            image=options.image,
            nodes=tuple(node.name for node in nodes),
            lifetime=int(options.timeout) + EXPIRY_MARGIN,
            pings=any(url.lower().startswith("icmp:") for url in (*options.targets, *expected)),
            reads_sockets=options.sockets,
        )
        self._temporary = Temporary(self._api, run)
        return self._temporary

    async def _selected_nodes(self) -> set[str] | None:
        selector = self._options.node_selector
        if not selector or not self._inventory.nodes:
            return None
        fix = "See the labels with: kubectl get nodes --show-labels"
        try:
            found = await self._api.list_all("/api/v1/nodes", objects.Object, labelSelector=selector)
        except Refusal as refusal:
            raise BadUsage(f"--node-selector is malformed: {selector!r} is no label selector", fix) from refusal
        if not found:
            raise NetprobeError(f"--node-selector {selector!r} matches no node", fix)
        return {node.metadata.name for node in found}

    async def _rounds(self, fleet: Fleet, most: int) -> None:
        for _ in range(most):
            if not await self._round(fleet):
                break
        # An agent that has died since its last answer leaves a silence that its peers take for the network's.
        doubtful = {observation.check.agent for observation in self._observations.values() if not observation.is_clean}
        await asyncio.gather(*(fleet.ask(source, Request()) for source in self._index.sources if source in doubtful))

    def _reliable_observations(self) -> Iterable[Observation]:
        """Leave out failures from or to an agent that has died, as its death may be what caused them."""
        lost = self._fleet.lost if self._fleet else set()
        for observation in self._observations.values():
            if not lost or observation.is_clean or lost.isdisjoint((observation.check.source, observation.check.agent)):
                yield observation

    async def _round(self, fleet: Fleet) -> bool:
        """Sends whatever is still to be sent, which includes the sweep of any agent that has come up late."""
        await fleet.refresh()
        index, fresh = self._index, {}
        if index.inventory is not self._inventory or tuple(index.agents.values()) != fleet.agents:
            ring = Ring(index := Index(self._inventory, fleet.agents))
            await asyncio.gather(
                *(fleet.read_routes(source, ring.routes_wanted(source.node)) for source in index.sources)
            )
            index = self._index = Index(self._inventory, fleet.agents)
            self._policies = AgentJudge(index, self._options.agent_namespace)
            fresh = {check: order for check, order in self._sweep(index).items() if check not in self._observations}
        orders = fresh | follow_ups(index, self._observations.values(), self._policies.shuts_out)
        if not orders:
            return False
        self._progress(f"{'probing' if fresh else 'following up failures on'} {len(orders)} paths")
        batches: dict[Vantage, dict[Check, Order]] = defaultdict(dict)
        for check, order in orders.items():
            batches[check.source][check] = order

        async def send(source: Vantage, batch: dict[Check, Order]) -> None:
            reply = await fleet.ask(source, Request([self._with_credentials(*item) for item in batch.items()]))
            for check, results in zip(batch, reply.results if reply else [], strict=False):
                if before := self._observations.get(check):
                    self._observations[check] = Observation(check, before.first, (*before.again, *results))
                elif check in fresh:
                    self._observations[check] = Observation(check, first=tuple(results))
                else:
                    self._observations[check] = Observation(check, again=tuple(results))

        await asyncio.gather(*(send(source, batch) for source, batch in batches.items()))
        return True

    def _with_credentials(self, check: Check, order: Order) -> Order:
        """A target's CA, token and headers are added to the order alone, so that no snapshot holds them."""
        for target in self._options.described if check.role is Role.TARGET else ():
            if check.url == target.url:
                probe = replace(order.probe, ca=target.ca, token=target.token, headers=target.headers)
                return replace(order, probe=replace(probe, method=target.method))
        return order

    async def _look_again(self, watched: float) -> None:
        """A failure counts only if what failed is still there, unchanged."""
        self._progress("checking that the cluster hasn't changed meanwhile")
        first, namespace = self._inventory, self._options.agent_namespace
        if not (after := await self._read_again()):
            return
        if watched >= LEASE_WATCH_SECONDS:
            self._quiet = dict.fromkeys(quiet_between(first, after), round(watched))
        if self._fleet and self._forget_probes_under_old_rules(first, after, self._fleet):
            # Setting those probes aside instead would hide any fault on their paths.
            self._progress("probing again, as a policy has changed")
            changed = changed_between(replace(first, rules=after.rules, namespaces=after.namespaces), after, namespace)
            self._inventory = after
            await self._rounds(self._fleet, MAX_ROUNDS)
            if last := await self._read_again():
                self._inventory = last
                self._changed = tuple(sorted({*changed, *changed_between(after, last, namespace)}))
        else:
            self._inventory, self._changed = after, changed_between(first, after, namespace)

    async def _read_again(self) -> Inventory | None:
        inventory = await self._read()
        if inventory.unlisted.keys() - self._inventory.unlisted.keys():
            self._cut_short = Note(NoteKind.NOT_LISTED_AGAIN)
            return None
        return inventory

    def _forget_probes_under_old_rules(self, before: Inventory, after: Inventory, fleet: Fleet) -> bool:
        """Drop the probes that a changed policy treats differently, and tell whether there were any."""
        if not rules_differ(before, after):
            return False
        is_judged_otherwise = judged_otherwise(before, after, self._options.agent_namespace, fleet.agents)
        outdated = list(filter(is_judged_otherwise, self._observations))
        for check in outdated:
            del self._observations[check]
        return bool(outdated)

    async def _clean_up(self) -> None:
        if self._fleet:
            await self._fleet.close()
        if self._temporary:
            self._progress("removing the agents")
            if not await self._temporary.remove():
                run = self._temporary.run
                why = Note(NoteKind.NOT_REMOVED, value=str(run.lifetime))
                self._gaps.append(Untested(refs.namespaced("job", run.namespace, run.name), why))
