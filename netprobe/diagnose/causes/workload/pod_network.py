"""Pods that fail where their neighbours don't."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Works, failed
from netprobe.diagnose.failing_calls import could_stop
from netprobe.diagnose.harm import is_current, logged_as
from netprobe.diagnose.wording import given, listed, service_name
from netprobe.localise.search import Fault, explained, victims_of
from netprobe.model import addresses, refs
from netprobe.model.inventory import Pod
from netprobe.model.logged import Symptom
from netprobe.model.question import StepKind
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role
from netprobe.platforms import registry
from netprobe.routes.blame import Stop
from netprobe.routes.components import Part

# The CNI adds a pod's address and routes one after the other.
SETTLING_SECONDS = 5
# Some CNIs ignore the nodes' pod ranges altogether.
MOST_IN_RANGE = 0.7


@dataclass
class Flaw:
    """Something wrong with one pod's own network."""

    pod: Pod
    clause: str
    signs: list[str] = field(default_factory=list)
    on_node: str = ""
    """If the repair is on the node, a command to run there."""


def detect(case: Case) -> Iterator[Draft]:
    flaws: dict[str, list[Flaw]] = defaultdict(list)
    for flaw in (*_lost_routes(case), *_lost_host_routes(case), *_foreign_addresses(case), *_exhausted_ports(case)):
        flaws[flaw.pod.workload].append(flaw)
    faults: dict[str, list[Fault]] = defaultdict(list)
    for fault in case.faults_of(Part.CLIENT):
        faults[case.index.pods[fault.component.what].workload].append(fault)
    for workload, own in flaws.items():
        yield _flawed(case, workload, own, faults.pop(workload, []))
    yield from (_fails_alone(case, workload, own) for workload, own in faults.items())


def _running(case: Case) -> Iterator[Pod]:
    for pod in case.index.pods.values():
        is_settled = (
            case.index.inventory.taken - pod.created > SETTLING_SECONDS and pod.ref not in case.snapshot.changed
        )
        if pod.addresses and is_settled and not (pod.ending or pod.skip or pod.host_network):
            yield pod


def _signs(case: Case, pod: Pod, *symptoms: Symptom) -> list[str]:
    lines = case.index.logged_by.get(pod.ref, ())
    current = (logged for logged in lines if logged.symptom in symptoms and is_current(case, pod, logged))
    return [logged_as(case, pod, logged) for logged in current][:1]


def _lost_routes(case: Case) -> Iterator[Flaw]:
    read = case.snapshot.sockets
    # On some networks no pod has a default route.
    if sum(sockets.has_default_route for sockets in read.values()) * 2 <= len(read):
        return
    for pod in _running(case):
        if (sockets := read.get(pod.ref)) and not sockets.has_default_route:
            count = sockets.ever.no_route
            signs = given(count, f"the kernel has counted {count} packets of {pod.name} with no route")
            yield Flaw(pod, "has no default route", signs + _signs(case, pod, Symptom.NO_ROUTE, Symptom.LOOKUP_FAILED))


def _lost_host_routes(case: Case) -> Iterator[Flaw]:
    """A CNI with no bridge gives the host a route to each of its pods."""
    if not registry.pod_network(case.index.inventory.platform).address_claims:
        return
    # An installed agent's routes may be older than the pod.
    suspects = _seen_failing(case) if case.snapshot.installed else case.index.pods.keys()
    pods = filter(None, map(case.index.pods.get, sorted(suspects - set(case.snapshot.changed))))
    for pod in (pod for pod in pods if pod.ready and pod.addresses and not (pod.host_network or pod.ending)):
        facts = case.index.facts(pod.node, Network.HOST)
        if not facts or facts.routed_to is not None:
            continue
        # What is left is the route that discards the unused addresses of the node's own block.
        routes = case.index.routing_table(pod.node).matching(pod.addresses[0])
        if len(routes) == 1 and not routes[0].interface and routes[0].network in case.index.nodes[pod.node].pod_ranges:
            signs = _signs(case, pod, Symptom.CONNECT_TIMEOUT, Symptom.LOOKUP_FAILED)
            clause = f"has no route on {pod.node}, which discards what is sent to {pod.addresses[0]}"
            yield Flaw(pod, clause, signs, on_node="ip route")


def _seen_failing(case: Case) -> set[str]:
    """The pods that probes fail to reach, or whose own connections fail."""
    failing = {route.check.pod for route in explained(case.localised.faults)}
    return failing | {route.check.client for route in victims_of(case.localised.faults)}


def _foreign_addresses(case: Case) -> Iterator[Flaw]:
    """As when a leftover configuration of another CNI comes first in /etc/cni/net.d."""
    failing = _seen_failing(case)
    suspects = [pod for pod in _running(case) if pod.ref in failing or pod.ref in case.index.logged_by]

    def is_in_range(pod: Pod) -> bool:
        ranges = case.index.nodes[pod.node].pod_ranges if pod.node in case.index.nodes else ()
        return any(addresses.within(pod.addresses[0], network) for network in ranges)

    outside = [pod for pod in suspects if pod.node in case.index.nodes and not is_in_range(pod)]
    if outside and registry.pod_network(case.index.inventory.platform).address_claims:
        # Once the pool has no free block, a node borrows addresses from the others' blocks.
        claimed = addresses.Ranges(cidr for node in case.index.nodes.values() for cidr in node.pod_ranges)
        outside = [pod for pod in outside if pod.addresses[0] not in claimed]
    everyone = list(_running(case)) if outside else []
    if sum(map(is_in_range, everyone)) < len(everyone) * MOST_IN_RANGE:
        return
    for pod in outside:
        signs = _signs(case, pod, Symptom.NO_ROUTE, Symptom.CONNECT_TIMEOUT, Symptom.LOOKUP_FAILED)
        ranges = listed(case.index.nodes[pod.node].pod_ranges)
        if ranges and (signs or pod.ref in failing):
            yield Flaw(
                pod,
                f"has the address {pod.addresses[0]}, outside its node's range {ranges}",
                signs,
                "ls /etc/cni/net.d",
            )


def _exhausted_ports(case: Case) -> Iterator[Flaw]:
    for pod in (case.index.pods[ref] for ref in case.index.logged_by if ref in case.index.pods):
        if not pod.ending and (signs := _signs(case, pod, Symptom.NO_FREE_PORT)):
            sockets = case.snapshot.sockets.get(pod.ref)
            if most := max(sockets.outbound if sockets else (), key=lambda each: each.sockets, default=None):
                signs.append(f"it holds at least {most.sockets} sockets to {most.address}:{most.port}")
            yield Flaw(pod, "has no free port left to connect from", signs)


def _flawed(case: Case, workload: str, flaws: list[Flaw], faults: list[Fault]) -> Draft:
    first, pods = flaws[0], [flaw.pod for flaw in flaws]
    services = [each.ref for each in case.index.services_selecting(first.pod)]
    calls = case.index.servers_of.get(workload, [])
    signs = [sign for flaw in flaws for sign in flaw.signs]
    others = f" So do {len(flaws) - 1} more of its pods." if flaws[1:] else ""
    commands = [case.commands.about("delete", first.pod.ref)]
    if first.on_node:
        commands.insert(0, case.commands.on_node(first.pod.node, first.on_node))
    neighbours = case.passing(Role.POD_AGENT, network=Network.POD, touching=[first.pod.node])
    return Draft(
        cause=Cause.POD_NETWORK_BROKEN,
        key=workload,
        where=[workload, *sorted({refs.node(flaw.pod.node) for flaw in flaws if flaw.on_node})],
        summary=f"{first.pod.name}, a pod of {refs.short(workload)} on {first.pod.node}, {first.clause}.{others}",
        does_harm=bool(signs or faults or calls or any(map(case.clients, services))),
        faults=faults,
        evidence=[failed(*signs[:3]), Works(neighbours, [first.pod.node])],
        ruled_out=given(neighbours, f"the network of {first.pod.node}, where other pods get through"),
        explains=services,
        next=commands,
        stopped_calls=[Stop(workload, call.server, StepKind.NETWORK) for call in calls],
        effects=effects(
            breaks=all_calls_to(workload, *services),
            troubles=[pod.ref for pod in pods],
            isolates=[pod.ref for pod in pods],
        ),
    )


def _fails_alone(case: Case, workload: str, faults: list[Fault]) -> Draft:
    routes = victims_of(faults)
    pods = [case.index.pods[ref] for ref in sorted({route.check.client for route in routes})]
    servers = listed((service_name(case.clients_own.call_of[route][1]) for route in routes), 3)
    ways = {(route.check.source, route.check.probe.address) for route in routes}
    beside = [
        route
        for route in case.passing(Role.CLUSTER_IP, Role.ENDPOINT)
        if (route.check.source, route.check.probe.address) in ways
    ]
    contrast = "although netprobe's agent on the same node can" if beside else "while its node's other traffic passes"
    return Draft(
        cause=Cause.POD_NETWORK_BROKEN,
        where=[workload],
        summary=f"{listed((pod.name for pod in pods), 2)} of {refs.short(workload)} can't connect to {servers}, "
        f"{contrast}. Suspect a firewall rule in the pod, or one on its node that names its address.",
        faults=faults,
        evidence=[Works(beside)],
        ruled_out=given(beside, "the server, the Service proxy and the network between the nodes"),
        next=[
            case.commands.on_node(
                pods[0].node, f"{{ sudo nft list ruleset; sudo iptables-save; }} | grep -wF {address}"
            )
            for address in pods[0].addresses[:1]
            if addresses.parse(address)
        ]
        + [case.commands.about("describe", pods[0].ref)],
        effects=effects(troubles=[pod.ref for pod in pods]),
        follows_from=[could_stop(case, route) for route in routes],
    )


CAUSES = [
    Definition(
        cause=Cause.POD_NETWORK_BROKEN,
        means="One workload's pods fail where their neighbours don't",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        parts=(Part.CLIENT,),
    )
]
