"""Looks addresses up in a host's main routing table."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from netprobe.model import addresses
from netprobe.model.facts import Route


class Override(NamedTuple):
    """A route that takes an address another way than the route that would otherwise apply."""

    route: Route
    overridden: Route


class RoutingTable:
    def __init__(self, routes: Iterable[Route]) -> None:
        # The kernel lists the routes to one network in order of preference.
        self._by_network: dict[str, list[Route]] = defaultdict(list)
        for route in routes:
            self._by_network[route.network].append(route)
        lengths = {network.partition("/")[2] for network in self._by_network}
        self._lengths = sorted((int(length) for length in lengths - {"0"} if length.isdecimal()), reverse=True)

    def matching(self, address: str) -> list[Route]:
        """List the routes that cover the address, the one that applies first. Default routes are left out."""
        return [route for length in self._lengths for route in self._by_network.get(_network_of(address, length), ())]

    def override_of(self, address: str) -> Override | None:
        routes = self.matching(address)
        for other in routes[1:]:
            if (other.interface, other.gateway) != (routes[0].interface, routes[0].gateway):
                return Override(route=routes[0], overridden=other)
        return None


def as_ip_route_shows(route: Route) -> str:
    if not route.interface:
        return f"{route.network}, which discards traffic"
    via = f" via {route.gateway}" if route.gateway else ""
    return f"{route.network}{via} dev {route.interface}"


@lru_cache(maxsize=16384)
def _network_of(address: str, length: int) -> str:
    """Mask the address as a number, since parsing it anew for each prefix length takes several times as long."""
    parsed = addresses.parse(address)
    if parsed is None or length > parsed.max_prefixlen:
        return ""
    host_bits = parsed.max_prefixlen - length
    return f"{type(parsed)(int(parsed) >> host_bits << host_bits)}/{length}"
