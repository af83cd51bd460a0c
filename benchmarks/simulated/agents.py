"""Simulated installed agents. Each holds a real TLS connection, keeps to its plan, and makes its results up."""

import asyncio
import random
import ssl
import time
from collections import deque
from contextlib import suppress
from itertools import count

import msgspec

from benchmarks.simulated.network import HOST_ECHO_PORT, Network, reply
from benchmarks.simulated.objects import Json, agent_name
from benchmarks.simulated.world import Node

# As the real agent has them.
PORT, SERVER_NAME, CONNECT_SECONDS, WELCOME_SECONDS, RECEIPT_SECONDS, PAUSE = (
    7980,
    "aggregator.netprobe.invalid",
    3,
    15,
    5,
    3,
)


class Agent:
    def __init__(self, network: Network, node: Node, side: str) -> None:
        self._network, self._node, self._side = network, node, side
        self._writer: asyncio.StreamWriter | None = None
        self._patience: asyncio.TimerHandle | None = None
        self.plan: Json | None = None
        self.unreceived: deque[tuple[int, float, Json]] = deque()
        self.results = self.welcomes = 0
        self.is_resting = False

    async def run(self, tls: ssl.SSLContext) -> None:
        await asyncio.gather(self._rounds(), self._stay_connected(tls))

    async def _rounds(self) -> None:
        await asyncio.sleep(random.uniform(0, 10))
        for number in count(1):
            while not self.plan or self.is_resting:
                await asyncio.sleep(10)
            due = {
                key: one["order"] for key, one in self.plan["duties"].items() if number % one["every"] == one["turn"]
            }
            results = {key: self._network.results(self._node, self._side, order) for key, order in due.items()}
            self.results += sum(map(len, results.values()))
            self.unreceived.append((number, time.monotonic(), results))
            self._deliver()
            await asyncio.sleep(self.plan["seconds"])

    async def _stay_connected(self, tls: ssl.SSLContext) -> None:
        while True:
            await asyncio.sleep(PAUSE * random.uniform(0.5, 1))
            with suppress(OSError):
                calling = asyncio.open_connection("127.0.0.1", PORT, ssl=tls, server_hostname=SERVER_NAME, limit=2**21)
                reader, writer = await asyncio.wait_for(calling, CONNECT_SECONDS)
                try:
                    await self._converse(reader, writer)
                finally:
                    self._writer = None
                    self._stop_waiting()
                    writer.transport.abort()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        port = HOST_ECHO_PORT if self._side == "host" else 7979
        _send(writer, hello={"token": agent_name(self._node, self._side), "boot": "1", "echo_port": port})
        await asyncio.wait_for(_receive(reader), WELCOME_SECONDS)
        self._writer, self.welcomes = writer, self.welcomes + 1
        _send(writer, facts=self._network.facts(self._node, self._side, []))
        self._deliver()
        while True:
            message = await _receive(reader)
            self.plan = message["plan"] or self.plan
            if ask := message["ask"]:
                answer = reply(self._network, self._node, self._side, ask["request"])
                _send(writer, answer={"number": ask["number"], "reply": answer})
            if message["received"]:
                self.unreceived.popleft()
                self._stop_waiting()
                self._deliver()

    def _deliver(self) -> None:
        """One round at a time, and it hangs up if the receipt is late."""
        if self._writer and self.unreceived and not self._patience:
            number, began, results = self.unreceived[0]
            _send(self._writer, round={"number": number, "age": time.monotonic() - began, "results": results})
            seconds = RECEIPT_SECONDS + (self.plan["slack"] if self.plan else 0)
            self._patience = asyncio.get_running_loop().call_later(seconds, self._writer.transport.abort)

    def _stop_waiting(self) -> None:
        if self._patience:
            self._patience.cancel()
        self._patience = None


def _send(writer: asyncio.StreamWriter, **message: object) -> None:
    writer.write(msgspec.json.encode({"version": 1, **message}) + b"\n")


async def _receive(reader: asyncio.StreamReader) -> Json:
    message: Json = msgspec.json.decode(await reader.readline() or b'{"refusal": "it hung up"}')
    if message["refusal"]:
        raise ConnectionError(message["refusal"])
    return message
