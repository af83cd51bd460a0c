"""Reads Linkerd's settings, its policy objects, and the Gateway API routes that attach to its Servers."""

from collections.abc import Callable

from netprobe.model import refs
from netprobe.model.mesh import Authentication, Clients, Grant, LinkerdSettings, Match, Route, Server
from netprobe.model.network_policy import Block, Layer, Unevaluated
from netprobe.model.selectors import Pods, Selector
from netprobe.parsing.fields import Fields, checked_network
from netprobe.parsing.policy_kinds import EGRESS_ONLY, INGRESS_ONLY, NOT_EVALUATED, Heading, Kind
from netprobe.parsing.text import embedded

GROUP = "policy.linkerd.io"
GATEWAY_GROUP = "gateway.networking.k8s.io"
CONFIG_MAP = "linkerd-config"
SHIPPED_POLICY = "all-unauthenticated"
POLICIES = (
    SHIPPED_POLICY,
    "all-authenticated",
    "cluster-unauthenticated",
    "cluster-authenticated",
    "deny",
    "audit",
)
PROTOCOLS = ("unknown", "HTTP/1", "HTTP/2", "gRPC", "opaque", "TLS")
AUTHENTICATIONS = ("MeshTLSAuthentication", "NetworkAuthentication", "ServiceAccount")
CLIENT = ("networks", "unauthenticated", "meshTLS")
REFERENCE = ("group", "kind", "name", "namespace")
HTTP_MATCH = ("path", "method", "headers", "queryParams")
# An EgressNetwork here applies to the clients of every namespace.
GLOBAL_EGRESS = "linkerd-egress"


def settings(namespace: str, name: str, config_map: Fields) -> LinkerdSettings | None:
    if name != CONFIG_MAP or "values" not in config_map.part("data"):
        return None
    values = embedded(config_map.part("data"), "values")
    proxy = values.part("proxy")
    networks = filter(None, map(str.strip, values.text("clusterNetworks").split(",")))
    return LinkerdSettings(
        ref=refs.namespaced("configmap", namespace, name),
        default_policy=proxy.choice("defaultInboundPolicy", POLICIES, SHIPPED_POLICY),
        cluster_networks=tuple(checked_network(network, values.path) for network in networks),
        probe_networks=values.part("policyController").networks("probeNetworks"),
        # Releases from before this setting always used the application's port.
        transport=proxy.text("outboundTransportMode") or "transparent",
    )


def server(heading: Heading, spec: Fields) -> Server | None:
    if "externalWorkloadSelector" in spec:
        return None
    spec.only("podSelector", "port", "proxyProtocol", "accessPolicy")
    port = spec.required("port") if isinstance(spec.values.get("port", ""), str) else str(spec.number("port"))
    if spec.values["port"] == port and port.isdecimal():
        raise spec.wrong("port", "is a number in quotes, which would be taken for a name")
    return Server(
        heading.ref,
        Pods.of(heading.namespace, spec.selector("podSelector")),
        port,
        spec.choice("proxyProtocol", PROTOCOLS, "unknown"),
        spec.choice("accessPolicy", POLICIES, "deny"),
        heading.document.part("metadata").labels("labels"),
        heading.created,
    )


def server_authorization(heading: Heading, spec: Fields) -> Grant:
    target = (
        spec.expect("server", "client", elsewhere=CLIENT)
        .part("server")
        .expect("name", "selector", elsewhere=("matchLabels",))
    )
    client = spec.part("client").only(*CLIENT)
    tls = client.part("meshTLS").expect("unauthenticatedTLS", "identities", "serviceAccounts", elsewhere=CLIENT)
    accounts = (_account(entry, heading.namespace) for entry in tls.parts("serviceAccounts"))
    identities = ("*",) if tls.flag("unauthenticatedTLS") else (*tls.texts("identities"), *accounts)
    networks = _blocks(client) or None
    return Grant(
        heading.ref,
        "" if "selector" in target else refs.namespaced("server", heading.namespace, target.required("name")),
        target.selector("selector") if "selector" in target else None,
        Clients(networks, None if client.flag("unauthenticated") else identities),
        in_cluster=not networks,
    )


def authorization(heading: Heading, spec: Fields) -> Grant:
    target = spec.only("targetRef", "requiredAuthenticationRefs").part("targetRef").expect(*REFERENCE)
    kind = target.required("kind").lower()
    kind += f".{GROUP}" if kind == "httproute" and target.text("group") == GROUP else ""
    if "requiredAuthenticationRefs" not in spec:
        raise spec.wrong("requiredAuthenticationRefs", "is missing; to ask for nothing, write []")
    required = spec.parts("requiredAuthenticationRefs")
    if len({entry.text("kind") for entry in required}) < len(required):
        raise spec.wrong(
            "requiredAuthenticationRefs",
            "may hold only one of each kind; a MeshTLSAuthentication lists several accounts",
        )
    accounts, others = [], []
    for entry in required:
        if (wanted := entry.choice("kind", AUTHENTICATIONS)) == "ServiceAccount":
            accounts.append(_account(entry, heading.namespace))
        else:
            others.append(f"{wanted.lower()}/{_account(entry, heading.namespace)}")
    ref = refs.namespaced(kind, "" if kind == "namespace" else heading.namespace, target.required("name"))
    return Grant(heading.ref, ref, None, Clients(None, tuple(accounts) or None), tuple(others))


def mesh_tls_authentication(heading: Heading, spec: Fields) -> Authentication:
    accounts = (
        f"{entry.required('name')}/*" if entry.text("kind") == "Namespace" else _account(entry, heading.namespace)
        for entry in spec.only("identities", "identityRefs").parts("identityRefs")
    )
    return Authentication(heading.ref, Clients(None, (*spec.texts("identities"), *accounts)))


def network_authentication(heading: Heading, spec: Fields) -> Authentication:
    return Authentication(heading.ref, Clients(_blocks(spec.expect("networks", elsewhere=("cidr", "except")))))


def http_route(heading: Heading, spec: Fields) -> Route | None:
    return _route(heading, spec, _http_match)


def grpc_route(heading: Heading, spec: Fields) -> Route | None:
    return _route(heading, spec, _grpc_match)


def egress_network(heading: Heading, spec: Fields) -> Unevaluated | None:
    if spec.expect("trafficPolicy").text("trafficPolicy") != "Deny":
        return None
    subject = Pods.of("" if heading.namespace == GLOBAL_EGRESS else heading.namespace, Selector())
    return Unevaluated(heading.ref, NOT_EVALUATED, Layer.LINKERD, subject, EGRESS_ONLY)


def _account(entry: Fields, namespace: str) -> str:
    entry.expect(*REFERENCE)
    return f"{entry.text('namespace') or namespace}/{entry.required('name')}"


def _blocks(part: Fields) -> tuple[Block, ...]:
    entries = (entry.expect("cidr", "except") for entry in part.parts("networks"))
    return tuple(Block(entry.network("cidr"), entry.networks("except")) for entry in entries)


def _route(heading: Heading, spec: Fields, read: Callable[[Fields], Match]) -> Route | None:
    spec.expect("parentRefs", "rules", elsewhere=("matches",))
    parents = [parent for parent in spec.parts("parentRefs") if parent.expect(*REFERENCE).text("kind") == "Server"]
    # One that has never been applied has no status, and is taken to be accepted once it is.
    if heading.created:
        accepted = {
            status.part("parentRef").text("name")
            for status in heading.document.part("status").parts("parents")
            if any(map(_is_accepted, status.parts("conditions")))
        }
        parents = [parent for parent in parents if parent.text("name") in accepted]
    servers = tuple(refs.namespaced("server", heading.namespace, parent.required("name")) for parent in parents)
    if not servers:
        return None
    everything = [Fields({})]
    rules = [rule.expect("matches", elsewhere=HTTP_MATCH) for rule in spec.parts("rules")]
    matches = (read(match) for rule in rules or everything for match in rule.parts("matches") or everything)
    return Route(heading.ref, servers, tuple(matches), heading.created)


def _is_accepted(condition: Fields) -> bool:
    return condition.text("type") == "Accepted" and condition.text("status") == "True"


def _http_match(match: Fields) -> Match:
    match.expect(*HTTP_MATCH, elsewhere=("type", "value"))
    path, method = match.part("path").expect("type", "value", elsewhere=HTTP_MATCH), match.text("method")
    unevaluated = next((key for key in ("headers", "queryParams") if match.parts(key)), "")
    match path.choice("type", ("PathPrefix", "Exact", "RegularExpression"), "PathPrefix"):
        case "Exact":
            return Match(exact=path.text("value", "/"), method=method, unevaluated=unevaluated)
        case "PathPrefix":
            return Match(prefix=path.text("value", "/"), method=method, unevaluated=unevaluated)
        case _:
            return Match(method=method, unevaluated="a regular expression")


def _grpc_match(match: Fields) -> Match:
    call = match.expect("method", "headers", elsewhere=("service",)).part("method").expect("type", "service", "method")
    unevaluated = "headers" if match.parts("headers") else ""
    if call.text("type") == "RegularExpression":
        return Match(unevaluated="a regular expression")
    service, method = call.text("service"), call.text("method")
    if service and method:
        return Match(exact=f"/{service}/{method}", unevaluated=unevaluated)
    return Match(prefix=f"/{service}", grpc_method=method, unevaluated=unevaluated)


KINDS = (
    Kind(GROUP, "Server", server, Layer.LINKERD, INGRESS_ONLY),
    Kind(GROUP, "ServerAuthorization", server_authorization, Layer.LINKERD, INGRESS_ONLY),
    Kind(GROUP, "AuthorizationPolicy", authorization, Layer.LINKERD, INGRESS_ONLY, qualified=True),
    Kind(GROUP, "MeshTLSAuthentication", mesh_tls_authentication, Layer.LINKERD, INGRESS_ONLY),
    Kind(GROUP, "NetworkAuthentication", network_authentication, Layer.LINKERD, INGRESS_ONLY),
    Kind(GROUP, "HTTPRoute", http_route, Layer.LINKERD, INGRESS_ONLY, qualified=True),
    Kind(GROUP, "EgressNetwork", egress_network, Layer.LINKERD, EGRESS_ONLY),
    Kind(GATEWAY_GROUP, "HTTPRoute", http_route, Layer.LINKERD, INGRESS_ONLY),
    Kind(GATEWAY_GROUP, "GRPCRoute", grpc_route, Layer.LINKERD, INGRESS_ONLY),
)
