"""Puts paths into words. Each line of evidence starts with `fails: `, `works: ` or `found: `."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from netprobe.diagnose.case import listed
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.inventory import Dependency
from netprobe.model.probe import Outcome
from netprobe.model.snapshot import Network, Role

MOST_LINES = 4
ONLY_SOMETIMES = " It fails only some of the time."
VERBS = {
    Outcome.TIMEOUT: "time out to",
    Outcome.REFUSED: "are refused by",
    Outcome.NO_ROUTE: "have no route to",
    Outcome.BLOCKED: "are blocked from",
}
# The lowest layer says most, and what users' pods see comes before what only helped to place the fault.
TELLING = [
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


def fails(paths: Iterable[Path], around: Collection[str] = ()) -> list[str]:
    """Traffic both ways between the nodes in `around` and the rest is shown as such."""
    return [f"fails: {line}" for line in _lines(paths, around)]


def works(paths: Iterable[Path], around: Collection[str] = (), most: int = 2) -> list[str]:
    return [f"works: {line}" for line in _lines(paths, around)[:most]]


def found(*facts: str) -> list[str]:
    return [f"found: {fact}" for fact in facts]


def given(proof: Collection[object], claim: str) -> list[str]:
    """The claim, only if there is something to back it."""
    return [claim] if proof else []


def callers(clients: Iterable[Dependency]) -> list[str]:
    uses = {edge.client: edge for edge in clients}
    lines = [
        f"{'the API server' if client == refs.API_SERVICE else refs.short(client)} calls it (seen in {edge.seen_in})"
        for client, edge in sorted(uses.items())
    ]
    return found(*lines[:2], *([f"{len(lines) - 2} more call it"] if lines[2:] else []))


def verb(paths: Iterable[Path]) -> str:
    return VERBS.get(commonest(paths), "can't reach")


def commonest(paths: Iterable[Path]) -> Outcome:
    return Counter(path.outcome for path in paths).most_common(1)[0][0]


def senders(network: Network, nodes: Iterable[str]) -> str:
    names = set(nodes)
    if network is Network.POD:
        return f"pods on {listed(names)}"
    if network is Network.EDGE:
        return f"edge host{'s' if len(names) > 1 else ''} {listed(names)}"
    return f"hosts {listed(names)}" if len(names) > 1 else f"host {listed(names)}"


def receivers(paths: list[Path]) -> str:
    """Of paths that share a role."""
    checks = [path.check for path in paths]
    role, places = checks[0].role, {check.probe.address for check in checks}
    if role in NODE_ROLES:
        return f"{NODE_ROLES[role]} {listed(check.node for check in checks)}"
    if role is Role.TARGET:
        return listed((check.url for check in checks), 2)
    if role is Role.RESOLVER:
        return f"the resolver {listed(places)}"
    owners = listed((service_name(check.service) for check in checks), 3)
    noun = "ClusterIP" if role is Role.CLUSTER_IP else "endpoint"
    if len(places) > 1:
        return f"{len(places)} {noun}s of {owners}"
    if checks[0].service == refs.API_SERVICE:
        return f"the API server's {noun} {places.pop()}"
    return f"the {noun} {places.pop()} of {owners}"


def service_name(ref: str) -> str:
    return "the API server" if ref == refs.API_SERVICE else refs.short(ref)


def _lines(paths: Iterable[Path], around: Collection[str]) -> list[str]:
    groups: dict[tuple[Role, Network], list[Path]] = defaultdict(list)
    for path in paths:
        groups[path.check.role, path.check.source.network].append(path)
    ranked = sorted(groups, key=lambda key: (TELLING.index(key) if key in TELLING else len(TELLING), key))
    return [_line(groups[key], around) for key in ranked[:MOST_LINES]]


def _line(paths: list[Path], around: Collection[str]) -> str:
    outcomes = Counter(failure.outcome for path in paths for failure in path.failures)
    attempts = sum(path.attempts for path in paths)
    counts = ", ".join(f"{outcome} {count}/{attempts}" for outcome, count in outcomes.most_common())
    return f"{_ends(paths, around)}: {counts or f'{attempts}/{attempts}'}"


def _ends(paths: list[Path], around: Collection[str]) -> str:
    role, network = paths[0].check.role, paths[0].check.source.network
    starts, ends = {path.check.source.node for path in paths}, {path.check.node for path in paths}
    if role not in NODE_ROLES or starts != ends:
        return f"{senders(network, starts)} -> {receivers(paths)}"
    inside, outside = starts.intersection(around), starts.difference(around)
    if inside and outside and all((path.check.source.node in inside) != (path.check.node in inside) for path in paths):
        return f"{senders(network, inside)} <-> {NODE_ROLES[role]} {listed(outside)}"
    return f"{senders(network, starts)} -> {NODE_ROLES[role]} each other"
