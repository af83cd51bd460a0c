"""The oracle for the matrix: every pair of pods is judged by itself, on every range of ports and of addresses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address, summarize_address_range
from itertools import groupby, pairwise, permutations, product

from netprobe.model.flow import Answer, Flow, FlowEnd, Ruling, Stage
from netprobe.model.interception import server_proxy
from netprobe.model.inventory import Inventory
from netprobe.model.network_policy import Block, Direction, Ports, Rule
from netprobe.model.policy_engine import target_ports
from netprobe.model.policy_scope import network
from netprobe.model.rules import Rules
from netprobe.policy.flows import app_protocol_of
from netprobe.policy.judge import Judge
from netprobe.policy.matrix.sides import stand_in
from netprobe.policy.reading.network import PROTOCOLS

LAST_PORT = 65535
ANY_ADDRESS = "cidr/0.0.0.0/0"
PortSet = dict[str, list[tuple[int, int]]]
Span = tuple[str, int, int]


@dataclass(frozen=True)
class Reach:
    source: str
    target: str
    ports: PortSet
    by: tuple[str, ...] = ()
    """The objects that leave it in doubt, if it is."""
    why: str = ""


@dataclass(frozen=True)
class MeshReach:
    source: str
    target: str
    port: int
    ruling: Ruling
    stage: Stage


@dataclass(frozen=True)
class Matrix:
    workloads: list[str]
    allowed: list[Reach]
    unknown: list[Reach]
    mesh: list[MeshReach]


@dataclass(frozen=True)
class _Outcome:
    allowed: PortSet
    unknown: PortSet
    doubt: Ruling | None


def pair_by_pair(inventory: Inventory) -> Matrix:
    judge = Judge(inventory)
    variants: dict[str, dict[object, FlowEnd]] = defaultdict(dict)
    for pod in inventory.pods:
        variants[pod.workload][id(pod)] = FlowEnd(pod)
    ends = {ref: list(found.values()) for ref, found in sorted(variants.items())}
    outcomes = []
    for source, target in permutations(ends, 2):
        outcomes.append((source, target, _outcome(judge, ends[source], ends[target])))
    pieces = _address_pieces(inventory.rules)
    for ref, pods in ends.items():
        outward = [_outcome(judge, pods, [FlowEnd(addresses=(str(first),))]) for first, _ in pieces]
        inward = [_outcome(judge, [FlowEnd(addresses=(str(first),))], pods) for first, _ in pieces]
        outcomes += [(ref, cidr, outcome) for cidr, outcome in _by_range(pieces, outward)]
        outcomes += [(cidr, ref, outcome) for cidr, outcome in _by_range(pieces, inward)]
    allowed, unknown = [], []
    for source, target, outcome in outcomes:
        if outcome.allowed:
            allowed.append(Reach(source, target, outcome.allowed))
        if outcome.doubt:
            unknown.append(Reach(source, target, outcome.unknown, outcome.doubt.by, outcome.doubt.why))
    return Matrix(list(ends), allowed, unknown, list(_through_meshes(judge, ends)))


def _outcome(judge: Judge, clients: list[FlowEnd], servers: list[FlowEnd]) -> _Outcome:
    """A pod on the host network is listed as the policies are written, and as in doubt where CNIs differ on it."""
    allowed: list[Span] = []
    unknown: list[Span] = []
    doubt = None
    for client, server in product(clients, servers):
        client = stand_in(client.pod, "client") if client.pod else client
        server = stand_in(server.pod, "server") if server.pod else server
        as_written = _as_ordinary(client), _as_ordinary(server)
        for protocol, first, last in _spans(judge, client, server):
            ruling = written = _ruling(judge, Flow(client, server, first, protocol))
            if as_written[0] is not client or as_written[1] is not server:
                written = _ruling(judge, Flow(*as_written, first, protocol))
            if written.answer is Answer.ALLOW:
                allowed.append((protocol, first, last))
            if ruling.answer is Answer.UNKNOWN:
                unknown.append((protocol, first, last))
                doubt = doubt or ruling
    return _Outcome(_merged(allowed), _merged(unknown), doubt)


def _as_ordinary(end: FlowEnd) -> FlowEnd:
    return FlowEnd(replace(end.pod, host_network=False)) if end.pod and end.pod.host_network else end


def _ruling(judge: Judge, flow: Flow) -> Ruling:
    egress = judge.network.judge(Direction.EGRESS, flow)
    if egress.denies:
        return egress
    ingress = judge.network.judge(Direction.INGRESS, flow)
    return egress if ingress.answer is Answer.ALLOW else ingress


def _spans(judge: Judge, client: FlowEnd, server: FlowEnd) -> Iterator[Span]:
    """Cut the ports into ranges within which no rule starts or ends, so that one port speaks for each."""
    edges = {protocol: {1, LAST_PORT + 1} for protocol in PROTOCOLS}
    for direction, pod in ((Direction.EGRESS, client.pod), (Direction.INGRESS, server.pod)):
        tiers = judge.network.selecting(direction, pod).values() if pod else ()
        rules = (rule for tier in tiers for policy, _ in tier for rule in policy.rules[direction])
        for ports in (ports for rule in rules for ports in _ports_named_by(rule, judge, server)):
            if not ports.name:
                for protocol in edges.keys() & ({ports.protocol} if ports.protocol else PROTOCOLS):
                    edges[protocol] |= {ports.first, ports.last + 1}
            elif server.pod and (number := server.pod.ports.get(ports.name)):
                edges.get(server.pod.protocols.get(ports.name, "TCP"), set()).update((number, number + 1))
    return ((protocol, first, end - 1) for protocol in PROTOCOLS for first, end in pairwise(sorted(edges[protocol])))


def _ports_named_by(rule: Rule, judge: Judge, server: FlowEnd) -> Iterator[Ports]:
    yield from rule.every_port()
    for backends in (peer.backends for peer in rule.every_peer() if peer.backends):
        for service in judge.network.engine.services_of(backends):
            yield from target_ports(service, server)


def _merged(spans: list[Span]) -> PortSet:
    found: PortSet = {}
    for protocol, first, last in sorted(spans, key=lambda span: (PROTOCOLS.index(span[0]), span[1])):
        ranges = found.setdefault(protocol, [])
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1] = ranges[-1][0], max(ranges[-1][1], last)
        else:
            ranges.append((first, last))
    return found


Piece = tuple[IPv4Address, IPv4Address] | tuple[IPv6Address, IPv6Address]


def _address_pieces(rules: Rules) -> list[Piece]:
    """Cut the addresses into ranges within which no ipBlock starts or ends. IPv6 counts only if one names it."""
    peers = (peer for policy in rules.network for rule in policy.every_rule() for peer in rule.every_peer())
    blocks = [peer.block for peer in peers if peer.block]
    blocks += [Block(cidr) for address_set in rules.address_sets for cidr in address_set.ranges]
    edges = {4: {0, 2**32}, 6: set[int]()}
    for cidr in (network(text) for block in blocks for text in (block.cidr, *block.excepted)):
        edges[cidr.version] |= {0, int(cidr.network_address), int(cidr.broadcast_address) + 1, 2**cidr.max_prefixlen}
    return [
        *((IPv4Address(first), IPv4Address(end - 1)) for first, end in pairwise(sorted(edges[4]))),
        *((IPv6Address(first), IPv6Address(end - 1)) for first, end in pairwise(sorted(edges[6]))),
    ]


def _by_range(pieces: list[Piece], outcomes: list[_Outcome]) -> Iterator[tuple[str, _Outcome]]:
    pairs = zip(pieces, outcomes, strict=True)
    for (_, outcome), group in groupby(pairs, key=lambda pair: (pair[0][0].version, pair[1])):
        run = [piece for piece, _ in group]
        yield from ((f"cidr/{cidr}", outcome) for cidr in summarize_address_range(run[0][0], run[-1][1]))


def _through_meshes(judge: Judge, ends: dict[str, list[FlowEnd]]) -> Iterator[MeshReach]:
    """Judge each known port of each meshed workload, for each client that the network policies let get that far."""
    clients = {ref: found[0] for ref, found in ends.items()} | {ANY_ADDRESS: FlowEnd()}
    for target, (server, *_) in ends.items():
        for known, (source, client) in product(_known_flows(judge, server), clients.items()):
            flow = replace(known, client=client)
            if source != target and server_proxy(flow):
                judgement = judge.judge(flow)
                # The mesh may carry it on another port, which a policy opens or closes.
                if not (_ruling(judge, flow).denies and judgement.of_network().ruling.denies):
                    yield MeshReach(source, target, flow.port, judgement.ruling, judgement.stage)


def _known_flows(judge: Judge, server: FlowEnd) -> list[Flow]:
    """Make a flow to each port that the pod, a Service or the mesh's policies name."""
    if not (pod := server.pod) or not pod.proxy:
        return []
    declared = (number for name, number in pod.ports.items() if name not in pod.protocols and number)
    numbers = {*declared, *judge.engine_of(pod.proxy).ports_in_policies(pod)}
    flows = {number: Flow(FlowEnd(), server, number) for number in numbers}
    for service in judge.inventory.services:
        if not service.selects(pod.namespace, pod.labels):
            continue
        for port in service.ports:
            if port.protocol == "TCP" and (number := port.number_on(pod)):
                flows[number] = Flow(
                    FlowEnd(), server, number, app_protocol=app_protocol_of(port), waypoint=service.waypoint
                )
    return [flow for _, flow in sorted(flows.items())]
