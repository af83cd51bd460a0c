"""Picks lines out of a page of Prometheus metrics, without holding the page."""

import re
from collections.abc import AsyncIterator
from http import HTTPStatus

import h11

from netprobe.model.probe import Outcome
from netprobe.probes.attempt import Attempt, Failure
from netprobe.probes.http import get, next_event

MAX_BYTES = 16 * 1024 * 1024
MAX_LINE = 8192


async def matching_lines(attempt: Attempt, pattern: re.Pattern[str]) -> AsyncIterator[re.Match[str]]:
    stream, connection, response = await get(attempt, MAX_BYTES)
    if response.status_code != HTTPStatus.OK:
        raise Failure(Outcome.STATUS, f"HTTP {response.status_code}")
    rest = b""
    while isinstance(event := await next_event(connection, stream), h11.Data):
        *lines, rest = (rest[:MAX_LINE] + event.data).split(b"\n")
        for found in filter(None, (pattern.fullmatch(line.decode("latin-1")) for line in lines)):
            yield found
