"""Nodes that lose packets: by the count of echoes, or so many that TCP's own retries can't hide it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from netprobe.diagnose.bad_links import BadLinks
from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.evidence import failed, worked
from netprobe.diagnose.network_faults import NetworkFault
from netprobe.diagnose.wording import given
from netprobe.localise.faults import nodes_of
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Observation, Role
from netprobe.routes.components import NETWORK_PARTS, Part
from netprobe.routes.measurements import connects, echoes
from netprobe.routes.probe_route import ProbeRoute

# UDP is said to pass if it loses less than this share of what TCP does.
SPARED = 0.25
BY_ADDRESS = "the Service proxy and DNS, since pods are dialled by address"


def detect(case: Case) -> Iterator[Draft]:
    if faults := [fault for fault in case.faults_of(*NETWORK_PARTS) if fault.loss is not None]:
        yield _failing_connections(case, NetworkFault(case, faults, parts=()))
    of_all, of_tcp = case.faults_of(Part.LOSS), case.faults_of(Part.TCP_LOSS)
    # Where echoes are lost, so are connects.
    is_one_fault = bool(nodes_of(of_all) & nodes_of(of_tcp))
    if of_all:
        draft = _lost_echoes(BadLinks(case, Part.LOSS))
        yield replace(draft, faults=[*of_all, *of_tcp]) if is_one_fault else draft
    if of_tcp and not is_one_fault:
        yield _lost_connects(case, BadLinks(case, Part.TCP_LOSS))


def gaps(case: Case, _: set[str]) -> Iterator[Gap]:
    for node in nodes_without_udp(case):
        yield Gap(refs.node(node), "its pods take TCP and no UDP echo, so loss and MTU weren't measured on the way in")
    for node in case.localised.starved_nodes:
        yield Gap(refs.node(node), "its loss and MTU were not judged: the agent was starved of CPU")


def nodes_without_udp(case: Case) -> set[str]:
    """The nodes whose pod agent takes connections, and returned no echo to anyone."""
    trains = case.probes.of_role(Role.ECHO)
    echoing = {route.check.node for route in trains if any(result.connected for result in route.results)}
    connected = {route.check.node for route in case.passing(Role.POD_AGENT, network=Network.POD)}
    return ({route.check.node for route in trains} & connected) - echoing


def _failing_connections(case: Case, fault: NetworkFault) -> Draft:
    loss = max(each.loss or 0 for each in fault.faults)
    return fault.draft(
        Cause.PACKET_LOSS,
        summary=f"About {loss:.0%} of connections through {fault.place.text} fail, and the rest pass.",
        works=fault.elsewhere(Role.POD_AGENT),
        commands=[case.commands.on_node(fault.first_node, "ip -s link; sudo conntrack -S")],
    )


def _lost_echoes(links: BadLinks) -> Draft:
    (lost, sent), (others_lost, others_sent) = _count(links.bad), _count(links.good)
    against = f", against {others_lost / others_sent:.0%} between other nodes" if others_sent else ""
    return links.draft(
        Cause.PACKET_LOSS,
        summary=f"{lost / sent:.0%} of round trips are lost {links.way}{against}.",
        evidence=[
            failed(f"{links.ends(links.bad)}: {lost} of {sent} echoes lost"),
            worked(*given(links.good, f"{links.ends(links.good)}: {others_lost} of {others_sent} lost")),
        ],
        ruled_out=["the MTU, since these packets are small", BY_ADDRESS],
        command=f"ip -s link; tc -s qdisc; {FIREWALL}",
    )


def _lost_connects(case: Case, links: BadLinks) -> Draft:
    (lost, sent), (others_lost, others_sent) = _count(links.bad, connects), _count(links.good, connects)
    pairs = {route.ends for route in links.bad}
    echoes_lost, echoes_sent = _count([route for route in case.probes.of_role(Role.ECHO) if route.ends in pairs])
    udp_passes = echoes_lost < echoes_sent * SPARED * lost / sent
    hint = " UDP passes, so suspect a firewall rule, a rate limit or an offload that hits only TCP."
    return links.draft(
        Cause.PACKET_LOSS,
        summary=f"{lost / sent:.0%} of TCP handshakes lose a packet {links.way}, and wait a second or more for a retry."
        + (hint if udp_passes else ""),
        evidence=[
            failed(f"{links.ends(links.bad)}: {lost} of {sent} connects lost a packet"),
            worked(
                *given(udp_passes, f"UDP between the same pods: {echoes_lost} of {echoes_sent} echoes lost"),
                *given(links.good, f"{links.ends(links.good)}: {others_lost} of {others_sent} connects lost one"),
            ),
        ],
        ruled_out=["a busy program, since the kernel answers these handshakes", BY_ADDRESS],
        command=f"{FIREWALL}; sudo conntrack -S; tc -s qdisc",
    )


def _count(routes: list[ProbeRoute], count: Callable[[Observation], tuple[int, int]] = echoes) -> tuple[int, int]:
    counts = [count(route.observation) for route in routes]
    return sum(lost for lost, _ in counts), sum(sent for _, sent in counts)


CAUSES = [
    Definition(
        cause=Cause.PACKET_LOSS,
        means="A node loses packets",
        detect=detect,
        gaps=gaps,
        lossy_parts=NETWORK_PARTS,
        hits_any_packet=True,
        only_degrades=True,
        needs_no_inventory=True,
    )
]
