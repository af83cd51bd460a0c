"""Connects a command to the cluster, and stops it cleanly on a signal."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import click

from netprobe.kube.client.api import Api, connect
from netprobe.kube.client.kubeconfig import Context, find_context
from netprobe.model.snapshot import Snapshot

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# For a command that has no --timeout. It leaves time to log in by hand.
PLUGIN_SECONDS = 300

T = TypeVar("T")


class Cluster:
    def __init__(self, kubeconfig: str | None, context_name: str | None) -> None:
        self.context: Context = find_context(kubeconfig, context_name)
        self._flags = ["--kubeconfig", str(Path(kubeconfig).absolute())] if kubeconfig else []
        self._flags += ["--context", context_name] if context_name else []
        self._plugin_seconds = click.get_current_context().params.get("timeout", PLUGIN_SECONDS)

    def run(self, work: Callable[[Api], Awaitable[T]]) -> T:
        # Not returned from the task: asyncio.run calls repr() on a task's result, which is slow for a large snapshot.
        results: list[T] = []

        async def connected() -> None:
            task = asyncio.current_task()
            assert task, "asyncio.run made one"
            # Cancel the task, since a signal's default action would exit at once and leave an exec plugin running.
            with on_stop_signals(lambda: task.cancelling() or task.cancel()):
                async with connect(self.context, plugin_seconds=self._plugin_seconds) as api:
                    results.append(await work(api))

        try:
            asyncio.run(connected())
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
        return results.pop()

    def label(self, snapshot: Snapshot) -> Snapshot:
        """Record the context and kubectl flags in the snapshot, so that its report's commands address this cluster."""
        return replace(snapshot, context=self.context.name, kubectl=("kubectl", *self._flags))


@contextmanager
def on_stop_signals(stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` in the running loop on SIGINT, SIGTERM or SIGHUP. SIGHUP stays ignored under nohup."""
    loop = asyncio.get_running_loop()
    handled = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN] + [signal.SIGINT]
    previous = {number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop)) for number in handled}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
