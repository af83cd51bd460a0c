"""Links that work, but badly: they lose packets, drop the large ones, or are slow. Each is told by comparing pairs."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from netprobe.graph.readings import SLOW_MS
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Network, Observation, Role

TRAINS_FOR_A_RATE = 8
# Of 80 echoes, a path that loses 1% loses this many once in 100 tries, and one that loses 10% fewer once in 30.
FEWEST_LOST, LEAST_LOSS = 4, 0.04
TIMES_SLOWER = 10
# The share of a node's pairs that must be bad for the fault to be the node's.
MOST = 0.6
REGION = "topology.kubernetes.io/region"

Pair = frozenset[str]


@dataclass(frozen=True)
class Flaw:
    nodes: frozenset[str]
    uncertain: bool
    """Whether some of the nodes are only the other end of a bad pair."""
    bad: tuple[Observation, ...]
    good: tuple[Observation, ...]


def echoes(observation: Observation) -> tuple[int, int]:
    """How many were lost, and how many sent."""
    losses = [result.loss for result in observation.results if result.loss is not None]
    return round(sum(losses) * observation.check.probe.count), len(losses) * observation.check.probe.count


def is_lossy(observation: Observation) -> bool:
    if observation.check.role is not Role.ECHO or not observation.again:
        return False
    lost, sent = echoes(observation)
    return max(FEWEST_LOST, sent * LEAST_LOSS) <= lost < sent


def round_trip(observation: Observation) -> float:
    """The kernel's own figure for the handshake, which a busy agent can't inflate."""
    return min(result.round_trip_ms or 0 for result in observation.results if result.ok)


def loss(observations: Iterable[Observation]) -> Flaw | None:
    return _flaw([one for one in observations if one.check.role is Role.ECHO and _heard(one)], is_lossy)


def blackhole(observations: Iterable[Observation]) -> Flaw | None:
    def vanishes(one: Observation) -> bool:
        return bool(one.again) and all(result.outcome is Outcome.BLACKHOLE for result in one.results)

    return _flaw([one for one in observations if one.check.role is Role.FULL_SIZE and _heard(one)], vanishes)


def delay(observations: Iterable[Observation], index: Index) -> Flaw | None:
    """Regions and edge sites are far apart by nature, so only nodes that share one are compared."""

    def home(name: str) -> object:
        node = index.nodes.get(name)
        return (node.site, node.labels.get(REGION)) if node else name

    timed = [
        one
        for one in observations
        if one.check.role is Role.POD_AGENT and one.check.source.network is Network.POD
        if any(result.ok for result in one.results) and home(one.check.source.node) == home(one.check.node)
    ]
    quick = [round_trip(one) for one in timed if round_trip(one) <= SLOW_MS]
    if not quick:
        return None
    limit = max(SLOW_MS, TIMES_SLOWER * statistics.median(quick))
    return _flaw(timed, lambda one: bool(one.again) and round_trip(one) > limit)


def unchanged(observations: Iterable[Observation], changed: Iterable[str]) -> list[Observation]:
    moved = set(changed)
    return [
        one
        for one in observations
        if moved.isdisjoint((one.check.source.ref, refs.node(one.check.node), one.check.service, one.check.pod))
    ]


def _heard(observation: Observation) -> bool:
    return any(result.connected for result in observation.results)


def _flaw(measured: list[Observation], is_bad: Callable[[Observation], bool]) -> Flaw | None:
    pairs: dict[Pair, list[Observation]] = defaultdict(list)
    for one in measured:
        pairs[frozenset((one.check.source.node, one.check.node))].append(one)
    # Every measure is of a round trip, so a fault shows from either end, in one IP version at least.
    bad = {
        pair
        for pair, seen in pairs.items()
        if {one.check.source for one in seen if is_bad(one)} == {one.check.source for one in seen}
    }
    if not bad:
        return None
    blamed, left = _culprits(set(pairs), bad)
    return Flaw(
        frozenset(blamed.union(*left)),
        bool(left) and (len(bad) < len(pairs) or len(pairs) == 1),
        tuple(one for pair in sorted(bad, key=sorted) for one in pairs[pair] if is_bad(one)),
        tuple(one for pair, seen in pairs.items() if pair.isdisjoint(blamed.union(*left)) for one in seen),
    )


def _culprits(measured: set[Pair], bad: set[Pair]) -> tuple[set[str], set[Pair]]:
    """The nodes, and the bad pairs that none of them accounts for."""
    peers: dict[str, set[Pair]] = defaultdict(set)
    for pair in measured:
        for node in pair:
            peers[node].add(pair)
    blamed: set[str] = set()
    left, explained = set(bad), set[Pair]()
    while True:
        counts = {node: len(peers[node] & left) for node in sorted(set[str]().union(*left))}
        likely = [node for node, count in counts.items() if count >= max(2, MOST * len(peers[node] - explained))]
        if not likely:
            return blamed, left
        blamed.add(node := max(likely, key=counts.__getitem__))
        left, explained = left - peers[node], explained | peers[node]
