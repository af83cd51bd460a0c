"""What an agent reads from its own kernel."""

from dataclasses import dataclass, field

from netprobe.model import addresses as ip


@dataclass(frozen=True, slots=True)
class Interface:
    name: str
    up: bool
    mac: str = ""
    mtu: int = 0


@dataclass(frozen=True, slots=True)
class Route:
    network: str
    interface: str
    """Empty for a route that discards or rejects."""
    gateway: str = ""


@dataclass(frozen=True, slots=True)
class Facts:
    sysctls: dict[str, str] = field(default_factory=dict)
    interfaces: tuple[Interface, ...] = ()
    routes: tuple[Route, ...] = ()
    neighbours: dict[str, str] = field(default_factory=dict)
    """The MAC of each route's gateway that has a permanent entry, as overlays give their peers."""
    resolvers: tuple[str, ...] = ()
    search_domains: tuple[str, ...] = ()
    proxy_mode: str = ""
    proxy_health: str = ""
    """What kube-proxy's health check gives: an HTTP status, `no answer`, or nothing where it isn't listening."""
    addresses: tuple[str, ...] = ()
    """The host's own IPv4 addresses."""
    conntrack: tuple[int, ...] = ()
    """The connection table's entries and its limit, once it is nearly full."""
    routed_to: tuple[str, ...] | None = None
    """Set if the routing table is long. Its routes through gateways are then only those to these addresses."""

    def tells_route_to(self, network: str) -> bool:
        return self.routed_to is None or any(ip.within(address, network) for address in self.routed_to)

    def way_to_hosts(self, hosts: tuple[str, ...]) -> str:
        """The interface of the most specific route to the first of them."""
        routes = [route for route in self.routes for host in hosts[:1] if ip.within(host, route.network)]
        return max(routes, key=lambda route: int(route.network.partition("/")[2] or 128)).interface if routes else ""
