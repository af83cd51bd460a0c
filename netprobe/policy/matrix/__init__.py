"""Who may reach whom, for every pair of workloads and every range of outside addresses.

There are millions of pairs among 2,000 workloads, so the answers are for groups of clients, and one server at a time.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from netprobe.model.inventory import Inventory
from netprobe.model.network_policy import Direction
from netprobe.policy.judge import Judge
from netprobe.policy.matrix.address_ranges import Ranges, names_ipv6, side_by_side
from netprobe.policy.matrix.mesh import MeshMatrix, MeshReach
from netprobe.policy.matrix.outcomes import CLOSED, Outcome, Passage, either, through
from netprobe.policy.matrix.pairs import Pairs
from netprobe.policy.matrix.port_sets import EVERY_PORT
from netprobe.policy.matrix.roster import Group, Roster, overlay

MATRIX_FORMAT = 1
# Policies select only pods.
UNGUARDED = Passage(EVERY_PORT, EVERY_PORT, ())


class Matrix:
    """Workloads go by their numbers in `workloads`. Their pods must have no addresses and no nodes."""

    def __init__(self, inventory: Inventory, workloads: Sequence[str] = (), with_ipv6: bool = False) -> None:
        """`workloads` and `with_ipv6` may add to what the inventory has, so that two matrices can be compared."""
        self.judge = Judge(inventory)
        self._roster = Roster(inventory, workloads)
        self.workloads, self.present = self._roster.workloads, self._roster.present
        self._pairs = Pairs(self.judge.network, self._roster, with_ipv6 or names_ipv6(inventory.rules))
        self._mesh_clients: dict[int, list[MeshReach]] = {}

    def clients_of(self, server: int) -> list[tuple[Group, Outcome]]:
        """Group all the other workloads by what the network policies let them do."""
        roster = self._roster
        columns = [self._column(number) for number in roster.numbers_of[server]]
        parts = [(self.present & ~(1 << server), CLOSED)]
        for turn in range(roster.rounds):
            for column in columns:
                layer = [(roster.workloads_in(group, turn), outcome) for group, outcome in column]
                alike: dict[Outcome, Group] = defaultdict(int)
                for group, outcome, above in overlay(parts, layer):
                    alike[(above or CLOSED) if outcome is CLOSED else either(outcome, above)] |= group
                parts = [(group, outcome) for outcome, group in alike.items()]
        return parts

    def outside(self, workload: int, direction: Direction) -> Ranges[Outcome]:
        """Say what the workload may send to each range of outside addresses, or get from it."""
        side = self._pairs.egress if direction is Direction.EGRESS else self._pairs.ingress
        found: Ranges[Outcome] = []
        for number in self._roster.numbers_of[workload]:
            own = [(start, through(passage, UNGUARDED)) for start, passage in side.view_of[number].outside]
            found = [(start, either(*both)) for start, both in side_by_side(found, own)] if found else own
        return found

    def mesh_clients_of(self, server: int) -> list[MeshReach]:
        if server not in self._mesh_clients:
            pod = self._roster.pods.get(server)
            self._mesh_clients[server] = list(self._mesh.clients_of(server)) if pod and pod.proxy else []
        return self._mesh_clients[server]

    @property
    def identities(self) -> list[str]:
        """Each workload's in its mesh, as rulings quote it."""
        return self._mesh.identities

    @cached_property
    def _mesh(self) -> MeshMatrix:
        return MeshMatrix(self.judge, self._roster, self._pairs)

    def _column(self, server: int) -> list[tuple[Group, Outcome]]:
        found = []
        for ingress, clients in self._pairs.ingress.view_of[server].passages.items():
            if ingress.as_written or ingress.allowed or ingress.doubts:
                found += [(group, through(egress, ingress)) for group, egress in self._pairs.egress_to(server, clients)]
        return found
