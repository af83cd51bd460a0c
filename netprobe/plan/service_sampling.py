"""Which agents probe which Services. On a large cluster each Service gets a few, and each agent a bounded share."""

import hashlib
import math
from bisect import bisect
from itertools import count

from netprobe.model.snapshot import MOST_PORTS_PER_AGENT, Vantage

# Up to these sizes, every node probes every node and every Service.
FULL_MESH_NODES, FULL_MESH_PORTS = 20, 200
ENDPOINTS_PER_PORT = 8
FEWEST_SOURCES = 3
POINTS_PER_SOURCE = 16


class ServiceSampler:
    """Assigns agents to Service ports by consistent hashing, so that a new node or Service changes few plans."""

    def __init__(self, sources: list[Vantage], ports: int) -> None:
        self._sources, ports = sources, max(ports, 1)
        points = ((source, i) for source in sources for i in range(POINTS_PER_SOURCE))
        self._points = sorted((_hash(f"{source.node}/{i}"), source) for source, i in points)
        self._places = [place for place, _ in self._points]
        pairs = FULL_MESH_NODES * FULL_MESH_PORTS
        wanted = min(FULL_MESH_NODES, max(FEWEST_SOURCES, math.ceil(pairs / ports)))
        self._each = min(len(sources), wanted, math.ceil(len(sources) * FULL_MESH_PORTS / ports))
        self._covered = len(sources) * MOST_PORTS_PER_AGENT / ports
        self.endpoints = min(ENDPOINTS_PER_PORT, max(1, pairs * ENDPOINTS_PER_PORT // max(ports * self._each, 1)))
        """How many of a port's endpoints each of its sources probes."""

    def of(self, port: str) -> list[Vantage]:
        if _hash(f"covered/{port}") / 2**64 >= self._covered:
            return []
        if self._each == len(self._sources):
            return self._sources
        found: dict[Vantage, None] = {}
        steps = count(bisect(self._places, _hash(port)))
        while len(found) < self._each:
            found[self._points[next(steps) % len(self._points)][1]] = None
        return list(found)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
