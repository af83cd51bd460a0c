"""Fetches a page of Prometheus metrics, and hands it to the protocol's reader a line at a time, never whole."""

from collections.abc import AsyncIterator
from http import HTTPStatus

import h11

from netprobe.model.probe import Outcome
from netprobe.platforms.agent_registry import METRICS_READERS
from netprobe.probes.attempt import Attempt, Failure
from netprobe.probes.http import get, next_event

MAX_BYTES = 16 * 1024 * 1024
MAX_LINE = 8192


async def run(attempt: Attempt) -> None:
    read = METRICS_READERS[attempt.probe.protocol]
    attempt.note(answers=tuple(await read(_lines(attempt))))


async def _lines(attempt: Attempt) -> AsyncIterator[str]:
    stream, connection, response = await get(attempt, MAX_BYTES)
    if response.status_code != HTTPStatus.OK:
        raise Failure(Outcome.STATUS, f"HTTP {response.status_code}")
    rest = b""
    while isinstance(event := await next_event(connection, stream), h11.Data):
        *lines, rest = (rest[:MAX_LINE] + event.data).split(b"\n")
        for line in lines:
            yield line.decode("latin-1")
