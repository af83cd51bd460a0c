"""Phrases that many findings share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from netprobe.model import refs
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Network, Role
from netprobe.routes.probe_route import ProbeRoute

ONLY_SOMETIMES = " It fails only some of the time."
EITHER_END = " The probes can't tell which end is at fault."
IT_ANSWERS = "the network, since it answers"
VERBS = {
    Outcome.TIMEOUT: "time out to",
    Outcome.REFUSED: "are refused by",
    Outcome.NO_ROUTE: "have no route to",
    Outcome.BLOCKED: "are blocked from",
}
# The lowest layer says most, and what users' pods see comes before what only helped to place the fault.
MOST_TELLING_FIRST = [
    (Role.KUBELET, Network.HOST),
    (Role.KUBELET, Network.POD),
    (Role.POD_AGENT, Network.POD),
    (Role.GATEWAY, Network.HOST),
    (Role.TARGET, Network.POD),
    (Role.ENDPOINT, Network.POD),
    (Role.CLUSTER_IP, Network.POD),
]
NODE_ROLES = {
    Role.POD_AGENT: "pods on",
    Role.HOST_AGENT: "netprobe's port on",
    Role.KUBELET: "the kubelet's port on",
    Role.GATEWAY: "the pod gateway of",
}


def listed(names: Iterable[str], most: int = 5) -> str:
    names = sorted(set(names))
    return ", ".join(names) if len(names) <= most + 1 else f"{', '.join(names[:most])} and {len(names) - most} more"


def given(proof: object, claim: str) -> list[str]:
    """The claim, only if there is something to back it."""
    return [claim] if proof else []


def commonest(routes: Iterable[ProbeRoute]) -> Outcome:
    return Counter(route.outcome for route in routes).most_common(1)[0][0]


def verb(routes: Iterable[ProbeRoute]) -> str:
    return VERBS.get(commonest(routes), "can't reach")


def service_name(ref: str) -> str:
    return "the API server" if ref == refs.API_SERVICE else refs.short(ref)


def programs_on(place: str, routes: Iterable[ProbeRoute]) -> str:
    """The subject of a sentence about failing routes."""
    from_pods = any(route.check.source.network is Network.POD for route in routes)
    return f"Pods on {place}" if from_pods else f"Host-network programs on {place}"


def senders(network: Network, nodes: Iterable[str]) -> str:
    names = set(nodes)
    if network is Network.POD:
        return f"pods on {listed(names)}"
    return f"{'edge ' if network is Network.EDGE else ''}host{'s' if len(names) > 1 else ''} {listed(names)}"


def receivers(routes: list[ProbeRoute]) -> str:
    """The far ends of routes that share a role."""
    checks = [route.check for route in routes]
    role, addresses = checks[0].role, {check.probe.address for check in checks}
    if role in NODE_ROLES:
        return f"{NODE_ROLES[role]} {listed(check.node for check in checks)}"
    if role is Role.TARGET:
        return listed((check.url for check in checks), 2)
    if role is Role.RESOLVER:
        return f"the resolver {listed(addresses)}"
    owners = listed((service_name(check.service) for check in checks), 3)
    noun = "ClusterIP" if role is Role.CLUSTER_IP else "endpoint"
    if len(addresses) > 1:
        return f"{len(addresses)} {noun}s of {owners}"
    if checks[0].service == refs.API_SERVICE:
        return f"the API server's {noun} {addresses.pop()}"
    return f"the {noun} {addresses.pop()} of {owners}"


def tallies(routes: Iterable[ProbeRoute], around: Collection[str] = ()) -> list[str]:
    """A line for each kind of route, such as `pods on n1 -> pods on n2: timeout 3/3`.

    Traffic both ways between the nodes in `around` and the rest is shown as such.
    """
    groups: dict[tuple[Role, Network], list[ProbeRoute]] = defaultdict(list)
    for route in routes:
        groups[route.check.role, route.check.source.network].append(route)
    ranks = {kind: rank for rank, kind in enumerate(MOST_TELLING_FIRST)}
    return [
        _tally(groups[kind], around) for kind in sorted(groups, key=lambda kind: (ranks.get(kind, len(ranks)), kind))
    ]


def _tally(routes: list[ProbeRoute], around: Collection[str]) -> str:
    outcomes = Counter(failure.outcome for route in routes for failure in route.failures)
    attempts = sum(route.attempts for route in routes)
    counts = ", ".join(f"{outcome} {count}/{attempts}" for outcome, count in outcomes.most_common())
    return f"{_ends(routes, around)}: {counts or f'{attempts}/{attempts}'}"


def _ends(routes: list[ProbeRoute], around: Collection[str]) -> str:
    role, network = routes[0].check.role, routes[0].check.source.network
    starts, ends = {route.check.source.node for route in routes}, {route.check.node for route in routes}
    if role not in NODE_ROLES or starts != ends:
        return f"{senders(network, starts)} -> {receivers(routes)}"
    inside, outside = starts.intersection(around), starts.difference(around)
    if inside and outside and all(len(route.ends & inside) == 1 for route in routes):
        return f"{senders(network, inside)} <-> {NODE_ROLES[role]} {listed(outside)}"
    return f"{senders(network, starts)} -> {NODE_ROLES[role]} each other"
