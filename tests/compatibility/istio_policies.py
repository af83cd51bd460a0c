"""Random AuthorizationPolicies, PeerAuthentications and DestinationRules."""

PORTS = {8080: "http", 8081: "grpc", 9000: "tcp"}
REQUESTS = {
    8080: [("http", "GET", "/api/items"), ("http", "POST", "/admin")],
    8081: [("grpc", "POST", "/shop.Orders/List")],
    9000: [("opaque", "", "")],
}
HOME, ROOT = "mesh", "istio-system"
PRINCIPALS = [
    "cluster.local/ns/mesh/sa/web",
    "cluster.local/ns/ops/sa/scraper",
    "cluster.local/ns/ops/*",
    "*/sa/web",
    "*",
]
OPERATIONS = {
    "ports": [str(port) for port in PORTS],
    "methods": ["GET", "POST"],
    "paths": ["/api/*", "/admin", "*/List", "/shop.Orders/*"],
}


def thing(kind, namespace, name, spec):
    group = "networking" if kind == "DestinationRule" else "security"
    return {
        "apiVersion": f"{group}.istio.io/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def fields(dice, choices):
    """One or two of them, each perhaps negated."""
    found = {}
    for name in dice.sample(list(choices), dice.choice([1, 1, 1, 2])):
        key = f"not{name[0].upper()}{name[1:]}" if dice.random() < 0.25 else name
        found[key] = dice.sample(choices[name], dice.choice([1, 1, 2]))
    return found


def rule(dice, ranges):
    sources = {"principals": PRINCIPALS, "namespaces": ["mesh", "ops", "o*", "*"], "ipBlocks": ranges}
    rare = [
        {"serviceAccounts": ["mesh/web", "ops/scraper", "web"], "ipBlocks": ranges},
        {"remoteIpBlocks": ranges, "namespaces": ["mesh", "ops"]},
    ]
    conditions = {
        "source.namespace": sources["namespaces"],
        "source.principal": PRINCIPALS,
        "source.ip": ranges,
        "destination.port": OPERATIONS["ports"],
    }
    found = {}
    if dice.random() < 0.7:
        found["from"] = [
            {"source": fields(dice, dice.choice([*[sources] * 6, *rare]))} for _ in range(dice.choice([1, 1, 2]))
        ]
    if dice.random() < 0.6:
        found["to"] = [{"operation": fields(dice, OPERATIONS)} for _ in range(dice.choice([1, 1, 2]))]
    if dice.random() < 0.2:
        key = dice.choice(list(conditions))
        found["when"] = [{"key": key, dice.choice(["values", "notValues"]): dice.sample(conditions[key], 1)}]
    return found


def authorization(dice, namespace, name, scope, ranges):
    action = dice.choices(["ALLOW", "DENY", "AUDIT"], [6, 3, 1])[0]
    rules = [rule(dice, ranges) for _ in range(dice.choice([0, 1, 1, 2, 3]) or action != "ALLOW")]
    return thing(
        "AuthorizationPolicy", namespace, name, scope | {"action": action} | ({"rules": rules} if rules else {})
    )


def mode(dice):
    return {"mode": dice.choice(["STRICT", "STRICT", "PERMISSIVE", "UNSET", "DISABLE"])}


def configuration(dice, number, servers, ranges):
    """Each server gets objects of its own, and now and then the namespace or the mesh gets one too."""
    found = []
    for server in servers:
        scope, name = {"selector": {"matchLabels": {"app": server}}}, f"r{number}-{server}"
        found += [authorization(dice, HOME, f"{name}-{at}", scope, ranges) for at in range(dice.choice([0, 1, 1, 2]))]
        if dice.random() < 0.5:
            by_port = {"portLevelMtls": {str(dice.choice(list(PORTS))): mode(dice)}} if dice.random() < 0.5 else {}
            found.append(thing("PeerAuthentication", HOME, name, scope | {"mtls": mode(dice)} | by_port))
        if dice.random() < 0.25:
            tls = {"tls": {"mode": dice.choice(["DISABLE", "ISTIO_MUTUAL"])}}
            policy = dice.choice([tls, {"portLevelSettings": [{"port": {"number": dice.choice(list(PORTS))}} | tls]}])
            spec = {"host": f"{server}.{HOME}.svc.cluster.local", "trafficPolicy": policy}
            found.append(thing("DestinationRule", dice.choice([HOME, "ops", ROOT]), name, spec))
    for namespace in (HOME, ROOT):
        if dice.random() < 0.35:
            found.append(thing("PeerAuthentication", namespace, f"r{number}", {"mtls": mode(dice)}))
        if dice.random() < 0.2:
            scope = dice.choice([{}, {"selector": {"matchLabels": {"app": servers[0]}}}])
            found.append(authorization(dice, namespace, f"r{number}", scope, ranges))
    return found
