"""NetworkPolicy, ClusterNetworkPolicy, and the two admin kinds that it succeeds."""

from collections.abc import Callable
from typing import NamedTuple

from netprobe.model.network_policy import Action, Block, Direction, NetworkPolicy, Peer, Ports, Rule, Tier
from netprobe.model.policy_scope import inside
from netprobe.model.selectors import Pods
from netprobe.parsing.fields import Fields, Malformed
from netprobe.parsing.policy_kinds import Heading

PROTOCOLS = ("TCP", "UDP", "SCTP")
PEERS = {Direction.INGRESS: "from", Direction.EGRESS: "to"}
OLDER_ACTIONS = {"Allow": Action.ALLOW, "Deny": Action.DENY}


class _Dialect(NamedTuple):
    """How the rules of one cluster-wide kind are written."""

    actions: dict[str, Action]
    ports_key: str
    read_ports: Callable[[Fields], Ports]


def network_policy(heading: Heading, spec: Fields) -> NetworkPolicy:
    spec.only("podSelector", "policyTypes", "ingress", "egress")
    types = spec.texts("policyTypes") or ("Ingress", *(["Egress"] if spec.parts("egress") else []))
    if wrong := set(types) - {"Ingress", "Egress"}:
        raise spec.wrong("policyTypes", f"may hold Ingress and Egress, not {min(wrong)!r}")
    if len(types) > len(Direction):
        raise spec.wrong("policyTypes", "may hold only two entries")
    written = {
        direction: tuple(_rule(rule.only(key, "ports"), key, heading.namespace) for rule in spec.parts(direction))
        for direction, key in PEERS.items()
        if spec.strict or direction.title() in types
    }
    rules = {direction: rules for direction, rules in written.items() if direction.title() in types}
    return NetworkPolicy(heading.ref, Pods.of(heading.namespace, spec.selector("podSelector")), rules)


def admin_policy(heading: Heading, spec: Fields) -> NetworkPolicy:
    spec.only("priority", "subject", "ingress", "egress")
    dialect = _Dialect(OLDER_ACTIONS | {"Pass": Action.PASS}, "ports", _admin_ports)
    return _admin(heading, spec, Tier.ADMIN, spec.number("priority", 0, 1000), dialect)


def baseline_policy(heading: Heading, spec: Fields) -> NetworkPolicy:
    spec.only("subject", "ingress", "egress")
    return _admin(heading, spec, Tier.BASELINE, 0, _Dialect(OLDER_ACTIONS, "ports", _admin_ports))


def cluster_policy(heading: Heading, spec: Fields) -> NetworkPolicy:
    spec.only("tier", "priority", "subject", "ingress", "egress")
    tier = Tier(spec.choice("tier", ("Admin", "Baseline")).lower())
    dialect = _Dialect({"Accept": Action.ALLOW, "Deny": Action.DENY, "Pass": Action.PASS}, "protocols", _cluster_ports)
    return _admin(heading, spec, tier, spec.number("priority", 0, 1000), dialect)


def _rule(rule: Fields, key: str, namespace: str) -> Rule:
    return Rule(tuple(_peer(peer, namespace) for peer in rule.parts(key)), tuple(map(_ports, rule.parts("ports"))))


def _peer(peer: Fields, namespace: str) -> Peer:
    peer.only("podSelector", "namespaceSelector", "ipBlock")
    if "ipBlock" in peer:
        if len(peer.values) > 1:
            raise peer.wrong("ipBlock", "can't share an entry with a selector")
        block = peer.part("ipBlock").only("cidr", "except")
        cidr, excepted = block.cidr("cidr"), block.cidrs("except")
        if outside := [hole for hole in excepted if hole == cidr or not inside(hole, cidr)]:
            raise block.wrong("except", f"must lie inside {cidr}, and {outside[0]} doesn't")
        return Peer(block=Block(cidr, excepted))
    if not peer.values:
        raise Malformed(peer.path, "names no peer; for every pod of the namespace, write `podSelector: {}`")
    if "namespaceSelector" in peer:
        return Peer(Pods(peer.selector("namespaceSelector"), peer.selector("podSelector")))
    return Peer(Pods.of(namespace, peer.selector("podSelector")))


def _ports(entry: Fields) -> Ports:
    protocol = entry.only("protocol", "port", "endPort").choice("protocol", PROTOCOLS, "TCP")
    if isinstance(entry.values.get("port", ""), str):
        if "endPort" in entry:
            raise entry.wrong("endPort", "needs a port that is a number")
        return Ports(protocol, name=entry.port_name("port"))
    first = entry.number("port")
    return Ports(protocol, first, entry.number("endPort", first) if "endPort" in entry else first)


def _admin(heading: Heading, spec: Fields, tier: Tier, priority: int, dialect: _Dialect) -> NetworkPolicy:
    subject = _admin_pods(_single(spec.part("subject").only("namespaces", "pods")))
    if not subject:
        raise spec.wrong("subject", "must have `namespaces` or `pods`")
    rules = {
        direction: tuple(_admin_rule(rule, key, dialect) for rule in spec.parts(direction))
        for direction, key in PEERS.items()
        if spec.parts(direction)
    }
    return NetworkPolicy(heading.ref, subject, rules, tier, priority)


def _admin_rule(rule: Fields, key: str, dialect: _Dialect) -> Rule:
    rule.only("name", "action", key, dialect.ports_key)
    if not (peers := tuple(peer for entry in rule.parts(key) for peer in _admin_peers(entry))):
        raise rule.wrong(key, "must name at least one peer")
    ports = tuple(map(dialect.read_ports, rule.parts(dialect.ports_key)))
    return Rule(peers, ports, dialect.actions[rule.choice("action", dialect.actions)], rule.text("name"))


def _admin_pods(entry: Fields) -> Pods | None:
    if "pods" in entry:
        pods = entry.part("pods").only("namespaceSelector", "podSelector")
        return Pods(pods.selector("namespaceSelector"), pods.selector("podSelector"))
    return Pods(entry.selector("namespaces")) if "namespaces" in entry else None


def _admin_peers(peer: Fields) -> list[Peer]:
    peer.expect(
        "namespaces",
        "pods",
        "nodes",
        "networks",
        elsewhere=("podSelector", "namespaceSelector", "ipBlock", "ports", "action"),
    )
    if pods := _admin_pods(_single(peer)):
        return [Peer(pods)]
    if "nodes" in peer:
        return [Peer(nodes=peer.selector("nodes"))]
    if "networks" in peer:
        return [Peer(block=Block(cidr)) for cidr in peer.cidrs("networks")]
    return [Peer(unevaluated=min(peer.values, default="an empty peer"))]


def _admin_ports(entry: Fields) -> Ports:
    if "namedPort" in _single(entry.only("namedPort", "portRange", "portNumber")):
        return Ports("", name=entry.required("namedPort"))
    if "portRange" in entry:
        span = entry.part("portRange").only("protocol", "start", "end")
        first = span.number("start")
        return Ports(span.choice("protocol", PROTOCOLS, "TCP"), first, span.number("end", first))
    port = entry.part("portNumber").only("protocol", "port")
    return Ports(port.choice("protocol", PROTOCOLS, "TCP"), port.number("port"), port.number("port"))


def _cluster_ports(entry: Fields) -> Ports:
    if not _single(entry.only("tcp", "udp", "sctp", "destinationNamedPort")).values:
        raise Malformed(entry.path, "must name a protocol, as in `tcp: {destinationPort: {number: 80}}`")
    if "destinationNamedPort" in entry:
        return Ports("", name=entry.required("destinationNamedPort"))
    [key] = entry.values
    port = _single(entry.part(key).only("destinationPort").part("destinationPort").only("number", "range"))
    if "range" in port:
        span = port.part("range").only("start", "end")
        return Ports(key.upper(), span.number("start"), span.number("end", span.number("start")))
    return Ports(key.upper(), port.number("number"), port.number("number")) if port.values else Ports(key.upper())


def _single(entry: Fields) -> Fields:
    if len(keys := list(entry.values)) > 1:
        raise entry.wrong(keys[1], f"can't share an entry with {keys[0]}")
    return entry
