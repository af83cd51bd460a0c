"""Faults that the survey itself has hidden. The bridge CNI puts these right whenever it adds a pod."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, finding_id, listed
from netprobe.diagnose.clues import IP_FORWARD
from netprobe.model.facts import Facts
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role


class Repair(NamedTuple):
    was: str
    command: str
    """To find what broke it."""


def drafts(case: Case) -> Iterator[Draft]:
    nodes = defaultdict(set)
    for vantage, agent in case.index.agents.items():
        if agent.earlier_facts and agent.facts and vantage.node in case.index.nodes:
            for repair in _repairs(case, vantage.node, agent.earlier_facts, agent.facts):
                nodes[repair].add(vantage.node)
    return (_draft(case, repair, names) for repair, names in nodes.items())


def _repairs(case: Case, node: str, before: Facts, after: Facts) -> Iterator[Repair]:
    if (before.sysctls.get(IP_FORWARD), after.sysctls.get(IP_FORWARD)) == ("0", "1"):
        yield Repair(
            "net.ipv4.ip_forward was 0", "grep -rs ip_forward /etc/sysctl.conf /etc/sysctl.d /usr/lib/sysctl.d"
        )
    to_pods = {route.interface for route in after.routes if route.network in case.index.nodes[node].pod_ranges}
    in_use = any(
        pod.node == node and pod.addresses and not pod.host_network and not pod.ending
        for pod in case.index.pods.values()
    )
    for interface in before.interfaces if in_use else ():
        if not interface.up and interface.name in to_pods:
            yield Repair(
                f"the pod bridge {interface.name} was down", f"sudo journalctl -g {shlex.quote(interface.name)}"
            )


def _draft(case: Case, repair: Repair, nodes: set[str]) -> Draft:
    place, flowing = case.place(nodes), case.passing(Role.POD_AGENT, network=Network.POD, touching=nodes)
    finding = Finding(
        finding_id(Cause.FORWARDING_BROKEN, place.key),
        Cause.FORWARDING_BROKEN,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        f"Pod traffic wasn't being forwarded on {place.text}: {repair.was}. Starting netprobe's pod made the CNI put "
        "that right, so traffic flows until whatever broke it does so again.",
        tuple(evidence.found(f"{repair.was} on {listed(nodes)} before netprobe's pod started, and not after")),
        tuple(evidence.given(flowing, "the overlay, which carries pod traffic now")),
        next=(case.commands.on_node(min(nodes), repair.command),),
    )
    return Draft(finding, impairs=nodes)
