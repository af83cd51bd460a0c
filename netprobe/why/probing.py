"""Where to probe a route from, and with what."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from netprobe.graph.readings import tally
from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.inventory import Pod
from netprobe.model.messages import MAX_IN_FLIGHT, Order
from netprobe.model.probe import Probe, Protocol
from netprobe.model.question import Route
from netprobe.model.snapshot import AgentState, Check, Network, Observation, Role, Vantage
from netprobe.model.url import parse_url
from netprobe.plan import checks
from netprobe.plan.nodes import shuffled
from netprobe.plan.sweep import TARGET_TIMEOUT, is_probed, to_service
from netprobe.policy.detection import DETECTION_SECONDS, waits_for_client
from netprobe.policy.judge import Judge

MOST_AT_EACH_END = 6
# With fewer, a fault between two nodes can't be put down to either.
FEWEST_NODES = 4
ATTEMPTS_FROM_INSIDE = 2
# An endpoint that isn't probed leaves the answer inconclusive, so this is as many as an agent tries at once.
MOST_ENDPOINTS_PROBED = MAX_IN_FLIGHT
CANT_RUN = (AgentState.NO_IMAGE, AgentState.NO_ROOM, AgentState.REFUSED, AgentState.FAILED, AgentState.ABSENT)


def senders(index: Index, route: Route) -> list[Pod]:
    """Those in trouble first."""
    return sorted(index.pods_of.get(route.client, ()), key=lambda pod: (not pod.addresses, not pod.trouble, pod.name))


def vantages(index: Index, route: Route) -> list[Vantage]:
    if refs.kind(route.client) == "node":
        return [Vantage(refs.short(route.client), Network.HOST)]
    found = (_vantage(pod) for pod in senders(index, route) if pod.node)
    return list(dict.fromkeys(found))[:MOST_AT_EACH_END]


def nodes_for(index: Index, route: Route) -> set[str]:
    port = index.port(route.server, route.port)
    backends = list(dict.fromkeys(endpoint.node for endpoint in port.endpoints)) if port else []
    wanted = {*(vantage.node for vantage in vantages(index, route)), *backends[:MOST_AT_EACH_END]} & index.nodes.keys()
    fit = (node.name for node in index.nodes.values() if not node.unfit and node.ready == "True")
    spare = sorted(set(fit) - wanted, key=shuffled)
    return wanted | set(spare[: max(FEWEST_NODES - len(wanted), 1)])


def beyond_the_sweep(index: Index, route: Route) -> dict[Check, Order]:
    """What a sweep leaves out: it probes Services from pods alone, and only a few endpoints from each."""
    service, port = index.services.get(route.server), index.port(route.server, route.port)
    if not service or not port or not is_probed(service, port):
        return {}
    return {
        check: Order(check.probe)
        for source in filter(index.answers, vantages(index, route))
        for check in to_service(index, source, service, port, turn=0, most=MOST_ENDPOINTS_PROBED)
        if source.network is Network.HOST or check.role is Role.ENDPOINT
    }


def chosen(index: Index, route: Route, observations: Iterable[Observation]) -> tuple[Pod | None, Vantage | None]:
    """The sender whose path is walked: the one whose node fails most of it, if any does."""
    ours = [one for one in observations if one.check.service == route.server or one.check.url in route.targets]

    def rank(vantage: Vantage) -> tuple[int, bool, bool]:
        # An agent's silence may be its node's fault. One that can't run shows nothing at all.
        agent = index.agents.get(vantage)
        failing = sum(bool(tally(one).failures) for one in ours if one.check.source == vantage)
        return failing, bool(agent and agent.state not in CANT_RUN), not index.answers(vantage)

    vantage = max(vantages(index, route), key=rank, default=None)
    pods = senders(index, route)
    return next((pod for pod in pods if _vantage(pod) == vantage), pods[0] if pods else None), vantage


def from_inside(index: Index, route: Route, pod: Pod) -> dict[Check, Order]:
    return {check: Order(check.probe, ATTEMPTS_FROM_INSIDE) for check in _from_inside(index, route, pod)}


def _vantage(pod: Pod) -> Vantage:
    return Vantage(pod.node, Network.HOST if pod.host_network else Network.POD)


def _from_inside(index: Index, route: Route, pod: Pod) -> Iterator[Check]:
    source, service, port = _vantage(pod), index.services.get(route.server), index.port(route.server, route.port)
    if service and port and not is_probed(service, port):
        return
    endpoints = [endpoint for endpoint in port.endpoints if endpoint.ready][:MOST_ENDPOINTS_PROBED] if port else []
    meshed, judge = bool(pod.proxy) or any(map(index.is_meshed, endpoints)), Judge(index.inventory)
    waits = port and any(
        waits_for_client(judge, port, index.pods[one.pod], one.port) for one in endpoints if one.pod in index.pods
    )

    def patient(probe: Probe) -> Probe:
        """A proxy that waits for the client's first bytes decides nothing until it gives up."""
        listen = DETECTION_SECONDS + 1.5 if waits else 1.5
        return (
            replace(probe, listen=listen, timeout=listen + 0.5) if meshed and probe.protocol is Protocol.TCP else probe
        )

    whole = parse_url(route.url, TARGET_TIMEOUT) if route.url else None
    if service and port:
        for address in () if port.skip_cluster_ip else service.cluster_ips[:1]:
            probe = patient(checks.probe_of(index, service, port, address, port.port, meshed))
            yield Check(source, Role.CLUSTER_IP, probe, "", service.ref, port.key, meshed=meshed)
        for one in endpoints:
            probe = patient(checks.probe_of(index, service, port, one.address, one.port, meshed))
            yield Check(source, Role.ENDPOINT, probe, one.node, service.ref, port.key, one.pod, meshed=meshed)
        if route.name and not whole and not service.is_dns:
            number = port.port if service.cluster_ips or not endpoints else endpoints[0].port
            whole = replace(checks.probe_of(index, service, port, route.name, number, meshed), timeout=TARGET_TIMEOUT)
    if whole:
        probe = replace(patient(whole), use_proxy=True)
        yield Check(source, Role.TARGET, probe, service=service.ref if service else "", url=route.url, meshed=meshed)
