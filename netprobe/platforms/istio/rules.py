"""Whether one rule of an Istio AuthorizationPolicy matches a request."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from netprobe.model import refs
from netprobe.model.flow import AppProtocol, Flow, Maybe, all_of, any_of, negated
from netprobe.model.inventory import Pod
from netprobe.model.mesh import Authorization
from netprobe.model.network_policy import Block
from netprobe.model.policy_scope import holds

# A rule's fields, by the names that its `when` conditions have for the same things.
KEYS = {
    "principals": "source.principal",
    "namespaces": "source.namespace",
    "serviceaccounts": "source.serviceAccount",
    "ipblocks": "source.ip",
    "remoteipblocks": "remote.ip",
    "requestprincipals": "request.auth.principal",
    "ports": "destination.port",
    "hosts": "request.host",
    "methods": "request.method",
    "paths": "request.path",
}
IDENTITY_KEYS = ("source.principal", "source.namespace", "source.serviceAccount")
UNSEEN_BY_ZTUNNEL = ("remote.ip", "connection.", "experimental.")
ADDRESS_KEYS = ("source.ip", "remote.ip", "destination.ip")


class Request(NamedTuple):
    flow: Flow
    client: Pod | None
    """None without mutual TLS."""
    principals: list[str]
    is_by_ztunnel: bool = False


class Condition(NamedTuple):
    key: str
    values: list[str]
    inverted: bool


def conditions(rule: dict[str, Any]) -> Iterator[list[list[Condition]]]:
    """Each part of the rule must match. A part matches if all the conditions of any one of its entries do."""
    for part, inner in (("from", "source"), ("to", "operation")):
        if rule.get(part):
            yield [[_field(*item) for item in entry.get(inner, {}).items() if item[1]] for entry in rule[part]]
    for when in rule.get("when", ()):
        lists = ((when.get("values"), False), (when.get("notValues"), True))
        yield [[Condition(when["key"], values, inverted) for values, inverted in lists if values]]


def matches(rule: dict[str, Any], request: Request, policy: Authorization) -> Maybe:
    written = parts = list(conditions(rule))
    # On a connection that isn't HTTP, Istio fails closed: a DENY loses such conditions, an ALLOW the whole rule.
    if request.flow.app_protocol is AppProtocol.OPAQUE:
        parts = [[_of_connections(entry, request) for entry in part] for part in parts]
    # But to ztunnel, an entry that is left with no condition matches nothing.
    if request.is_by_ztunnel:
        if any(when["key"] == "source.serviceAccount" for when in rule.get("when", ())):
            return False
        parts = [[entry for entry in part if entry] for part in parts]
    if policy.action == "ALLOW" and parts != written:
        return False
    home = refs.split(policy.ref)[0]
    return all_of(any_of(all_of(_holds(term, request, home) for term in entry) for entry in part) for part in parts)


def asks_identity(rule: dict[str, Any]) -> bool:
    return any(term.key in IDENTITY_KEYS for part in conditions(rule) for entry in part for term in entry)


def needs_http(rule: dict[str, Any], request: Request) -> bool:
    return any(_of_connections(entry, request) != entry for part in conditions(rule) for entry in part)


def _of_connections(entry: list[Condition], request: Request) -> list[Condition]:
    """Keep the conditions that the proxy can check on a plain connection."""
    unseen = ("request.", *(UNSEEN_BY_ZTUNNEL if request.is_by_ztunnel else ()))
    return [condition for condition in entry if not condition.key.startswith(unseen)]


def _field(name: str, values: list[str]) -> Condition:
    return Condition(KEYS.get(name.removeprefix("not").lower(), name), values, name.startswith("not"))


def _holds(condition: Condition, request: Request, home: str) -> Maybe:
    found = _is_among(condition.key, condition.values, request, home)
    return negated(found) if condition.inverted else found


def _is_among(key: str, values: list[str], request: Request, home: str) -> Maybe:
    flow, client = request.flow, request.client
    match key:
        case "source.principal":
            return any(_fits(value, name) for value in values for name in request.principals)
        case "source.namespace":
            return client is not None and any(_fits(value, client.namespace) for value in values)
        case "source.serviceAccount":
            accounts = {value if "/" in value else f"{home}/{value}" for value in values}
            return client is not None and f"{client.namespace}/{client.account}" in accounts
        case "source.ip" | "remote.ip" | "destination.ip":
            return holds(map(Block, values), flow.server if key == "destination.ip" else flow.client)
        case "destination.port":
            return str(flow.port) in values
        case "request.method":
            return _fits_any(values, "POST" if flow.app_protocol is AppProtocol.GRPC else flow.method)
        case "request.path":
            return _fits_any(values, flow.path.partition("?")[0])
        case _:
            return None


def _fits_any(patterns: list[str], text: str) -> Maybe:
    """`text` is empty if it isn't known. Path templates, which have braces, aren't evaluated."""
    if "*" in patterns or "/*" in patterns:
        return True
    return any_of(_fits(pattern, text) if text and "{" not in pattern else None for pattern in patterns)


def _fits(pattern: str, text: str) -> bool:
    if pattern.startswith("*"):
        return text.endswith(pattern[1:])
    return text.startswith(pattern[:-1]) if pattern.endswith("*") else text == pattern
