"""Nodes that stay Ready although their Lease has long expired."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import KUBELET_LOG
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, Works, found
from netprobe.diagnose.wording import given, listed
from netprobe.localise.search import explained
from netprobe.model import refs
from netprobe.model.inventory import Gap, Node
from netprobe.model.probe import Protocol
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause
from netprobe.model.snapshot import Check, Network, Role, Vantage
from netprobe.platforms import registry
from netprobe.routes.blame import Stop
from netprobe.routes.components import Part

MOST_NODES = 3
NO_SIGN = "no sign of why no controller acted; see whether kube-controller-manager runs its nodelifecycle controller"


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.LEASE)):
        return
    names = {fault.component.node for fault in faults}
    nodes, place, routes = [case.index.nodes[name] for name in sorted(names)], case.place(names), explained(faults)
    first = nodes[0]
    verdict, seen_from_node = _from_the_node(case, first)
    facts = [fact for node in nodes[:MOST_NODES] for fact in _about(case, node)]
    to_kubelets = [route for route in case.passing(Role.KUBELET) if route.check.node in names]
    state = f"are shown as Ready, but the Lease of {first.name}" if nodes[1:] else "is shown as Ready, but its Lease"
    summary = (
        f"{place.text} {state} was last renewed {_age(case, first)} ago: the API server doesn't hear from it, and no "
        f"controller has marked it. {verdict}"
    )
    yield Draft(
        cause=Cause.NODE_STALE_READY,
        key=place.key,
        where=place.where,
        summary=summary.strip(),
        basis=Basis.OBSERVED if verdict else Basis.API,
        faults=faults,
        evidence=[
            found(*facts, *map(str, case.index.inventory.platform.lifecycle or [NO_SIGN]), *seen_from_node),
            Fails(routes, names, most=2),
            Works(to_kubelets, most=1),
        ],
        ruled_out=[
            "a wrong clock, since the Lease didn't move while it was watched",
            *given(to_kubelets, "a dead host"),
        ],
        explains=[pod.workload for pod in case.index.pods.values() if pod.node in names and pod.ready],
        next=[
            case.commands.kubectl("-n", "kube-node-lease", "get", "lease", first.name, "-o", "yaml"),
            case.commands.on_node(first.name, _uplink_command(first)),
        ],
        stopped_calls=[Stop(refs.node(name), refs.API_SERVICE, StepKind.NETWORK) for name in sorted(names)],
        effects=effects(breaks=calls_of(routes), disturbs=names, halts=names),
    )


def gaps(case: Case, _: set[str]) -> Iterator[Gap]:
    for name, node in case.index.nodes.items():
        if (
            node.looks_stale(case.index.inventory.taken)
            and not node.is_virtual
            and name not in case.snapshot.quiet_nodes
        ):
            yield Gap(refs.node(name), "its Lease is old, but wasn't seen to stand still; its clock may be wrong")


def _uplink_command(node: Node) -> str:
    edge = registry.edge_platform(node)
    return edge.uplink_command if edge else KUBELET_LOG


def _age(case: Case, node: Node) -> str:
    seconds = case.index.inventory.taken - (node.lease_renewed or 0)
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 3 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def _about(case: Case, node: Node) -> Iterator[str]:
    watched = case.snapshot.quiet_nodes[node.name]
    yield f"the Lease of {node.name} is {_age(case, node)} old, and wasn't renewed in the {watched:g} s it was watched"
    subject = f"{node.name} is an edge node of {node.edge}, and" if node.edge else node.name
    if node.autonomy:
        yield f"{subject} is marked autonomous ({node.autonomy}), which keeps its pods from being evicted"
    else:
        yield f"{subject} is not marked autonomous"


def _from_the_node(case: Case, node: Node) -> tuple[str, list[str]]:
    """What the node's host agent makes of the way to the cloud, and the facts behind that."""
    own = [route for route in case.probes.all if route.check.source == Vantage(node.name, Network.HOST)]
    to_cloud = [route for route in own if _is_to_the_cloud(route.check)]
    if not to_cloud:
        unknown = "with no agent heard from there, a hub that can't reach the cloud can't be told from a dead link"
        edge = registry.edge_platform(node)
        return "", [unknown] if edge and edge.hub_probe else []
    reached = {route.check.probe.address for route in to_cloud if any(each.connected for each in route.results)}
    hub = next((route.results[-1] for route in own if route.check.probe.protocol is Protocol.HUB), None)
    down = {answer.removesuffix(" down") for answer in hub.answers if answer.endswith(" down")} if hub else set()
    if down:
        facts = [f"its hub says that it can't reach {listed(down)}; its health check says OK regardless"]
    elif hub and hub.connected:
        facts = ["its hub answers, which it does whether or not it reaches the cloud"]
    else:
        facts = ["its hub doesn't answer"] if hub else []
    if not reached:
        dialled = listed(route.check.probe.address for route in to_cloud)
        return f"The link is dead: the host itself can't connect to {dialled}.", facts
    alive = f"The link is alive, as the host connects to {listed(reached)}"
    if down and down.isdisjoint(reached):
        return f"{alive}, but the hub is set to use {listed(down)}, which doesn't answer.", facts
    if down:
        return f"{alive}, so the fault is the hub's: look at its certificate and its log.", facts
    return f"{alive}, so the fault is {'that of the hub or the kubelet' if hub else 'on the node'}.", facts


def _is_to_the_cloud(check: Check) -> bool:
    if check.role is Role.HUB:
        return check.probe.protocol is Protocol.TCP
    return check.role is Role.ENDPOINT and check.service == refs.API_SERVICE


CAUSES = [
    Definition(
        cause=Cause.NODE_STALE_READY,
        means="Ready, though its Lease has long expired",
        detect=detect,
        gaps=gaps,
    )
]
