"""Writes the Linkerd objects that admit one call."""

from typing import Any

from netprobe.model import refs
from netprobe.model.flow import AppProtocol, Flow, Ruling
from netprobe.model.interception import identity
from netprobe.model.inventory import Pod
from netprobe.model.mesh import Proxy, Route, Server, among
from netprobe.model.policy_fix import ApiKind, FixWriter, Manifest, as_written, manifest, name_for, name_of
from netprobe.model.policy_scope import inside, network
from netprobe.platforms.linkerd.policy import LinkerdEngine
from netprobe.platforms.linkerd.reading import GATEWAY_GROUP, GROUP
from netprobe.platforms.linkerd.routes import possible_routes

SERVER = ApiKind(f"{GROUP}/v1beta3", "Server")
POLICY = ApiKind(f"{GROUP}/v1alpha1", "AuthorizationPolicy")
NETWORKS = ApiKind(f"{GROUP}/v1alpha1", "NetworkAuthentication")
HTTP_ROUTE = ApiKind(f"{GROUP}/v1beta3", "HTTPRoute")
GRPC_ROUTE = ApiKind(f"{GATEWAY_GROUP}/v1", "GRPCRoute")


def admit(writer: FixWriter, flow: Flow, pod: Pod, proxy: Proxy, _denial: Ruling) -> list[Manifest]:
    policy = LinkerdEngine(writer.inventory)
    server, client = policy.server_of(pod, flow.port), flow.client.pod
    if not server:
        return [_new_server(policy, writer, flow, pod, proxy)]
    routes = policy.routes_of(flow, pod, proxy)
    taken = possible_routes(routes, flow) if routes else []
    if taken == [None]:
        return [_new_route(writer, flow, pod, server)]
    route = taken[0] if len(taken) == 1 and flow.app_protocol in (AppProtocol.HTTP, AppProtocol.GRPC) else None
    target, place = (_route_ref(route), route.ref) if route else (_server_ref(server), server.ref)
    place += ", on all its routes" if routes and not route else ""
    name, found = writer.free_name(POLICY, pod.namespace, name_for(flow)), []
    if client and identity(flow):
        proof = {"kind": "ServiceAccount", "name": client.account, "namespace": client.namespace}
        purpose = f"Admits the identity {identity(flow)} to {place}."
    else:
        proof = {"group": GROUP, "kind": NETWORKS.kind, "name": writer.free_name(NETWORKS, pod.namespace, name)}
        purpose = f"Admits those addresses to {place}, with no identity. Meshing the client is safer."
        spec = {"networks": [{"cidr": cidr} for cidr in _client_ranges(policy, flow, proxy)]}
        where = f"The addresses that {name_of(flow.client)} may have. Other clients have them too."
        found.append(manifest(where, NETWORKS, pod.namespace, proof["name"], spec))
    authorization = {"targetRef": target, "requiredAuthenticationRefs": [proof]}
    return [*found, manifest(purpose, POLICY, pod.namespace, name, authorization)]


def _server_ref(server: Server) -> dict[str, str]:
    return {"group": GROUP, "kind": "Server", "name": refs.split(server.ref)[1]}


def _route_ref(route: Route) -> dict[str, str]:
    kind, _, group = refs.kind(route.ref).partition(".")
    name = GRPC_ROUTE.kind if kind == GRPC_ROUTE.kind.lower() else HTTP_ROUTE.kind
    return {"group": group or GATEWAY_GROUP, "kind": name, "name": refs.split(route.ref)[1]}


def _client_ranges(policy: LinkerdEngine, flow: Flow, proxy: Proxy) -> list[str]:
    known, client = flow.client.addresses, flow.client.pod
    if not client or client.host_network:
        return [str(network(address)) for address in known] or ["0.0.0.0/0", "::/0"]
    cluster = [block.cidr for block in policy.cluster_networks(proxy)]
    holding = [cidr for cidr in cluster if not known or any(inside(address, cidr) for address in known)]
    return holding or [str(network(address)) for address in known]


def _new_server(policy: LinkerdEngine, writer: FixWriter, flow: Flow, pod: Pod, proxy: Proxy) -> Manifest:
    default = policy.default_policy(proxy)
    if default != "deny" and among(flow.port, proxy.identity_ports):
        default = "cluster-authenticated" if default.startswith("cluster") else "all-authenticated"
    spec: dict[str, Any] = {"podSelector": as_written(writer.lasting_selector(pod)), "port": flow.port}
    spec |= {"proxyProtocol": "opaque"} if among(flow.port, proxy.opaque_ports) else {}
    spec |= {} if default == "deny" else {"accessPolicy": default}
    purpose = f"Gives port {flow.port} a Server to authorize on, which keeps the default policy, {default}."
    name = writer.free_name(SERVER, pod.namespace, f"{name_of(flow.server)}-{flow.port}")
    return manifest(purpose, SERVER, pod.namespace, name, spec)


def _new_route(writer: FixWriter, flow: Flow, pod: Pod, server: Server) -> Manifest:
    path, kind = flow.path.partition("?")[0], GRPC_ROUTE if server.protocol == "gRPC" else HTTP_ROUTE
    match: dict[str, Any] = {"path": {"type": "Exact" if path else "PathPrefix", "value": path or "/"}}
    if kind is GRPC_ROUTE:
        service, _, method = path.strip("/").partition("/")
        match = (
            {"method": {"service": service, "method": method}}
            if method and flow.app_protocol is AppProtocol.GRPC
            else {}
        )
    spec = {"parentRefs": [_server_ref(server)], "rules": [{"matches": [match]}]}
    purpose = f"Gives {server.ref} a route for {path or 'every path'}. Whoever the Server admits may use it."
    return manifest(purpose, kind, pod.namespace, writer.free_name(kind, pod.namespace, name_for(flow)), spec)
