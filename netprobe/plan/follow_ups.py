"""Later rounds: each failure again, beside probes that differ from it in one thing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from netprobe.graph.quality import is_lossy
from netprobe.graph.readings import tally
from netprobe.model import addresses
from netprobe.model.index import Index
from netprobe.model.messages import Order
from netprobe.model.probe import Outcome, Protocol
from netprobe.model.survey import Check, Network, Observation, Role, Vantage
from netprobe.plan import checks
from netprobe.plan.side import side_follow_ups

RETESTS = 3
# A path that fails only sometimes takes more tries to tell from bad luck.
TRIES_FOR_A_RATE = 12
TRIES_IN_DOUBT = 32
# Of 12, this many failures are too many for bad luck, and too few to convict.
DOUBTFUL_FAILURES = range(2, 7)
CHECKS_PER_AGENT = 160
BACKENDS = 32
# If an agent has more failures than it may retest in one round, those that speak of whole nodes go first.
URGENCY = [Role.POD_AGENT, Role.KUBELET, Role.HOST_AGENT, Role.GATEWAY, Role.TARGET, Role.RESOLVER, Role.CLUSTER_IP]


def follow_ups(index: Index, observations: Iterable[Observation]) -> dict[Check, Order]:
    seen = {observation.check: observation for observation in observations}
    failed = [observation for observation in seen.values() if tally(observation).failures]
    failed.sort(key=lambda one: URGENCY.index(one.check.role) if one.check.role in URGENCY else len(URGENCY))
    dead_ends = {(one.check.source, one.check.service) for one in failed if one.check.role is Role.ENDPOINT}
    tries: dict[Check, int] = {}
    for observation in failed:
        check = observation.check
        if not observation.again:
            tries[check] = RETESTS
        elif tally(observation).passes and not (
            check.role is Role.CLUSTER_IP and (check.source, check.service) in dead_ends
        ):
            tries[check] = _tries_for_a_rate(observation) - len(observation.again)
        tries |= {pair: RETESTS for pair in _pairs(index, check) if pair not in seen}
    for observation in seen.values():
        # Three passes in a row are no rarity on a path that loses half.
        if observation.again and not tally(observation).failures and tally(replace(observation, again=())).failures:
            tries[observation.check] = TRIES_FOR_A_RATE - len(observation.again)
        tries |= {check: RETESTS for check in _about_health(observation) if check not in seen or not seen[check].again}
    tries |= _where_packets_are_lost(seen.values(), failed) | side_follow_ups(index, seen)
    load: Counter[Vantage] = Counter()
    orders = {}
    for check, count in tries.items():
        if count > 0 and index.answers(check.source) and load[check.source] < CHECKS_PER_AGENT:
            load[check.source] += 1
            orders[check] = Order(check.probe, count, spacing=0.6 / count)
    return orders


def _where_packets_are_lost(observations: Iterable[Observation], failed: list[Observation]) -> dict[Check, int]:
    """There, three failures in a row can be chance."""
    lossy = {node for one in observations if is_lossy(one) for node in (one.check.source.node, one.check.node)}
    return {
        one.check: TRIES_FOR_A_RATE - len(one.again)
        for one in failed
        if lossy and not tally(one).passes and (not one.check.node or lossy & {one.check.source.node, one.check.node})
    }


def _tries_for_a_rate(observation: Observation) -> int:
    doubtful = len(observation.again) >= TRIES_FOR_A_RATE and len(tally(observation).failures) in DOUBTFUL_FAILURES
    return TRIES_IN_DOUBT if doubtful else TRIES_FOR_A_RATE


def _pairs(index: Index, check: Check) -> Iterator[Check]:
    source, family = check.source, addresses.family(check.probe.host)
    host, own_host = Vantage(source.node, Network.HOST), Vantage(check.node, Network.HOST)
    if check.role is Role.POD_AGENT and source.network is Network.POD:
        # From the host, nothing is forwarded at this end. To the gateway, nothing is at the far end.
        if index.answers(host):
            yield replace(check, source=host)
        yield from checks.to_gateway(index, host if index.answers(host) else source, check.node, family)
    elif check.role is Role.ENDPOINT and index.answers(own_host):
        yield replace(check, source=own_host)
    elif check.role is Role.CLUSTER_IP and (port := index.port(check.service, check.service_port)):
        service = index.services[check.service]
        for endpoint in index.backends(check.service, check.service_port, source.node, family)[:BACKENDS]:
            yield from checks.to_endpoint(index, source, service, port, endpoint)
        # Where the sweep took a sample, this finds all the nodes that share the fault.
        for other in index.sources:
            if other.network is source.network:
                yield from checks.to_cluster_ips(index, other, service, port)


def _about_health(observation: Observation) -> Iterator[Check]:
    """A gRPC endpoint that was reached and didn't say SERVING: ask again, or in case it wants TLS, ask that way."""
    check, outcomes = observation.check, {result.outcome for result in observation.results}
    if check.role is Role.ENDPOINT and check.probe.protocol is Protocol.GRPC:
        if Outcome.NOT_SERVING in outcomes:
            yield check
        elif outcomes <= {Outcome.RESET, Outcome.PROTOCOL_ERROR} or (check.meshed and tally(observation).failures):
            yield replace(check, probe=replace(check.probe, tls=True))
