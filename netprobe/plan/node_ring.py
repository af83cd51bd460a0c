"""Which nodes probe which. On a large cluster each has a few peers, on a ring that ignores zones and pools."""

from netprobe.model.index import Index
from netprobe.model.snapshot import Network, Vantage
from netprobe.plan.nodes import shuffled
from netprobe.plan.service_sampling import FULL_MESH_NODES

PEERS = 10


class Ring:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._nodes = sorted({vantage.node for vantage in index.agents}, key=shuffled)
        self._places = {node: place for place, node in enumerate(self._nodes)}
        self.is_full_mesh = len(self._nodes) <= FULL_MESH_NODES

    def peers(self, node: str, direction: int = 1) -> list[str]:
        """Return the nodes that this node probes, or with `direction` -1, the nodes that probe it."""
        count = len(self._nodes) - 1 if self.is_full_mesh else PEERS
        return [self._nodes[(self._places[node] + step * direction) % len(self._nodes)] for step in range(1, count + 1)]

    def routes_wanted(self, node: str) -> tuple[str, ...]:
        """Return the peers' addresses. A host whose routing table is too long to send reports only routes to these."""
        names = dict.fromkeys((*self.peers(node), *self.peers(node, -1)))
        agents = (self._index.agents.get(Vantage(name, network)) for name in names for network in Network)
        return tuple(address for agent in agents if agent for address in agent.addresses)
