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
from netprobe.diagnose.wording import given, listed
from netprobe.localise.search import explained
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role
from netprobe.routes.components import FIRST_HIGH_PORT, LOW_PORTS, Part

# The rule may name a range or a protocol, and not the port.
FIND_THE_RULE = f"{FIREWALL_RULES} | grep -i -e dport -e drop -e reject | grep -v KUBE-"


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.PORT)):
        return
    routes, filtered = explained(faults), {fault.component.what for fault in faults}
    nodes: set[str] = set()
    for port in filtered:
        nodes |= blamed_nodes([fault for fault in faults if fault.component.what == port], case.index)[0]
    checks = [route.check for route in routes if route.check.role is Role.ENDPOINT]
    place, services = case.place(nodes), sorted({check.service for check in checks})
    hosts = {check.probe.host for check in checks}
    ports = {f"{check.probe.port}/{check.service_port.partition('/')[2].lower()}" for check in checks}
    subject = f"Ports {listed(ports)} are" if len(ports) > 1 else f"Port {min(ports)} is"
    summary = f"{subject} blocked in traffic to or from {place.text}, while other ports pass."
    commands = [FIND_THE_RULE]
    if all(port.endswith("/udp") for port in ports) and nodes <= nodes_without_udp(case):
        summary += " netprobe's own UDP echoes fail too, so suspect a rule on all UDP."
    elif LOW_PORTS in filtered and len({check.probe.port for check in checks}) > 1:
        summary += f" No port below {FIRST_HIGH_PORT} that was tried passes: suspect a rule that admits only high ones."
    elif len(hosts) == 1 and not _is_reached(case, min(hosts), nodes):
        summary += f" Only {min(hosts)} has that port, so it may be the address that is blocked."
        commands.append(
            f"ip route get {shlex.quote(min(hosts))}; {FIREWALL_RULES} | grep -wF {shlex.quote(min(hosts))}"
        )
    others, traced = case.passing(Role.POD_AGENT, network=Network.POD, touching=nodes), trace_packets(case, routes)
    yield Draft(
        cause=Cause.PORT_FILTERED,
        key=place.key,
        where=[*place.where, *services],
        summary=summary + traced.verdict,
        # Firewalls close hosts' own ports on purpose all the time.
        does_harm=not hosts <= case.index.node_at.keys() or any(map(case.clients, services)),
        faults=faults,
        evidence=[traced.facts, Fails(routes), Works(others, nodes)],
        ruled_out=[*given(others, "the overlay and forwarding, which carry other ports"), *traced.ruled_out],
        next=traced.next or [case.commands.on_node(min(nodes), command) for command in commands],
        effects=effects(breaks=calls_of(routes)),
    )


def _is_reached(case: Case, host: str, nodes: set[str]) -> bool:
    passing = (route.check for route in case.passing(Role.ENDPOINT))
    return any(check.probe.host == host and check.source.node in nodes for check in passing)


CAUSES = [
    Definition(
        cause=Cause.PORT_FILTERED,
        means="One port, or all below 1024, fail across nodes",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        parts=(Part.PORT,),
        spreads_to_services=True,
    )
]
