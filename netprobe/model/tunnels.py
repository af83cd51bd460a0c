"""Whether a tunnel carries pods' traffic, as the hosts' routes show it. That may differ from pair to pair of nodes."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice

from netprobe.model.facts import Facts
from netprobe.model.inventory import Node
from netprobe.model.routing import RoutingTable

HOSTS_COMPARED, PEERS_COMPARED = 6, 64


class Tunnels:
    def __init__(
        self,
        nodes: dict[str, Node],
        pod_on: dict[str, str],
        facts: dict[str, Facts],
        table: Callable[[str], RoutingTable],
    ) -> None:
        """`pod_on` has the address of one pod on each node, and `facts` are the hosts'."""
        self._nodes, self._pod_on, self._facts, self._table = nodes, pod_on, facts, table
        self._pairs: dict[tuple[str, str], bool] = {}

    @cached_property
    def are_unusual(self) -> bool:
        """Whether most hosts send to other nodes' pods as they do to those nodes."""
        votes = [
            way == self._facts[host].way_to_hosts(self._nodes[peer].addresses)
            for host, peer in self._sample(HOSTS_COMPARED)
            if (way := self._facts[host].way_to_hosts((self._pod_on[peer],)))
        ]
        return sum(votes) * 2 > len(votes)

    @cached_property
    def are_partial(self) -> bool:
        """Whether some pairs have one and others don't, as when only subnets are joined by tunnels."""
        return {True, False} <= {self._by_routes(*pair) for pair in self._sample(PEERS_COMPARED)}

    def join(self, one: str, other: str) -> bool:
        if not self.are_partial:
            return not self.are_unusual
        if (pair := (min(one, other), max(one, other))) not in self._pairs:
            found = self._by_routes(*pair)
            self._pairs[pair] = not self.are_unusual if found is None else found
        return self._pairs[pair]

    def _sample(self, most_peers: int) -> list[tuple[str, str]]:
        node_of = {address: node for node, address in self._pod_on.items()}
        hosts = (name for name in self._pod_on if name in self._facts and self._facts[name].routed_to != ())
        return [
            (host, node_of[address])
            for host in islice(hosts, HOSTS_COMPARED)
            for address in islice(
                (each for each in self._facts[host].routed_to or node_of if each in node_of), most_peers
            )
            if node_of[address] != host
        ]

    def _by_routes(self, one: str, other: str) -> bool | None:
        """None if the two ends disagree, which is a fault of one of them, or if neither says."""
        ways = {self._is_tunnelled(one, other), self._is_tunnelled(other, one)} - {None}
        return ways.pop() if len(ways) == 1 else None

    def _is_tunnelled(self, host: str, peer: str) -> bool | None:
        routes = self._table(host).matching(self._pod_on[peer]) if peer in self._pod_on else []
        if not routes or not routes[0].interface:
            return None
        return routes[0].interface != self._facts[host].way_to_hosts(self._nodes[peer].addresses)
