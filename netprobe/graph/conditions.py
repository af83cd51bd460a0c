"""Faults that are known before the localiser runs, from Leases, addresses, host facts and trains of echoes.

Each makes probes of every kind fail in no fixed pattern. Left in, those failures would pass for several other faults.
"""

from collections.abc import Callable, Collection

from netprobe.graph import quality
from netprobe.graph.components import nodes_on
from netprobe.graph.conflicts import find_conflicts
from netprobe.graph.paths import Path
from netprobe.graph.sites import closed_by_design
from netprobe.model.index import Index
from netprobe.model.probe import Outcome
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role, Snapshot

# The kernel makes room by dropping the entries of unanswered connections, so a full table hovers below its limit.
FULL = 0.99
# At 50% loss, this many fail in a row once in 4,000 times.
TOO_MANY_FOR_CHANCE = 12


class Conditions:
    def __init__(self, snapshot: Snapshot, index: Index, paths: list[Path]) -> None:
        self._index = index
        self.rest = paths
        """The paths that are left for the localiser."""
        self.explains: dict[Cause, list[Path]] = {}
        self.nodes: set[str] = set()
        """Those that may well be silent for one of these reasons."""
        self.stale = {
            name
            for name, node in index.nodes.items()
            if node.looks_stale(index.inventory.taken) and name in snapshot.quiet_nodes and not node.is_virtual
        }
        self._account(Cause.NODE_STALE_READY, self.stale)
        self.by_design = self._take(closed_by_design(self.rest, index))

        self.conflicts = find_conflicts(index, self.rest, set(snapshot.changed))
        self._account(Cause.ADDRESS_CONFLICT, {node for one in self.conflicts if not one.address for node in one.nodes})
        self.explains[Cause.ADDRESS_CONFLICT] += self._take(self._to({one.address for one in self.conflicts} - {""}))

        self.full = {name: table for name in index.nodes if (table := self._full_table(name))}
        self._account(Cause.CONNTRACK_FULL, self.full, _went_unanswered)

        # It takes the agent itself to send an echo back, so one that is short of CPU would pass for a bad link.
        of_pods = (one for one in snapshot.observations if one.check.source.network is Network.POD)
        self.starved = {one.check.source.node for one in of_pods for result in one.results if result.starved}
        measured = [
            one
            for one in quality.unchanged(snapshot.observations, snapshot.changed)
            if self.nodes.isdisjoint((one.check.source.node, one.check.node))
            if one.check.role is Role.POD_AGENT or self.starved.isdisjoint((one.check.source.node, one.check.node))
        ]
        self.blackhole, self.loss = quality.blackhole(measured), quality.loss(measured)
        self.delay = quality.delay(measured, index)
        self._account(Cause.MTU_BLACKHOLE, self.blackhole.nodes if self.blackhole else (), _stalled)
        self._account(Cause.PACKET_LOSS, self.loss.nodes if self.loss else (), _may_be_chance)
        self._account(Cause.SLOW_LINK, self.delay.nodes if self.delay else (), lambda path: bool(path.passes))

    @property
    def explained(self) -> list[Path]:
        return [path for paths in self.explains.values() for path in paths]

    def _account(self, cause: Cause, nodes: Collection[str], fits: Callable[[Path], bool] = bool) -> None:
        self.nodes.update(nodes)
        failing = (path for path in self.rest if path.failures and fits(path)) if nodes else ()
        self.explains[cause] = self._take(
            [path for path in failing if not nodes_on(path.check, path.failures, self._index).isdisjoint(nodes)]
        )

    def _take(self, paths: list[Path]) -> list[Path]:
        taken = set(paths)
        self.rest = [path for path in self.rest if path not in taken]
        return paths

    def _to(self, shared: set[str]) -> list[Path]:
        services = {path.check.service for path in self.rest if path.check.probe.host in shared}
        return [
            path
            for path in self.rest
            if path.failures
            if path.check.probe.host in shared
            or (path.check.role is Role.CLUSTER_IP and path.check.service in services)
        ]

    def _full_table(self, name: str) -> tuple[int, int] | None:
        """One that is only nearly full counts if connections through the node are being lost."""
        facts = self._index.facts(name, Network.HOST)
        if not facts or len(facts.conntrack) != 2:
            return None
        count, limit = facts.conntrack
        losing = (path for path in self.rest if name in (path.check.source.node, path.check.node) and path.retested)
        return (
            (count, limit) if count >= limit * FULL or any(path.failures and path.passes for path in losing) else None
        )


def _went_unanswered(path: Path) -> bool:
    return all(failure.outcome in (Outcome.TIMEOUT, Outcome.BLOCKED) for failure in path.failures)


def _stalled(path: Path) -> bool:
    """The handshake's small packets passed, and then nothing came."""
    return all(failure.connected and failure.outcome is Outcome.TIMEOUT for failure in path.failures)


def _may_be_chance(path: Path) -> bool:
    return _went_unanswered(path) and (bool(path.passes) or path.attempts < TOO_MANY_FOR_CHANCE)
