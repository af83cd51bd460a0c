"""Random policy objects for one port of one pod."""

POLICIES = [
    "all-unauthenticated",
    "all-authenticated",
    "cluster-unauthenticated",
    "cluster-authenticated",
    "deny",
    "audit",
]
PROTOCOLS = [None, None, "HTTP/1", "HTTP/2", "gRPC", "opaque", "TLS"]
LINKERD, GATEWAY = "policy.linkerd.io", "gateway.networking.k8s.io"
VERSIONS = {"Server": "v1beta3", "ServerAuthorization": "v1beta1", "HTTPRoute": "v1beta3"}
SUFFIX = "serviceaccount.identity.linkerd.cluster.local"
NETWORKS = [
    [{"cidr": "10.244.0.0/16"}],
    [{"cidr": "10.244.2.0/24"}],
    [{"cidr": "0.0.0.0/0", "except": ["10.244.1.0/24"]}],
    [{"cidr": "10.77.0.1"}, {"cidr": "10.244.1.0/24"}],
]
IDENTITIES = [[f"web.mesh.{SUFFIX}"], ["*"], [f"*.ops.{SUFFIX}"], ["*.cluster.local"], [f"nobody.mesh.{SUFFIX}"]]
ACCOUNTS = [{"name": "web"}, {"name": "scraper", "namespace": "ops"}, {"name": "scraper"}]
HTTP_MATCHES = [
    {"path": {"type": "PathPrefix", "value": "/"}},
    {"path": {"type": "PathPrefix", "value": "/api"}},
    {"path": {"type": "PathPrefix", "value": "/api/"}, "method": "GET"},
    {"path": {"type": "PathPrefix", "value": "/a.B"}},
    {"path": {"type": "Exact", "value": "/api/keys"}},
    {"path": {"type": "Exact", "value": "/healthz"}, "method": "GET"},
    {"method": "POST"},
    {"path": {"type": "RegularExpression", "value": "/api/.*"}},
]
GRPC_MATCHES = [
    {"method": {"service": "a.B", "method": "C"}},
    {"method": {"service": "a.B"}},
    {"method": {"method": "D"}},
]
HTTP = [("http", "GET", path) for path in ("/healthz", "/api", "/api/keys", "/apiary")] + [
    ("http", "POST", "/api/items")
]
GRPC = [("grpc", "", "/a.B/C"), ("grpc", "", "/a.B/D"), ("grpc", "", "/x.Y/D")]
BYTES = [("opaque", "", "")]


def thing(kind, name, spec, group=LINKERD):
    version = "v1" if group == GATEWAY else VERSIONS.get(kind, "v1alpha1")
    metadata = {"name": name, "namespace": "mesh", "labels": {"of": name}}
    return {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": metadata, "spec": spec}


def reference(one):
    return {"group": one["apiVersion"].partition("/")[0], "kind": one["kind"], "name": one["metadata"]["name"]}


def for_port(dice, name, pod, port):
    """The objects, and the requests that its protocol lets a client make."""
    protocol = dice.choice(PROTOCOLS)
    if dice.random() < 0.15:
        return [], HTTP[:2] + GRPC[:1] + BYTES
    spec = {"podSelector": {"matchLabels": {"app": pod}}, "port": dice.choice([port, "api"]) if port == 8080 else port}
    spec |= {"proxyProtocol": protocol} if protocol else {}
    spec |= {"accessPolicy": dice.choice(POLICIES)} if dice.random() < 0.3 else {}
    server = thing("Server", name, spec)
    routes = [_route(dice, f"{name}-{at}", server, protocol) for at in range(dice.choice([0, 0, 1, 2, 3]))]
    objects = [server, *routes]
    for at in range(dice.choice([0, 1, 1, 2])):
        if dice.random() < 0.25:
            objects.append(_server_authorization(dice, f"{name}-{at}", name))
        else:
            objects += authorization(dice, f"{name}-{at}", reference(dice.choice([server, *routes, *routes])))
    by_protocol = {"HTTP/1": HTTP, "HTTP/2": GRPC, "gRPC": GRPC, None: HTTP + GRPC + BYTES}
    return objects, by_protocol.get(protocol, HTTP[:1] + BYTES)


def authorization(dice, name, target):
    references = dice.choice(
        [[{"kind": "ServiceAccount", **dice.choice(ACCOUNTS)}], [{"kind": "Namespace", "name": "ops"}]]
    )
    identities = dice.choice([{"identities": dice.choice(IDENTITIES)}, {"identityRefs": references}])
    by_identity = thing("MeshTLSAuthentication", name, identities)
    by_network = thing("NetworkAuthentication", name, {"networks": dice.choice(NETWORKS)})
    account = {"kind": "ServiceAccount", **dice.choice(ACCOUNTS)}
    objects, required = dice.choice(
        [
            ([], []),
            ([], [account]),
            ([by_identity], [reference(by_identity)]),
            ([by_identity], [reference(by_identity)]),
            ([by_network], [reference(by_network)]),
            ([by_identity, by_network], [reference(by_identity), reference(by_network)]),
            ([by_network], [account, reference(by_network)]),
            ([], [reference(by_identity)]),
        ]
    )
    return [*objects, thing("AuthorizationPolicy", name, {"targetRef": target, "requiredAuthenticationRefs": required})]


def _server_authorization(dice, name, server):
    proofs = [
        {"unauthenticatedTLS": True},
        {"identities": dice.choice(IDENTITIES)},
        {"serviceAccounts": [dice.choice(ACCOUNTS)]},
    ]
    client = dice.choice([{"unauthenticated": True}, *({"meshTLS": proof} for proof in proofs)])
    client |= {"networks": dice.choice(NETWORKS[:3])} if dice.random() < 0.4 else {}
    target = dice.choice([{"name": server}, {"selector": {"matchLabels": {"of": server}}}])
    return thing("ServerAuthorization", name, {"server": target, "client": client})


def _route(dice, name, server, protocol):
    is_grpc = dice.random() < (0.8 if protocol == "gRPC" else 0.15)
    matches = dice.sample(GRPC_MATCHES if is_grpc else HTTP_MATCHES, dice.choice([0, 1, 1, 1, 2]))
    spec = {"parentRefs": [reference(server)], "rules": [{"matches": matches} if matches else {}]}
    return thing(
        "GRPCRoute" if is_grpc else "HTTPRoute", name, spec, GATEWAY if is_grpc else dice.choice([LINKERD, GATEWAY])
    )
