"""Serves HTTP from a thread of its own, so that a health check doesn't queue behind thousands of agents."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from threading import Thread

from aiohttp import web
from aiohttp.typedefs import Handler

from netprobe.aggregator.http.handlers import OPEN_PATHS
from netprobe.aggregator.worker import on_loop

BLOCKED_SECONDS = 30


class HttpThread:
    """Answers health checks in its own thread, and passes every other request to the main event loop."""

    def __init__(self) -> None:
        self._main, self._loop = asyncio.get_running_loop(), asyncio.new_event_loop()
        self._runners = AsyncExitStack()
        self._pinged: float | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator["HttpThread"]:
        (thread := Thread(target=self._loop.run_forever, name="http", daemon=True)).start()
        try:
            yield self
        finally:
            await on_loop(self._loop, self._runners.aclose())
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()

    async def listen(self, app: web.Application, host: str | None, port: int, tls: ssl.SSLContext | None) -> None:
        async def start() -> None:
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
            await runner.setup()
            self._runners.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, host, port, ssl_context=tls).start()

        app.middlewares.insert(0, self._relay)
        await on_loop(self._loop, start())

    @web.middleware
    async def _relay(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        async def handle() -> web.StreamResponse:
            return await handler(request)

        if request.path not in OPEN_PATHS:
            return await on_loop(self._main, handle())
        if self._is_blocked():
            raise web.HTTPInternalServerError(text=f"the main loop has been blocked for {BLOCKED_SECONDS} s\n")
        return await handle()

    def _is_blocked(self) -> bool:
        """Whether the main loop has left a ping unanswered too long. One health check pings, a later one looks."""
        if (pinged := self._pinged) is None:
            pinged = self._pinged = time.monotonic()
            self._main.call_soon_threadsafe(self._pong)
        return time.monotonic() - pinged > BLOCKED_SECONDS

    def _pong(self) -> None:
        self._pinged = None
