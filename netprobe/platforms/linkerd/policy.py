"""Linkerd's inbound policy, as its policy controller works it out for one port of one pod."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.flow import Answer, AppProtocol, Flow, Maybe, Ruling, agreed, all_of
from netprobe.model.interception import identity, who
from netprobe.model.inventory import Inventory, Pod, ServicePort
from netprobe.model.mesh import Clients, Grant, LinkerdSettings, Proxy, Route, Server, among
from netprobe.model.network_policy import Block, Direction, Layer
from netprobe.model.policy_scope import Scope, holds
from netprobe.model.selector_index import SelectorIndex
from netprobe.platforms.base import ClientName, MeshEngine
from netprobe.platforms.linkerd.reading import SHIPPED_POLICY
from netprobe.platforms.linkerd.routes import possible_routes

# As Linkerd ships.
CLUSTER_NETWORKS = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8")
OPAQUE_PROTOCOLS = ("opaque", "TLS")
HTTP_PROTOCOLS = ("HTTP/1", "HTTP/2", "gRPC")
ANY_IDENTITY = ("*",)


class LinkerdEngine(MeshEngine):
    def __init__(self, inventory: Inventory) -> None:
        rules = inventory.rules
        self._scope = Scope(inventory)
        self.settings = rules.linkerd[0] if rules.linkerd else LinkerdSettings("")
        self._authentications = {item.ref: item.clients for item in rules.authentications}
        self._servers, self._grants, self._routes = defaultdict(list), defaultdict(list), defaultdict(list)
        for server in sorted(rules.servers, key=lambda server: (server.created or "~", server.ref)):
            self._servers[refs.split(server.ref)[0]].append(server)
        for grant in rules.grants:
            self._grants[refs.split(grant.ref)[0]].append(grant)
        for route in rules.routes:
            for ref in route.servers:
                self._routes[ref].append(route)
        self._servers_by_label = {
            namespace: SelectorIndex((server.subject.labels, server) for server in servers)
            for namespace, servers in self._servers.items()
        }
        self._selections: dict[object, list[Server]] = {}
        self._grants_for: dict[tuple[str, str], list[Grant]] = {}

    def inbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling:
        server, opaque = self.server_of(pod, flow.port), self._takes_bytes(flow, pod, proxy)
        if server and identity(flow) and (why := self._mismatch(flow, pod, proxy, server)):
            return Ruling(Answer.DENY, why, (server.ref,))
        if server and (routes := self.routes_of(flow, pod, proxy)):
            rulings = [
                self._by_server(flow, proxy, server, route.ref)
                if route
                else Ruling(Answer.DENY, f"{server.ref} has routes, and none matches the request", (server.ref,))
                for route in possible_routes(routes, flow)
            ]
            if flow.app_protocol is AppProtocol.UNKNOWN and server.protocol == "unknown":
                rulings.append(self._by_server(flow, proxy, server))
            return agreed(rulings, f"{server.ref} decides by route, and which one the request takes isn't known")
        if not opaque and not (server and server.protocol == "gRPC") and self._is_probe(flow, proxy):
            return Ruling(Answer.ALLOW, f"Linkerd lets anyone GET {flow.path}, the path of the pod's own probe")
        return self._by_server(flow, proxy, server) if server else self._by_default(flow, pod, proxy)

    def outbound(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling | None:
        return self._scope.doubt(Layer.LINKERD, Direction.EGRESS, pod) if flow.server.is_outside else None

    def wire_ports(self, flow: Flow, pod: Pod, proxy: Proxy) -> tuple[int, ...]:
        transport = self.settings.transport
        if transport == "transport-header" or self.is_opaque(pod, proxy, flow.port):
            return (proxy.inbound_port,)
        return (flow.port,) if transport else (flow.port, proxy.inbound_port)

    def detects_protocol(
        self, port: ServicePort, app_protocol: AppProtocol, pod: Pod, proxy: Proxy, number: int
    ) -> bool:
        server = self.server_of(pod, number)
        is_told = self.is_opaque(pod, proxy, number) or (server and server.protocol != "unknown")
        return not is_told and app_protocol not in (AppProtocol.HTTP, AppProtocol.GRPC)

    def namespaces_with_policies(self) -> set[str]:
        return {namespace for namespace, servers in self._servers.items() if servers}

    def ports_in_policies(self, pod: Pod) -> set[int]:
        numbers = (int(server.port) for server in self._servers_selecting(pod) if server.port.isdecimal())
        return set(numbers)

    def names_of(self, pod: Pod, proxy: Proxy) -> list[ClientName]:
        return [ClientName("identity", proxy.identity), ClientName("account", f"{pod.namespace}/{pod.account}")]

    def clients_named(self, pod: Pod) -> Iterator[ClientName]:
        for server in self._servers_selecting(pod):
            routes = ("", *(route.ref for route in self._routes[server.ref]))
            for grant in (grant for route in routes for grant in self._grants_of(server, route)):
                named = (self._authentications.get(ref, Clients()) for ref in grant.authentications)
                for name in (name for clients in (grant.clients, *named) for name in clients.identities or ()):
                    yield ClientName("account" if "/" in name else "identity", name)

    def server_of(self, pod: Pod, port: int) -> Server | None:
        """Find the Server that selects the port. Of several that claim it, the oldest has it."""
        for server in self._servers_selecting(pod):
            claimed = int(server.port) if server.port.isdecimal() else pod.ports.get(server.port)
            if claimed == port:
                return server
        return None

    def _servers_selecting(self, pod: Pod) -> list[Server]:
        if (key := (pod.namespace, *pod.labels.items())) not in self._selections:
            nearby = self._servers_by_label.get(pod.namespace)
            candidates = nearby.candidates(pod.labels) if nearby else []
            self._selections[key] = [server for server in candidates if server.subject.labels.matches(pod.labels)]
        return self._selections[key]

    def _grants_of(self, server: Server, route: str) -> list[Grant]:
        if (server.ref, route) not in self._grants_for:
            namespace = refs.split(server.ref)[0]
            targets = {server.ref, f"namespace/{namespace}", route} - {""}
            self._grants_for[server.ref, route] = [
                grant
                for grant in self._grants[namespace]
                if grant.target in targets or (grant.servers and grant.servers.matches(server.labels))
            ]
        return self._grants_for[server.ref, route]

    def is_opaque(self, pod: Pod, proxy: Proxy, port: int) -> bool:
        """Tell whether clients' proxies send plain bytes. The list of opaque ports decides even beside a Server."""
        server = self.server_of(pod, port)
        return among(port, proxy.opaque_ports) or bool(server and server.protocol == "opaque")

    def _takes_bytes(self, flow: Flow, pod: Pod, proxy: Proxy) -> bool:
        """Tell whether the server's proxy judges the connection and no request. A Server overrides the opaque list."""
        server = self.server_of(pod, flow.port)
        if server and server.protocol in OPAQUE_PROTOCOLS:
            return True
        return self.is_opaque(pod, proxy, flow.port) and (not server or bool(identity(flow)))

    def _mismatch(self, flow: Flow, pod: Pod, proxy: Proxy, server: Server) -> str:
        """Say how the two proxies disagree on the protocol, if they do. No authorization helps then."""
        says, is_opaque = f"{server.ref} has proxyProtocol {server.protocol}", self.is_opaque(pod, proxy, flow.port)
        if is_opaque and server.protocol in HTTP_PROTOCOLS:
            return (
                f"{says}, but port {flow.port} is among the opaque ports, so meshed clients are refused; "
                "leave proxyProtocol out, or take the port off config.linkerd.io/opaque-ports"
            )
        is_plain = (
            flow.app_protocol in (AppProtocol.HTTP, AppProtocol.GRPC) and self.settings.transport == "transport-header"
        )
        if is_plain and not is_opaque and server.protocol == "TLS":
            return f"{says}, so a meshed client's plain requests find no route; leave proxyProtocol out"
        return ""

    def routes_of(self, flow: Flow, pod: Pod, proxy: Proxy) -> list[Route]:
        server = self.server_of(pod, flow.port)
        if not server or flow.app_protocol is AppProtocol.OPAQUE or self._takes_bytes(flow, pod, proxy):
            return []
        kind = "grpcroute" if server.protocol == "gRPC" else "httproute"
        return [route for route in self._routes[server.ref] if route.ref.startswith(kind)]

    def cluster_networks(self, proxy: Proxy) -> tuple[Block, ...]:
        return tuple(map(Block, self.settings.cluster_networks or proxy.cluster_networks or CLUSTER_NETWORKS))

    def default_policy(self, proxy: Proxy) -> str:
        return proxy.default_policy or self.settings.default_policy or proxy.injected_policy or SHIPPED_POLICY

    def _is_probe(self, flow: Flow, proxy: Proxy) -> bool:
        networks = self.settings.probe_networks
        return (
            (flow.app_protocol, flow.method) == (AppProtocol.HTTP, "GET")
            and (flow.port, flow.path) in proxy.probe_paths
            and (not networks or bool(holds(map(Block, networks), flow.client)))
        )

    def _by_default(self, flow: Flow, pod: Pod, proxy: Proxy) -> Ruling:
        name = self.default_policy(proxy)
        by = self.settings.ref if self.settings.default_policy and not proxy.default_policy else pod.workload
        clients = self._named_policy(name, proxy)
        if clients and among(flow.port, proxy.identity_ports):
            clients, by = replace(clients, identities=ANY_IDENTITY), pod.workload
        admitted = _admits(clients, flow) if clients else False
        what = f"no Server selects port {flow.port}, and Linkerd's default policy there, {name},"
        if admitted is None:
            return Ruling(Answer.UNKNOWN, f"{what} goes by the client's address, which isn't known", (by,))
        if admitted:
            return Ruling(Answer.ALLOW, f"{what} admits it")
        wants_identity = bool(clients and clients.identities) and not identity(flow)
        return Ruling(Answer.DENY, f"{what} refuses {who(flow)}", (by,), wants_identity)

    def _by_server(self, flow: Flow, proxy: Proxy, server: Server, route: str = "") -> Ruling:
        grants = self._grants_of(server, route)
        missing = {
            grant.ref: [ref for ref in grant.authentications if ref not in self._authentications] for grant in grants
        }
        void = {ref: lost for ref, lost in missing.items() if lost}
        ways = {grant.ref: self._conditions(grant, proxy) for grant in grants if grant.ref not in void}
        if clients := self._named_policy(server.access_policy, proxy):
            ways[f"its accessPolicy {server.access_policy}"] = [clients]
        matches = {name: all_of(_admits(clients, flow) for clients in way) for name, way in ways.items()}
        place = f"{route} of {server.ref}" if route else server.ref
        for wanted, answer, verb in (
            (True, Answer.ALLOW, "admits it"),
            (None, Answer.UNKNOWN, "may admit its address"),
        ):
            if name := next((name for name, match in matches.items() if match is wanted), None):
                by = (name, server.ref) if "/" in name else (server.ref,)
                return Ruling(answer, f"{place} covers port {flow.port}, and {name} {verb}", by)
        notes = [f"{ref} is void, as {min(lost)} doesn't exist" for ref, lost in void.items()]
        notes += [f"{name} admits only {' and '.join(map(_describe, way))}" for name, way in ways.items()]
        why = f"{place} covers port {flow.port}, and nothing authorizes {who(flow)} there"
        wants_identity = not identity(flow) and any(clients.identities for way in ways.values() for clients in way)
        return Ruling(Answer.DENY, why + (f" ({'; '.join(notes[:3])})" if notes else ""), (server.ref,), wants_identity)

    def _conditions(self, grant: Grant, proxy: Proxy) -> list[Clients]:
        found = [grant.clients, *(self._authentications[ref] for ref in grant.authentications)]
        found += [Clients(self.cluster_networks(proxy))] if grant.in_cluster else []
        return [clients for clients in found if clients != Clients()]

    def _named_policy(self, name: str, proxy: Proxy) -> Clients | None:
        reach, _, proof = name.partition("-")
        if name == "deny":
            return None
        return Clients(
            self.cluster_networks(proxy) if reach == "cluster" else None,
            ANY_IDENTITY if proof == "authenticated" else None,
        )


def _admits(clients: Clients, flow: Flow) -> Maybe:
    name, pod = identity(flow), flow.client.pod
    if clients.identities is not None:
        accounts = (f"{pod.namespace}/{pod.account}", f"{pod.namespace}/*") if pod else ()
        if not name or not any(entry in (name, *accounts) or _is_suffix(entry, name) for entry in clients.identities):
            return False
    return clients.networks is None or holds(clients.networks, flow.client)


def _is_suffix(pattern: str, name: str) -> bool:
    return pattern == "*" or (pattern.startswith("*.") and name.endswith(pattern[1:]))


def _describe(clients: Clients) -> str:
    names = ["any mesh identity" if name == "*" else name for name in clients.identities or ()]
    ranges = [block.cidr for block in clients.networks or ()]
    return (
        " from ".join(", ".join(part[:3]) + ("…" if part[3:] else "") for part in (names, ranges) if part) or "no one"
    )
