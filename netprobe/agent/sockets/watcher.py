"""Watches a node's sockets from a thread of its own, so that probes don't wait for the kernel's tables."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from netprobe.agent.sockets.node import WatchedNode
from netprobe.model.sockets import NodeSockets

# Within the time that a survey waits for a reply, so that a stuck reading costs it nothing else.
READING_SECONDS = 10

Receiver = Callable[[NodeSockets], None]


class SocketWatcher:
    """Only its thread touches the node, and makes the readings that others ask for."""

    def __init__(self, node: WatchedNode, on_change: Receiver | None = None) -> None:
        """Start watching. `on_change` gets a reading whenever a connection newly fails or recovers."""
        self._node = node
        self._on_change = on_change
        self._requests: SimpleQueue[Receiver] = SimpleQueue()
        threading.Thread(target=self._run, daemon=True).start()

    def request(self, receiver: Receiver) -> None:
        """Have the watcher's thread call `receiver` with a reading."""
        self._requests.put(receiver)

    def read(self) -> NodeSockets | None:
        """Wait for a reading. The first comes once every pod has been read."""
        readings: SimpleQueue[NodeSockets] = SimpleQueue()
        self.request(readings.put)
        try:
            return readings.get(timeout=READING_SECONDS)
        except Empty:
            return None

    def _run(self) -> None:
        failing = self._node.failing_peers()
        while True:
            pause = self._node.step()
            if self._on_change and failing != (failing := self._node.failing_peers()):
                self._on_change(self._node.describe())
            with suppress(Empty):
                self._requests.get(timeout=pause)(self._node.describe())
