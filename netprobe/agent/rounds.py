"""Runs an installed agent's plan, round after round, whether or not the aggregator is connected."""

import asyncio
import random
import time
from collections.abc import Callable, Collection
from dataclasses import fields
from itertools import count
from typing import Any

from netprobe.agent.runner import run_batch
from netprobe.model.link import Plan
from netprobe.model.messages import Order
from netprobe.model.probe import Outcome, Phase, Protocol, Result

RESULT_FIELDS = [field.name for field in fields(Result)]
NOT_ALLOWED = Result(Outcome.NOT_SENT, Phase.CONNECT, "the agent wasn't started with --allow-socket for this path")


class Prober:
    def __init__(self, allowed_sockets: Collection[str]) -> None:
        self._allowed_sockets = allowed_sockets
        self._plan = Plan()
        self._planned = asyncio.Event()

    def adopt(self, plan: Plan) -> None:
        self._plan = plan
        self._planned.set()

    async def run(self, finished: Callable[[float, dict[str, Any]], None]) -> None:
        await self._planned.wait()
        # Agents that were started together mustn't probe together.
        await asyncio.sleep(random.uniform(0, self._plan.seconds))
        for number in count():
            began = time.monotonic()
            due = {key: duty.order for key, duty in self._plan.duties.items() if number % duty.every == duty.turn}
            finished(began, dict(zip(due, await self.probe(list(due.values())), strict=True)))
            await asyncio.sleep(began + self._plan.seconds - time.monotonic())

    async def probe(self, orders: list[Order]) -> list[list[dict[str, Any]]]:
        """Run the orders, and return each one's results as they go on the wire."""
        sent = iter(await run_batch([order for order in orders if self._allows(order)]))
        results = [next(sent) if self._allows(order) else [NOT_ALLOWED] for order in orders]
        return [[_without_unset_fields(result) for result in attempts] for attempts in results]

    def _allows(self, order: Order) -> bool:
        """Allow a Unix socket only if --allow-socket names it, so that the aggregator can't reach any other."""
        return order.probe.protocol is not Protocol.UNIX or order.probe.host in self._allowed_sockets


def _without_unset_fields(result: Result) -> dict[str, Any]:
    values = {name: getattr(result, name) for name in RESULT_FIELDS}
    return {name: value for name, value in values.items() if value is not False and value not in (None, "", ())}
