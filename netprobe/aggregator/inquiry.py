"""Brings the window up to date: forgets what may have changed, probes it again, and follows up what fails."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from netprobe.aggregator.contact import Contact
from netprobe.aggregator.planner import Planner, Scene
from netprobe.aggregator.window import Area, Window, is_failing
from netprobe.graph.reachability import destination
from netprobe.model import refs
from netprobe.model.link import ROUND_SECONDS
from netprobe.model.messages import Order, Request
from netprobe.model.survey import Check, Network, Observation, Role, Vantage
from netprobe.plan.duties import kind_of
from netprobe.plan.follow_ups import RETESTS, follow_ups

MAX_ROUNDS = 3
WINDOW_SECONDS = 60
# How long kube-proxy and the CNI may take to act on a change. A failure within it proves nothing.
SETTLING_SECONDS = 5
# For each agent, in one inquiry.
MAX_FRESH = 100
MAX_SUSPECTS = 24


class Inquiry:
    def __init__(self, planner: Planner, contacts: dict[Vantage, Contact], window: Window) -> None:
        self._planner = planner
        self._contacts = contacts
        self._window = window
        self._answering: set[Vantage] = set()

    async def run(self, area: Area, suspects: Iterable[Check]) -> Scene:
        """`suspects` are probed again even if nothing has changed. Returns the scene that the window then fits."""
        # A connection table that was nearly full may have emptied, with no path turning to say so.
        crowded = (one for one in self._contacts.values() if one.facts and one.facts.conntrack and one.is_heard)
        await asyncio.gather(*(contact.ask(Request(facts=True)) for contact in crowded))
        scene = self._planner.scene
        answering = {agent.vantage for agent in scene.agents if scene.index.answers(agent.vantage)}
        area.refs |= self._window.take_turned().refs | {vantage.ref for vantage in answering ^ self._answering}
        self._answering = answering
        self._prune(scene, unsettled=True)
        self._window.doubt(area, scene.orders.__contains__)
        fresh = self._missing(scene)
        again = {check: Order(check.probe, RETESTS, 0.2) for check in _shares(suspects, MAX_SUSPECTS)}
        again = {check: order for check, order in again.items() if check in self._window}
        for turn in range(MAX_ROUNDS):
            more = await asyncio.to_thread(follow_ups, scene.index, self._window.observations())
            fresh = {check: order for check, order in fresh.items() if check not in more}
            if not (orders := fresh | more | again):
                break
            batches: dict[Vantage, dict[Check, Order]] = defaultdict(dict)
            for check, order in orders.items():
                batches[check.source][check] = order
            await asyncio.gather(
                *(self._ask(batch, fresh, again, area if not turn else Area()) for batch in batches.values())
            )
            scene, fresh, again = await self._planner.refresh(), {}, {}
            self._prune(scene, unsettled=False)
        return scene

    async def _ask(
        self, batch: dict[Check, Order], fresh: dict[Check, Order], again: dict[Check, Order], area: Area
    ) -> None:
        source = next(iter(batch)).source
        request = Request(list(batch.values()), facts=source.network is Network.HOST and source.ref in area.refs)
        contact = self._contacts.get(source)
        began = time.monotonic()
        reply = await contact.ask(request) if contact else None
        for check, results in zip(batch, reply.results if reply else [], strict=False):
            if check in fresh:
                self._window.note(check, results, began)
            else:
                self._window.note_retest(check, results, began, afresh=check in again)

    def _missing(self, scene: Scene) -> dict[Check, Order]:
        """The planned checks that the window lacks. Those that say most about the present failures go first."""
        failing = {check.service for check in self._window.failing()}
        missing = [check for check in scene.orders if check not in self._window and not self._is_settling(check)]
        missing.sort(
            key=lambda check: (kind_of(scene.index, check) in ("services", "others"), check.service not in failing)
        )
        return {check: scene.orders[check] for check in _shares(missing, MAX_FRESH)}

    def _is_settling(self, check: Check) -> bool:
        return time.monotonic() - self._last_change(check) < SETTLING_SECONDS and check.role in (
            Role.CLUSTER_IP,
            Role.NODE_PORT,
        )

    def _last_change(self, check: Check) -> float:
        ends = (check.source.ref, refs.node(check.node), destination(check))
        return max(self._planner.changed.get(ref, -float("inf")) for ref in ends)

    def _prune(self, scene: Scene, unsettled: bool) -> None:
        index, now = scene.index, time.monotonic()
        listening = {(address, agent.echo_port) for agent in scene.agents for address in agent.addresses}

        def holds(seen: Observation, at: float) -> bool:
            check, changed = seen.check, self._last_change(seen.check)
            if not index.answers(check.source):
                return False
            if (
                check.role in (Role.POD_AGENT, Role.HOST_AGENT, Role.ECHO, Role.FULL_SIZE)
                and (check.probe.host, check.probe.port) not in listening
            ):
                return False
            # Once the change is past, a failure has to be seen again to count. So has getting past a new policy.
            if unsettled and at < changed + SETTLING_SECONDS <= now and (check.pod or is_failing(seen)):
                return False
            if duty := scene.duties.get(check.source, {}).get(check):
                return now - at < duty.every * ROUND_SECONDS + WINDOW_SECONDS
            return now - at < WINDOW_SECONDS and at > changed and check.role is not Role.TARGET

        self._window.keep(holds)


def _shares(checks: Iterable[Check], most: int) -> list[Check]:
    """The first few of each agent's."""
    counts: Counter[Vantage] = Counter()
    found = []
    for check in checks:
        counts[check.source] += 1
        if counts[check.source] <= most:
            found.append(check)
    return found
