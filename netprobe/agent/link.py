"""Keeps an agent connected to the aggregator: takes its plan, delivers its rounds, and answers its questions."""

import asyncio
import json
import logging
import os
import random
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from netprobe.agent.dial import Line, describe, dial
from netprobe.agent.facts import read_facts
from netprobe.agent.identity import Identity
from netprobe.agent.outbox import Outbox
from netprobe.agent.rounds import Duties
from netprobe.errors import NetprobeError
from netprobe.model.link import LINK_PORT, LINK_VERSION, ROUND_SECONDS, Duty, Plan
from netprobe.model.messages import read_order, read_request
from netprobe.model.probe import host_port

# The first pause is short, and the longest is too: a repair should show soon.
PAUSES = (0.5, 1, 2, 3)
REFUSED_PAUSE = 10
# Admission may wait for the API server.
WELCOME_SECONDS = 15
RECEIPT_SECONDS = 5

log = logging.getLogger(__name__)


class RefusedError(NetprobeError):
    pass


class Link:
    def __init__(
        self, identify: Callable[[], Identity], duties: Duties, outbox: Outbox, echo_port: int = 0, on_host: bool = True
    ) -> None:
        self._identify = identify
        self._duties = duties
        self._outbox = outbox
        self._hello = {"boot": os.urandom(8).hex(), "echo_port": echo_port}
        self._on_host = on_host
        self._direct: tuple[str, ...] = ()
        self._failures = 0
        self._slack = 0.0
        self._complaint = ""
        self._waiting = asyncio.Event()
        self._received = asyncio.Event()

    async def run(self) -> None:
        await asyncio.gather(self._duties.run(self._finished), self._stay_connected())

    def _finished(self, began: float, results: dict[str, Any]) -> None:
        self._outbox.add(began, results)
        self._waiting.set()

    async def _stay_connected(self) -> None:
        while True:
            pause: float = 0
            try:
                await self._converse()
            except RefusedError as refusal:
                pause = self._failed(f"the aggregator refused: {refusal.message}") + REFUSED_PAUSE
            except NetprobeError as error:
                pause = self._failed(error.message)
            except OSError as error:
                pause = self._failed(f"lost the aggregator: {describe(error)}")
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                pause = self._failed(f"the aggregator sent a malformed message: {error!r}")
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    def _failed(self, complaint: str) -> float:
        if complaint != self._complaint:
            log.warning("%s", complaint)
        self._complaint, self._failures = complaint, self._failures + 1
        return PAUSES[min(self._failures, len(PAUSES)) - 1]

    async def _converse(self) -> None:
        identity = self._identify()
        line = await dial(list(dict.fromkeys((*self._direct, *identity.addresses))), identity.authority)
        try:
            _send(line, hello=self._hello | {"token": identity.token})
            async with asyncio.timeout(WELCOME_SECONDS):
                welcome = (await _receive(line))["welcome"]
            known = self._direct
            self._direct = tuple(host_port(host, LINK_PORT) for host in welcome["addresses"])
            if self._direct != known and self._direct and line.address not in self._direct:
                # Call again, directly: a connection through the ClusterIP would fail with the node's Service proxy.
                return
            log.info("connected to %s as %s", line.address, welcome["name"])
            self._failures, self._complaint = 0, ""
            _send(line, facts=asdict(read_facts(on_host=self._on_host)))
            await self._work(line, identity.addresses)
        finally:
            line.writer.transport.abort()

    async def _work(self, line: Line, published: tuple[str, ...]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._deliver(line))
                tasks.create_task(self._follow(published))
                while True:
                    message = await _receive(line)
                    if plan := message.get("plan"):
                        self._duties.adopt(adopted := _read_plan(plan))
                        self._slack = adopted.slack
                    if ask := message.get("ask"):
                        tasks.create_task(self._answer(line, ask))
                    if number := message.get("received"):
                        self._outbox.acknowledge(number)
                        self._received.set()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _deliver(self, line: Line) -> None:
        """A missing receipt is how a cut link shows."""
        while True:
            self._waiting.clear()
            while message := self._outbox.oldest():
                self._received.clear()
                line.writer.write(message)
                async with asyncio.timeout(RECEIPT_SECONDS + self._slack):
                    await self._received.wait()
            await self._waiting.wait()

    async def _follow(self, published: tuple[str, ...]) -> None:
        """An aggregator on a cut-off node can outlive its replacement's start, and would keep its agents."""
        while self._direct:
            await asyncio.sleep(ROUND_SECONDS)
            latest = self._identify().addresses
            if latest != published and self._direct[0] not in latest:
                self._direct = ()
                raise ConnectionError("another has taken its place")

    async def _answer(self, line: Line, ask: dict[str, Any]) -> None:
        request = read_request(ask["request"])
        facts = asdict(read_facts(on_host=self._on_host, about=request.about)) if request.facts else None
        reply = {"results": await self._duties.probe(request.orders), "facts": facts}
        _send(line, answer={"number": ask["number"], "reply": reply})


def _send(line: Line, **message: object) -> None:
    line.writer.write(json.dumps({"version": LINK_VERSION, **message}, separators=(",", ":")).encode() + b"\n")


async def _receive(line: Line) -> dict[str, Any]:
    text = await line.reader.readline()
    if not text.endswith(b"\n"):
        raise ConnectionError("it hung up")
    message: dict[str, Any] = json.loads(text)
    if message.get("refusal"):
        raise RefusedError(message["refusal"])
    if message["version"] != LINK_VERSION:
        raise RefusedError(f"it speaks version {message['version']!r}, and this agent {LINK_VERSION}")
    return message


def _read_plan(plan: dict[str, Any]) -> Plan:
    duties = {key: Duty(read_order(one["order"]), one["every"], one["turn"]) for key, one in plan["duties"].items()}
    return Plan(duties, plan["seconds"], float(plan.get("slack", 0)))
