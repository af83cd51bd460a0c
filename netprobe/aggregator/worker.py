"""One thread for the work that takes seconds on a large cluster, so that no agent has to wait."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from netprobe.kube.client.api import Source

T = TypeVar("T")

# A second would add no speed, and would take its turns at the interpreter from the event loop.
_thread = ThreadPoolExecutor(1, "worker")


def in_worker(work: Callable[..., T], *arguments: object) -> Awaitable[T]:
    return asyncio.get_running_loop().run_in_executor(_thread, work, *arguments)


def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
    """Runs it on another thread's loop."""
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class MainLoopSource:
    """Lets a coroutine in the worker thread read a Source that belongs to the main event loop."""

    def __init__(self, source: Source) -> None:
        self._source, self._loop = source, asyncio.get_running_loop()

    def now(self) -> float:
        return self._source.now()

    async def get(self, path: str, kind: type[T], **params: str) -> T:
        return await on_loop(self._loop, self._source.get(path, kind, **params))

    async def get_text(self, path: str, **params: str) -> str:
        return await on_loop(self._loop, self._source.get_text(path, **params))

    async def list_all(self, path: str, kind: type[T], **params: str) -> list[T]:
        return await on_loop(self._loop, self._source.list_all(path, kind, **params))
