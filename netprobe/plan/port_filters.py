"""Follow-ups that tell a filtered port from a pod that doesn't answer on it.

They try the same port on other nodes' pod agents. Nothing listens there, so a refusal shows that the way is open.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from netprobe.model import addresses
from netprobe.model.index import Index
from netprobe.model.probe import Outcome, Probe, Protocol
from netprobe.model.snapshot import Check, Network, Observation, Role
from netprobe.plan.checks import RETESTS
from netprobe.routes.probe_route import tally

TRIES_NEARBY = 2
SUSPECTS_PER_AGENT, MOST_FILTERED_PORTS = 16, 4
# A filtered port is tried from this many agents, each to this many peers, to see which nodes have the filter.
MOST_SENDERS, PEERS = 20, 2
LAST_PORT = 65535
# Firewall rules tend to begin and end at these.
LANDMARKS = (1, 53, 54, 80, 443, 1023, 1024, 1025, 8080, 29999, 30000, 32767, 32768, LAST_PORT)
STEPS = (-1000, -100, -10, -1, 1, 10, 100, 1000)

Way = tuple[str, str, int]
"""The sending node, the receiving node and the IP version."""


def port_filter_follow_ups(
    index: Index, seen: Mapping[Check, Observation], failed: list[Observation], is_denied: Callable[[Check], bool]
) -> dict[Check, int]:
    """Map each new check to its number of tries."""
    to_endpoints = [failure for failure in failed if _may_have_been_filtered(index, failure)]
    filtered = [failure.check for failure in failed if _shows_a_filter(failure)]
    if not to_endpoints and not filtered:
        return {}
    open_ways = _open_ways(seen)
    tries = dict.fromkeys(_on_the_same_ways(index, to_endpoints, open_ways, is_denied), RETESTS)
    first_of_port = {check.probe.port: check for check in sorted(filtered, key=_way, reverse=True)}
    for port in sorted(first_of_port)[:MOST_FILTERED_PORTS]:
        tries |= dict.fromkeys(_on_other_ways(port, open_ways), RETESTS)
        if not any(check.role is Role.NEARBY_PORT and check.probe.port == port + 1 for check in seen):
            tries |= dict.fromkeys(_on_nearby_ports(first_of_port[port]), TRIES_NEARBY)
    # A policy on the agents would pass for a filter if it drops, and for an open way if it rejects.
    return {check: count for check, count in tries.items() if check not in seen and not is_denied(check)}


def _may_have_been_filtered(index: Index, failure: Observation) -> bool:
    """Whether a TCP connection from a pod to another node's pod never opened."""
    check = failure.check
    if check.role is not Role.ENDPOINT or check.source.network is not Network.POD or check.node == check.source.node:
        return False
    is_to_pod = bool(check.pod) and check.probe.host not in index.node_at
    return is_to_pod and check.service_port.endswith("/TCP") and not any(result.connected for result in failure.results)


def _shows_a_filter(failure: Observation) -> bool:
    return failure.check.role is Role.SPARE_PORT and not tally(failure).passes


def _open_ways(seen: Mapping[Check, Observation]) -> dict[Way, Check]:
    """Find the probes between pod agents that passed. Where those fail, any other port says nothing new."""
    return {
        _way(check): check
        for check, observation in seen.items()
        if check.role is Role.POD_AGENT and check.source.network is Network.POD and observation.is_clean
    }


def _on_the_same_ways(
    index: Index, failures: list[Observation], open_ways: dict[Way, Check], is_denied: Callable[[Check], bool]
) -> Iterator[Check]:
    by_sender: dict[str, dict[Check, None]] = defaultdict(dict)
    for failure in sorted(failures, key=lambda failure: failure.check.service not in index.clients_of):
        check = failure.check
        chosen, to_agent = by_sender[check.source.node], open_ways.get(_way(check))
        if not to_agent or len(chosen) >= SUSPECTS_PER_AGENT:
            continue
        if is_denied(check):
            # A policy hides the endpoint, but a filter would still stop the clients that the policy admits.
            is_worth_trying = check.service in index.clients_of
        else:
            # A filter that rejects gives the same refusal as an open way to a spare port.
            is_worth_trying = any(result.outcome is not Outcome.REFUSED for result in failure.results)
        if is_worth_trying:
            chosen[_on_port(to_agent, Role.SPARE_PORT, check.probe.port)] = None
    return (check for chosen in by_sender.values() for check in chosen)


def _on_other_ways(port: int, open_ways: dict[Way, Check]) -> Iterator[Check]:
    by_sender: dict[tuple[str, int], list[Check]] = defaultdict(list)
    for (sender, _, family), to_agent in sorted(open_ways.items()):
        by_sender[sender, family].append(to_agent)
    for (sender, _), to_agents in islice(by_sender.items(), MOST_SENDERS):
        # Each takes the peers after itself, so that every node receives some.
        in_turn = sorted(to_agents, key=lambda check: check.node < sender)
        yield from (_on_port(to_agent, Role.SPARE_PORT, port) for to_agent in in_turn[:PEERS])


def _on_nearby_ports(filtered: Check) -> Iterator[Check]:
    port = filtered.probe.port
    for other in sorted({*LANDMARKS, *(port + step for step in STEPS)} - {port}):
        if 0 < other <= LAST_PORT:
            yield _on_port(filtered, Role.NEARBY_PORT, other)


def _on_port(to_agent: Check, role: Role, port: int) -> Check:
    return replace(to_agent, role=role, probe=Probe(Protocol.TCP, to_agent.probe.host, port))


def _way(check: Check) -> Way:
    return check.source.node, check.node, addresses.family(check.probe.host)
