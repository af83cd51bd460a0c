"""Finds the failures that say nothing about the network, above all those that a policy or a mesh causes on purpose.

An agent has its own labels and identity, so its being denied says nothing about the user's workloads, and nothing
about a node. Where the policies' answer is unknown, a failure counts only if another agent got through the same way.
"""

from netprobe.model.flow import Answer, Ruling, Stage
from netprobe.model.index import Index
from netprobe.model.probe import Outcome, Phase, Protocol, host_port
from netprobe.model.snapshot import Check, Network, Role
from netprobe.policy.agents import AgentJudge
from netprobe.routes.probe_route import Excuse, ProbeRoute
from netprobe.routes.results import is_refusal

REFUSED_BY_PROXY = Ruling(Answer.UNKNOWN, "its mesh proxy refuses them")
# With two of three endpoints gone, one route in 17,000 fails as many by chance.
TRIES_UNDER_CHURN = 24


def mark_blocked(routes: list[ProbeRoute], index: Index, agents: AgentJudge, unknown_allows: bool) -> None:
    """Set `blocked_by` on each failing route to the ruling that may have stopped the agent.

    With `unknown_allows`, a policy that only may deny a pod agent excuses nothing. It still excuses a host, whose
    source address isn't known, and which policies that go by address commonly keep out.
    """
    passing = [route.check for route in routes if route.passes]
    failing = [route for route in routes if route.failures]
    admitted = {_as_policies_see_it(check) for check in passing if check.source.node != check.node}
    reached = {(check.source, check.probe.address, check.service_port) for check in passing}
    blocked_addresses = {}
    for route in failing:
        check, ruling = route.check, _ruling_against(route, agents) or by_own_firewall(route, index)
        if not ruling:
            continue
        is_assumed_open = (
            unknown_allows and ruling.by and check.source.network is Network.POD and not _fails_by_refusal(route)
        )
        # A policy sees a ClusterIP's packets only once they are addressed to an endpoint.
        backends = _backends(check, index)
        reaches_backends = backends and all(
            (check.source, backend, check.service_port) in reached for backend in backends
        )
        if ruling.denies or not (is_assumed_open or reaches_backends or _as_policies_see_it(check) in admitted):
            route.blocked_by = blocked_addresses[check.probe.address, check.source.network] = ruling
    for route in failing:
        for backend in _backends(route.check, index):
            # A policy that keeps other hosts out still admits the backend's own.
            if not route.blocked_by and (route.check.source, backend, route.check.service_port) not in reached:
                route.blocked_by = blocked_addresses.get((backend, route.check.source.network))


def by_own_firewall(route: ProbeRoute, index: Index) -> Ruling | None:
    """Return a doubt if the connection is dropped, and a pod at either end has a firewall to itself."""
    check = route.check
    if not all(failure.outcome is Outcome.TIMEOUT and not failure.connected for failure in route.failures):
        return None
    servers = [end.pod for end in index.backends_of(check)] if check.role is Role.CLUSTER_IP else [check.pod]
    for pod in filter(None, map(index.pods.get, (check.client, *servers))):
        if pod.own_firewall:
            return Ruling(Answer.UNKNOWN, f"{pod.name} has a {pod.own_firewall} of its own, which netprobe can't read")
    return None


def mark_excused(routes: list[ProbeRoute], index: Index) -> None:
    """Set `excuse` on each failing route that a rollout, or the probe's own choice of protocol, accounts for."""
    tls_ports = {_port(route.check) for route in routes if route.check.probe.tls and route.passes}
    for route in routes:
        check = route.check
        if not route.failures:
            continue
        # A proxy fails a plain request to a server that wants TLS just as it does one to a server that is down.
        is_plain_to_tls = check.meshed and not check.probe.tls and _port(check) in tls_ports
        if is_plain_to_tls and all(failure.proxy for failure in route.failures):
            route.excuse = Excuse.WANTS_TLS
        elif index.may_drop_some(check) and (route.passes or route.attempts < TRIES_UNDER_CHURN):
            route.excuse = Excuse.CHURN


def _port(check: Check) -> tuple[str, str]:
    return check.service, check.service_port


def _backends(check: Check, index: Index) -> list[str]:
    """The addresses, with ports, that a probe of a ClusterIP may end up at."""
    if check.role is not Role.CLUSTER_IP:
        return []
    endpoints = index.backends_of(check)
    return [host_port(endpoint.address, endpoint.port) for endpoint in endpoints]


def _as_policies_see_it(check: Check) -> tuple[object, ...]:
    """A key that is equal for probes which a policy would treat alike."""
    if check.role is Role.POD_AGENT:
        return check.source.network, check.role
    return check.source.network, check.role, check.probe


def _fails_by_refusal(route: ProbeRoute) -> bool:
    return any(is_refusal(route.check, failure) for failure in route.failures)


def _ruling_against(route: ProbeRoute, agents: AgentJudge) -> Ruling | None:
    """The ruling that fits the way in which the probe failed: a denial if there is one, else a doubt."""
    check = route.check
    if _fails_by_refusal(route):
        rulings = [*(judgement.rulings[Stage.MESH] for judgement in agents.of(check)), REFUSED_BY_PROXY]
    elif all(failure.connected for failure in route.failures):
        rulings = [judgement.rulings[Stage.MESH] for judgement in agents.of(check)]
    else:
        is_lookup = check.probe.protocol is Protocol.DNS and not check.probe.host
        is_unresolved = is_lookup or all(failure.phase is Phase.RESOLVE for failure in route.failures)
        judgements = agents.of_lookups(check.source) if is_unresolved else agents.of(check)
        rulings = [judgement.of_network().ruling for judgement in judgements]
    against = [ruling for ruling in rulings if ruling.answer is not Answer.ALLOW]
    return min(against, key=lambda ruling: not ruling.denies, default=None)
