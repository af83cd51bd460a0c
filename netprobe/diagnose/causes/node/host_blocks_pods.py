"""Nodes whose firewall keeps their own pods from the host, and so from whatever runs on its network."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.dns_caches import faults_of_caches
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Callers, Fails, Works
from netprobe.diagnose.wording import given, listed, service_name, verb
from netprobe.localise.search import explained
from netprobe.model import refs
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role
from netprobe.routes.components import Part
from netprobe.routes.probe_route import ProbeRoute

INPUT_RULES = "sudo iptables -nvL INPUT; sudo nft list ruleset | grep -A20 'hook input'"
# A port that is closed to other nodes too, or on which nothing answers, is one of these faults.
WIDER_FAULTS = (Part.ENDPOINT, Part.TARGET, Part.PORT, Part.API_PATH, Part.RESOLVER)


def detect(case: Case) -> Iterator[Draft]:
    of_caches = faults_of_caches(case)
    faults = [fault for fault in case.faults_of(Part.HOST_INPUT) if fault not in of_caches]
    accounted_for = set(explained(case.faults_of(*WIDER_FAULTS))) if faults else set()
    # Hosts often close the ports that only netprobe's follow-ups ask for.
    victims = [
        route for route in explained(faults) if route.check.role is not Role.OWN_HOST and route not in accounted_for
    ]
    if not (nodes := {route.check.source.node for route in victims}):
        return
    faults = [fault for fault in faults if fault.component.node in nodes]
    routes, place = explained(faults), case.place(nodes)
    services = sorted({route.check.service for route in victims} - {""})
    addresses = {route.check.probe.address for route in victims if route.check.role is not Role.CLUSTER_IP}
    passing = [route for route in case.passing(Role.ENDPOINT, Role.RESOLVER) if route.check.probe.address in addresses]
    from_pods = [route for route in passing if route.check.source.network is Network.POD]
    clients = [call for service in services for call in case.clients(service)]
    dns = case.index.dns.ref if case.index.dns else ""
    without_dns = {(dns, route.check.source.node) for route in victims if route.check.role is Role.RESOLVER}
    is_essential = refs.API_SERVICE in services or dns in services
    is_needed = is_essential or any(route.check.client or route.check.url for route in victims)
    yield Draft(
        cause=Cause.HOST_BLOCKS_PODS,
        key=place.key,
        where=place.where,
        summary=f"Pods on {place.text} {verb(victims)} their own host{_extent(routes)}"
        f"{_consequence(services)} Suspect a firewall rule on traffic that comes into the host from its pods.",
        # A firewall that was meant to close the port wouldn't leave it open to other nodes' pods.
        does_harm=bool(clients or is_needed or without_dns or from_pods),
        faults=faults,
        evidence=[Fails(routes), Works(passing), Callers(clients)],
        ruled_out=[
            *given(passing, "the server, which answers others"),
            *given(addresses, "the Service proxy, since the host fails by its own address"),
        ],
        next=[case.commands.on_node(min(nodes), INPUT_RULES)],
        effects=effects(breaks=calls_of(routes) | without_dns),
    )


def _extent(routes: list[ProbeRoute]) -> str:
    ports = {str(route.check.probe.port) for route in routes if route.check.role is not Role.CLUSTER_IP}
    return f", on port{'s' if len(ports) > 1 else ''} {listed(ports)}" if ports else ""


def _consequence(services: list[str]) -> str:
    return f", so their calls to {listed(map(service_name, services), 3)} fail." if services else "."


CAUSES = [
    Definition(
        cause=Cause.HOST_BLOCKS_PODS,
        means="A node's pods can't reach their own host",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        parts=(Part.HOST_INPUT,),
        spreads_to_services=True,
    )
]
