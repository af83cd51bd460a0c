"""The aggregator's copy of the cluster. It is read as the API server is, and goes on answering when that doesn't."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Api, Refusal
from netprobe.kube.client.watch import Feed

PULSE_SECONDS = 2
PATIENCE = 4
# Single objects aren't watched: that would take the right to list every ConfigMap.
OBJECT_SECONDS = 300
LOG_SECONDS = 15
RETRY_SECONDS = 15

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass
class _Memo:
    value: Any = None
    refusal: Refusal | None = None
    expires: float = 0
    fetching: asyncio.Task[None] | None = None


class Mirror:
    def __init__(self, api: Api, tasks: asyncio.TaskGroup) -> None:
        self._api = api
        self._tasks = tasks
        self._feeds: dict[Hashable, Feed] = {}
        self._memos: dict[Hashable, _Memo] = {}
        self.changes = 0
        self.outage = ""
        """Why the API server isn't answering, if it isn't."""
        tasks.create_task(self._take_pulse())

    @property
    def behind(self) -> bool:
        return bool(self.outage) or any(feed.behind for feed in self._feeds.values())

    def now(self) -> float:
        return self._api.now()

    async def list_all(self, path: str, kind: type[T], **params: str) -> list[T]:
        """The first call for a list starts watching it."""
        key = (path, kind, *params.items())
        if key not in self._feeds:
            self._feeds[key] = Feed(self._api, path, kind, params, self._changed)
            self._tasks.create_task(self._feeds[key].run())
        return await self._feeds[key].items()

    async def get(self, path: str, kind: type[T], **params: str) -> T:
        return await self.recall((path, *params.items()), partial(self._api.get, path, kind, **params))

    async def get_text(self, path: str, **params: str) -> str:
        return await self.recall((path, *params.items()), partial(self._api.get_text, path, **params), LOG_SECONDS)

    async def recall(self, key: Hashable, fetch: Callable[[], Awaitable[T]], seconds: float = OBJECT_SECONDS) -> T:
        """Only the first call waits. Later ones get the last answer, while an old one is renewed."""
        memo = self._memos.setdefault(key, _Memo())
        if not memo.fetching and time.monotonic() >= memo.expires:
            memo.fetching = self._tasks.create_task(self._renew(memo, fetch, seconds))
        if memo.fetching and not memo.expires:
            await asyncio.shield(memo.fetching)
        if memo.refusal:
            raise memo.refusal.with_traceback(None)
        value: T = memo.value
        return value

    async def _renew(self, memo: _Memo, fetch: Callable[[], Awaitable[Any]], seconds: float) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                memo.value, memo.refusal = await fetch(), None
        except (NetprobeError, TimeoutError) as error:
            if isinstance(error, Refusal) and error.status < HTTPStatus.TOO_MANY_REQUESTS and not self.outage:
                memo.refusal = error
            else:
                seconds = RETRY_SECONDS
                if not memo.expires:
                    memo.refusal = Refusal(HTTPStatus.SERVICE_UNAVAILABLE, _reason(error))
        memo.expires, memo.fetching = time.monotonic() + seconds, None

    def _changed(self) -> None:
        self.changes += 1

    async def _take_pulse(self) -> None:
        while True:
            outage = ""
            try:
                async with asyncio.timeout(PATIENCE):
                    await self._api.get_text("/readyz")
            except Refusal as refusal:
                outage = "the API server says that it isn't ready" if refusal.status != HTTPStatus.FORBIDDEN else ""
            except (NetprobeError, TimeoutError) as error:
                outage = _reason(error)
            if bool(outage) != bool(self.outage):
                log.warning("%s", outage or "the API server answers again")
            self.outage = outage
            forgotten = time.monotonic() - OBJECT_SECONDS
            self._memos = {key: memo for key, memo in self._memos.items() if memo.fetching or memo.expires > forgotten}
            await asyncio.sleep(PULSE_SECONDS)


def _reason(error: Exception) -> str:
    return error.message if isinstance(error, NetprobeError) else f"the API server gave no answer in {PATIENCE} s"
