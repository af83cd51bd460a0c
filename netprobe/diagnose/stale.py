"""Nodes that stay Ready although their Lease has long expired."""

from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, calls_of, finding_id, listed, victims_of
from netprobe.diagnose.silent import KUBELET_LOG
from netprobe.model import refs
from netprobe.model.inventory import Node
from netprobe.model.probe import Protocol
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role, Vantage

MOST_NODES = 3
NO_SIGN = "no sign of why no controller acted; see whether kube-controller-manager runs its nodelifecycle controller"
ON_THE_NODE = {
    "OpenYurt": "curl -s http://127.0.0.1:10267/metrics | grep server_healthy_status",
    "KubeEdge": "sudo journalctl -u edgecore -n 50",
}


def drafts(case: Case) -> Iterator[Draft]:
    if not (names := case.conditions.stale):
        return
    nodes, place = [case.index.nodes[name] for name in sorted(names)], case.place(names)
    paths, first, commands = case.conditions.explains[Cause.NODE_STALE_READY], nodes[0], case.commands
    verdict, seen = _from_the_node(case, first)
    facts = [fact for node in nodes[:MOST_NODES] for fact in _about(case, node)]
    stuck = [pod for pod in case.index.pods.values() if pod.node in names and pod.ready]
    knocks = [path for path in case.passing(Role.KUBELET) if path.check.node in names]
    it = (
        "is shown as Ready, but its Lease was"
        if len(nodes) == 1
        else f"are shown as Ready, but the Lease of {first.name} was"
    )
    finding = Finding(
        finding_id(Cause.NODE_STALE_READY, place.key),
        Cause.NODE_STALE_READY,
        Severity.ERROR,
        Basis.OBSERVED if verdict else Basis.API,
        place.where,
        f"{place.text} {it} last renewed {_age(case, first)} ago: the API server doesn't hear from it, and no "
        f"controller has marked it. {verdict}".strip(),
        (
            *evidence.found(*facts, *(case.index.inventory.platform.lifecycle or [NO_SIGN]), *seen),
            *evidence.fails(paths, names)[:2],
            *evidence.works(knocks, most=1),
        ),
        ("a wrong clock, since the Lease didn't move while it was watched", *evidence.given(knocks, "a dead host")),
        explains=(*victims_of(paths), *(pod.workload for pod in stuck)),
        next=(
            commands.kubectl("-n", "kube-node-lease", "get", "lease", first.name, "-o", "yaml"),
            commands.on_node(first.name, ON_THE_NODE.get(first.edge, KUBELET_LOG)),
        ),
    )
    yield Draft(finding, calls_of(paths), impairs=set(names), stops=set(names))


def _age(case: Case, node: Node) -> str:
    seconds = case.index.inventory.taken - (node.lease_renewed or 0)
    size, unit = next((one for one in ((86400, "days"), (3600, "h"), (60, "min")) if seconds >= 3 * one[0]), (1, "s"))
    return f"{seconds / size:.0f} {unit}"


def _about(case: Case, node: Node) -> Iterator[str]:
    watched = case.snapshot.quiet_nodes[node.name]
    yield f"the Lease of {node.name} is {_age(case, node)} old, and wasn't renewed in the {watched:g} s it was watched"
    kind = f"{node.name} is an edge node of {node.edge}, and" if node.edge else node.name
    if node.autonomy:
        yield f"{kind} is marked autonomous ({node.autonomy}), which keeps its pods from being evicted"
    else:
        yield f"{kind} is not marked autonomous"


def _from_the_node(case: Case, node: Node) -> tuple[str, list[str]]:
    """What an agent on it makes of the way to the cloud, and the facts behind that."""
    host = Vantage(node.name, Network.HOST)
    own = [one for one in case.snapshot.observations if one.check.source == host]
    dials = [
        one
        for one in own
        if (one.check.role is Role.ENDPOINT and one.check.service == refs.API_SERVICE)
        or (one.check.role is Role.HUB and one.check.probe.protocol is Protocol.TCP)
    ]
    if not dials:
        unknown = "with no agent heard from there, a hub that can't reach the cloud can't be told from a dead link"
        return "", [unknown] if node.edge == "OpenYurt" else []
    reached = {one.check.probe.address for one in dials if any(result.connected for result in one.results)}
    hub = next((one.results[-1] for one in own if one.check.probe.protocol is Protocol.HUB), None)
    down = {answer.removesuffix(" down") for answer in hub.answers if answer.endswith(" down")} if hub else set()
    facts = [f"its hub says that it can't reach {listed(down)}; its health check says OK regardless"] if down else []
    if hub and not down:
        facts = [
            "its hub answers, which it does whether or not it reaches the cloud"
            if hub.connected
            else "its hub doesn't answer"
        ]
    if not reached:
        return (
            f"The link is dead: the host itself can't connect to {listed(one.check.probe.address for one in dials)}.",
            facts,
        )
    alive = f"The link is alive, as the host connects to {listed(reached)}"
    if down and down.isdisjoint(reached):
        return f"{alive}, but the hub is set to use {listed(down)}, which doesn't answer.", facts
    if down:
        return f"{alive}, so the fault is the hub's: look at its certificate and its log.", facts
    return f"{alive}, so the fault is {'that of the hub or the kubelet' if hub else 'on the node'}.", facts
