"""The graph's probe edges, as the localiser weighs them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import networkx as nx

from netprobe.graph.readings import tally
from netprobe.model.probe import Outcome, Result
from netprobe.model.snapshot import Check, Observation


@dataclass(frozen=True, eq=False, slots=True)
class Path:
    check: Check
    results: tuple[Result, ...]
    failures: tuple[Result, ...]
    attempts: int
    retested: bool

    @property
    def passes(self) -> int:
        return self.attempts - len(self.failures)

    @property
    def outcome(self) -> Outcome:
        """The commonest way in which it failed."""
        return Counter(failure.outcome for failure in self.failures).most_common(1)[0][0]


def path_of(observation: Observation) -> Path:
    return Path(observation.check, observation.results, *tally(observation), bool(observation.again))


def paths_of(graph: nx.MultiDiGraph[str]) -> list[Path]:
    # Not graph.edges, whose cached view ties the graph in a cycle that outlives its use.
    edges = (edge for _, ends in graph.adjacency() for parallel in ends.values() for edge in parallel.values())
    return [
        Path(seen.check, seen.results, edge["tally"].failures, edge["tally"].attempts, bool(seen.again))
        for edge in edges
        if (seen := edge.get("observation"))
    ]
