"""What the commands that speak to a cluster share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from netprobe.cluster.api import Api, connect
from netprobe.cluster.kubeconfig import Context, find_context
from netprobe.model.survey import Snapshot

T = TypeVar("T")


class Cluster:
    def __init__(self, kubeconfig: str | None, context_name: str | None) -> None:
        self.context: Context = find_context(kubeconfig, context_name)
        self._flags = ["--kubeconfig", str(Path(kubeconfig).absolute())] if kubeconfig else []
        self._flags += ["--context", context_name] if context_name else []

    def run(self, work: Callable[[Api], Awaitable[T]]) -> T:
        # Not the task's result: asyncio.run makes that one's repr, which takes seconds for a large snapshot.
        results: list[T] = []

        async def connected() -> None:
            async with connect(self.context) as api:
                results.append(await work(api))

        asyncio.run(connected())
        return results.pop()

    def stamp(self, snapshot: Snapshot) -> Snapshot:
        """So that the commands in its report address this same cluster."""
        return replace(snapshot, context=self.context.name, kubectl=("kubectl", *self._flags))
