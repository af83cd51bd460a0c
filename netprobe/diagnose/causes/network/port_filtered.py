"""Ports that fail across nodes while others pass."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.causes.network.packet_loss import nodes_without_udp
from netprobe.diagnose.commands import FIREWALL_RULES
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, Works
from netprobe.diagnose.network_faults import blamed_nodes
from netprobe.diagnose.packet_traces import trace_packets
from netprobe.diagnose.port_ranges import describe_ranges
from netprobe.diagnose.wording import given, listed
from netprobe.localise.search import Fault, explained
from netprobe.model.inventory import Dependency
from netprobe.model.question import StepKind
from netprobe.model.report import Cause
from netprobe.model.snapshot import Check, Network, Role
from netprobe.routes.blame import Stop
from netprobe.routes.components import FIRST_HIGH_PORT, LOW_PORTS, Part
from netprobe.routes.probe_route import ProbeRoute

# The rule may name a range or a protocol, and not the port.
FIND_THE_RULE = f"{FIREWALL_RULES} | grep -i -e dport -e drop -e reject | grep -v KUBE-"


def detect(case: Case) -> Iterator[Draft]:
    faults = case.faults_of(Part.PORT)
    routes = explained(faults)
    hidden = _calls_behind_policies(case, routes)
    checks = [*(route.check for route in routes if route.check.role is Role.ENDPOINT), *hidden.values()]
    # A port that is filtered only where nothing uses it does no harm.
    if not checks:
        return
    nodes = _filtering_nodes(case, faults)
    place, services = case.place(nodes), sorted({check.service for check in checks} - {""})
    hosts = {check.probe.host for check in checks}
    ports = {f"{check.probe.port}/{check.service_port.partition('/')[2].lower() or 'tcp'}" for check in checks}
    subject = f"Ports {listed(ports)} are" if len(ports) > 1 else f"Port {min(ports)} is"
    summary = f"{subject} blocked in traffic to or from {place.text}, while other ports pass."
    commands = [FIND_THE_RULE]
    on_agents = [route for route in routes if route.check.role is Role.SPARE_PORT]
    are_low = any(fault.component.what == LOW_PORTS for fault in faults)
    if ranges := describe_ranges(case, on_agents):
        summary += f" {ranges}"
    elif all(port.endswith("/udp") for port in ports) and nodes <= nodes_without_udp(case):
        summary += " netprobe's own UDP echoes fail too, so suspect a rule on all UDP."
    elif are_low and len({check.probe.port for check in checks}) > 1:
        summary += f" No port below {FIRST_HIGH_PORT} that was tried passes: suspect a rule that admits only high ones."
    elif len(hosts) == 1 and not on_agents and not _is_reached(case, min(hosts), nodes):
        summary += f" Only {min(hosts)} has that port, so it may be the address that is blocked."
        commands.append(
            f"ip route get {shlex.quote(min(hosts))}; {FIREWALL_RULES} | grep -wF {shlex.quote(min(hosts))}"
        )
    others, traced = case.passing(Role.POD_AGENT, network=Network.POD, touching=nodes), trace_packets(case, routes)
    is_called = any(map(case.clients, services)) or any(check.client for check in checks)
    yield Draft(
        cause=Cause.PORT_FILTERED,
        key=place.key,
        where=[*place.where, *services],
        summary=summary + traced.verdict,
        # Firewalls close hosts' own ports on purpose all the time.
        does_harm=is_called or not hosts <= case.index.node_at.keys(),
        faults=faults,
        evidence=[traced.facts, Fails(routes), Works(others, nodes)],
        ruled_out=[
            *given(on_agents, "the Service's pods, since the port fails on netprobe's own pods too"),
            *given(others, "the overlay and forwarding, which carry other ports"),
            *traced.ruled_out,
        ],
        explains=[call.client for call in hidden],
        next=traced.next or [case.commands.on_node(min(nodes), command) for command in commands],
        stopped_calls=[Stop(call.client, call.server, StepKind.NETWORK, call.port) for call in hidden],
        effects=effects(breaks=calls_of(routes) | {(check.service, check.source.node) for check in hidden.values()}),
    )


def _filtering_nodes(case: Case, faults: list[Fault]) -> set[str]:
    nodes: set[str] = set()
    for port in {fault.component.what for fault in faults}:
        nodes |= blamed_nodes([fault for fault in faults if fault.component.what == port], case.index)[0]
    return nodes


def _calls_behind_policies(case: Case, routes: list[ProbeRoute]) -> dict[Dependency, Check]:
    """Find the calls that cross the filter, to endpoints that a policy hides from the agents. Each has such a probe."""
    filtered = {_way_and_port(route.check) for route in routes if route.check.role is Role.SPARE_PORT}
    calls = {}
    for check in (route.check for route in case.probes.blocked) if filtered else ():
        if check.role is not Role.ENDPOINT or not check.service_port.endswith("/TCP"):
            continue
        if _way_and_port(check) in filtered:
            for call in case.clients(check.service, [int(check.service_port.partition("/")[0])]):
                if any(pod.node == check.source.node for pod in case.live_pods(call.client)):
                    calls[call] = check
    return calls


def _way_and_port(check: Check) -> tuple[str, str, int]:
    return check.source.node, check.node, check.probe.port


def _is_reached(case: Case, host: str, nodes: set[str]) -> bool:
    passing = (route.check for route in case.passing(Role.ENDPOINT))
    return any(check.probe.host == host and check.source.node in nodes - {check.node} for check in passing)


CAUSES = [
    Definition(
        cause=Cause.PORT_FILTERED,
        means="One port, or a range, fails across nodes",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        parts=(Part.PORT,),
        spreads_to_services=True,
    )
]
