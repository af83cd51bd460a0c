"""Holds finished rounds until the aggregator has acknowledged them."""

import json
import logging
import time
from collections import deque
from typing import Any, NamedTuple

from netprobe.model.link import LINK_VERSION

MAX_BYTES = 1024 * 1024

log = logging.getLogger(__name__)


class BufferedRound(NamedTuple):
    number: int
    began: float
    results: str


class Outbox:
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._rounds: deque[BufferedRound] = deque()
        self._bytes = 0
        self._count = 0
        self._dropped = 0
        self._overflowing = False

    def add(self, began: float, results: dict[str, Any]) -> None:
        """Queue a round's results. If the buffer is full, the oldest rounds are dropped."""
        self._count += 1
        self._rounds.append(BufferedRound(self._count, began, json.dumps(results, separators=(",", ":"))))
        self._bytes += len(self._rounds[-1].results)
        while self._bytes > self._max_bytes and len(self._rounds) > 1:
            self._remove_oldest()
            self._dropped += 1
            if not self._overflowing:
                log.warning("the buffer of %d KiB is full; dropping the oldest results", self._max_bytes // 1024)
            self._overflowing = True

    def oldest(self) -> bytes | None:
        """The next message to send."""
        if not self._rounds:
            return None
        number, began, results = self._rounds[0]
        head = f'"number":{number},"age":{time.monotonic() - began:.3f},"dropped":{self._dropped}'
        return f'{{"version":{LINK_VERSION},"round":{{{head},"results":{results}}}}}\n'.encode()

    def acknowledge(self, number: int) -> None:
        self._overflowing = False
        while self._rounds and self._rounds[0].number <= number:
            self._remove_oldest()

    def _remove_oldest(self) -> None:
        self._bytes -= len(self._rounds.popleft().results)
