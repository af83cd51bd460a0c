"""Brings the window up to date: forgets what may have changed, probes it again, and follows up what fails."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse, islice

from netprobe.aggregator.agents.contact import Contact
from netprobe.aggregator.agents.planner import Planner, Scene
from netprobe.aggregator.state.probe_window import Entry, ProbeWindow, ends_of
from netprobe.aggregator.worker import in_worker
from netprobe.model import refs
from netprobe.model.link import ROUND_SECONDS
from netprobe.model.messages import Order, Request
from netprobe.model.snapshot import AIMED_AT_AGENTS, SPARE_PORT_ROLES, Check, Network, Role, Vantage
from netprobe.model.sockets import NodeSockets
from netprobe.plan.checks import RETESTS
from netprobe.plan.follow_ups import bounded, follow_ups
from netprobe.plan.rounds import kind_of
from netprobe.plan.sampling import FULL_MESH_NODES, Ring
from netprobe.policy.agents import AgentJudge
from netprobe.routes.probe_route import destination

MAX_ROUNDS = 3
WINDOW_SECONDS = 60
# How long kube-proxy and the CNI may take to act on a change. A failure within it proves nothing.
SETTLING_SECONDS = 5
# For each agent, in one pass.
MAX_FRESH = 100
MAX_SUSPECTS = 24
# For all agents together. Their own rounds bring the rest.
MOST_AT_ONCE = 20_000
# The answers come as fast as the questions went.
ASKED_AT_ONCE, ASKING_PAUSE = 50, 0.1
LESSER_KINDS = ("services", "certificates", "ingress", "others")

Orders = dict[Check, Order]


class Reprober:
    def __init__(self, planner: Planner, contacts: dict[Vantage, Contact], window: ProbeWindow) -> None:
        self._planner = planner
        self._contacts = contacts
        self._window = window
        self._answering: set[Vantage] = set()

    async def run(self, area: set[str], suspects: Iterable[Check]) -> Scene:
        """Re-probe `area`, `suspects` and what the window lacks. Return the scene that the window now matches."""
        # Re-read nearly full conntrack tables: one may have emptied without any path changing state.
        heard = (contact for contact in self._contacts.values() if contact.is_heard)
        crowded = (contact for contact in heard if contact.facts and contact.facts.conntrack)
        await asyncio.gather(*(contact.ask(Request(facts=True)) for contact in crowded))
        scene = self._planner.scene
        is_large = len(scene.index.nodes) > FULL_MESH_NODES
        await self._widen(area, scene, is_large)
        await self._prune(scene, unsettled=True)
        if area:
            doubted = await in_worker(lambda: [old for old in self._window.entries() if area & ends_of(old.seen.check)])
            self._window.doubt(doubted, scene.orders.__contains__)
        fresh = await in_worker(self._missing, scene)
        retested = (check for check in bounded(suspects, MAX_SUSPECTS) if check in self._window)
        again = {check: Order(check.probe, RETESTS, spacing=0.2) for check in retested}
        policies = await in_worker(AgentJudge, scene.index, self._planner.namespace)
        for turn in range(MAX_ROUNDS):
            more = await in_worker(follow_ups, scene.index, self._window.observations(), policies.shuts_out)
            fresh = {check: order for check, order in fresh.items() if check not in more}
            if not (orders := fresh | more | again):
                break
            await self._send(scene, orders, fresh=fresh, again=again, area=set() if turn else area)
            fresh, again = {}, {}
            if not is_large:
                scene = await self._look_again()
        failing = (check for check in self._window.failing() if self._window.always_fails(check))
        if is_large and not await in_worker(all, map(policies.shuts_out, failing)):
            scene = await self._look_again()
        return scene

    def sockets(self) -> dict[str, NodeSockets | None]:
        """The latest reading of each host agent that is still heard from. None for one that sends none."""
        heard = ((vantage, contact.sockets) for vantage, contact in self._contacts.items() if contact.is_heard)
        return {vantage.node: sockets for vantage, sockets in heard if vantage.network is Network.HOST}

    async def _look_again(self) -> Scene:
        scene = await self._planner.refresh()
        await self._prune(scene, unsettled=False)
        return scene

    async def _widen(self, area: set[str], scene: Scene, is_large: bool) -> None:
        """Add to the area the paths that have changed state, and the agents that have come or gone."""
        flipped = self._window.take_flipped()
        answering = {agent.vantage for agent in scene.agents if scene.index.answers(agent.vantage)}
        moved, self._answering = answering ^ self._answering, answering
        if is_large:
            # A large cluster always loses some packets, and re-probing all around each loss would empty the window.
            failing = bounded(filter(flipped.__contains__, self._window.failing()), MAX_SUSPECTS)
            retests = {check: Order(check.probe, RETESTS, spacing=0.2) for check in islice(failing, MOST_AT_ONCE)}
            await self._send(scene, retests, fresh={}, again={}, area=set())
            flipped = {check: True for check, healed in flipped.items() if healed or self._window.always_fails(check)}
            moved = set() if moved == answering else moved
        area |= {vantage.ref for vantage in moved}
        for check in flipped:
            area |= ends_of(check)

    async def _send(self, scene: Scene, orders: Orders, fresh: Orders, again: Orders, area: set[str]) -> None:
        """Send the orders to their agents, and record the results. Hosts in `area` also re-read their facts."""
        batches: dict[Vantage, Orders] = defaultdict(dict)
        for check, order in orders.items():
            batches[check.source][check] = order
        ring = Ring(scene.index)

        async def ask(source: Vantage, batch: Orders) -> None:
            facts = source.network is Network.HOST and source.ref in area
            about = ring.routes_wanted(source.node) if facts and source in scene.index.agents else ()
            contact, began = self._contacts.get(source), time.monotonic()
            reply = await contact.ask(Request(list(batch.values()), facts, about=about)) if contact else None
            for check, results in zip(batch, reply.results if reply else [], strict=False):
                if check in fresh:
                    self._window.note(check, results, began)
                else:
                    self._window.note_retest(check, results, began, afresh=check in again)

        async with asyncio.TaskGroup() as tasks:
            for count, (source, batch) in enumerate(batches.items(), 1):
                tasks.create_task(ask(source, batch))
                if not count % ASKED_AT_ONCE:
                    await asyncio.sleep(ASKING_PAUSE)

    def _missing(self, scene: Scene) -> Orders:
        """The planned checks that the window lacks. Those that say most about the present failures go first."""
        failing = {check.service for check in self._window.failing()}
        missing = [check for check in scene.orders if check not in self._window and not self._is_settling(check)]
        missing.sort(key=lambda check: (kind_of(scene.index, check) in LESSER_KINDS, check.service not in failing))
        return {check: scene.orders[check] for check in islice(bounded(missing, MAX_FRESH), MOST_AT_ONCE)}

    def _is_settling(self, check: Check) -> bool:
        is_proxied = check.role in (Role.CLUSTER_IP, Role.NODE_PORT)
        return is_proxied and time.monotonic() - self._last_change(check) < SETTLING_SECONDS

    def _last_change(self, check: Check) -> float:
        if not self._planner.changed:
            return -float("inf")
        ends = (check.source.ref, refs.node(check.node), destination(check))
        return max(self._planner.changed.get(ref, -float("inf")) for ref in ends)

    async def _prune(self, scene: Scene, unsettled: bool) -> None:
        index, now = scene.index, time.monotonic()
        listening = {(address, agent.echo_port) for agent in scene.agents for address in agent.addresses}
        with_agents = {address for address, port in listening if port}

        def is_current(entry: Entry) -> bool:
            check, at, changed = entry.seen.check, entry.at, self._last_change(entry.seen.check)
            if not index.answers(check.source):
                return False
            # What stood for a Service goes with its expectation, and so does the excuse for a failure that was wanted.
            if check.role is Role.ENDPOINT and check.service and check.service not in index.services:
                return False
            if check.role in SPARE_PORT_ROLES:
                if check.probe.host not in with_agents:
                    return False
            elif check.role in AIMED_AT_AGENTS and (check.probe.host, check.probe.port) not in listening:
                return False
            # Once the change is past, a failure has to be seen again to count. So has getting past a new policy.
            if unsettled and at < changed + SETTLING_SECONDS <= now and (check.pod or entry.is_failing):
                return False
            if duty := scene.duties.get(check.source, {}).get(check):
                return now - at < duty.every * ROUND_SECONDS + WINDOW_SECONDS
            return now - at < WINDOW_SECONDS and at > changed and check.role is not Role.TARGET

        self._window.forget(await in_worker(lambda: list(filterfalse(is_current, self._window.entries()))))
