"""Hosts that reach each other, while the tunnels or routes that carry their pods' traffic don't work."""

from collections.abc import Iterator

from netprobe.diagnose.case import EVERYWHERE, Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.network_faults import BY_OWN_ADDRESS, NetworkFault, dead
from netprobe.diagnose.wording import given, listed
from netprobe.model import addresses
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role
from netprobe.platforms import registry
from netprobe.routes.components import FROM_THE_HOST, Part

PARTS = (Part.TUNNEL, Part.ROUTE)


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := dead(case, *PARTS)):
        return
    fault = NetworkFault(case, faults, PARTS)
    hosts, facts = fault.between_hosts(), [clue.text for clue in fault.clues]
    if all(each.component.scope == FROM_THE_HOST for each in faults):
        summary = f"Host-network programs on {fault.place.text} can't reach other nodes' pods"
    else:
        is_partial = all(addresses.is_range(each.component.scope) for each in faults)
        summary = f"{'Some pod' if is_partial else 'Pod'} traffic doesn't pass {_between(fault)}"
        if case.index.tunnels.are_partial and len(ways := _ways(case, fault)) == 1:
            summary += " where a tunnel carries it" if ways.pop() else " where no tunnel carries it"
    summary += ", although the hosts reach each other" if hosts else ""
    summary += f": {facts[0]}." if facts else "."
    ruled_out = given(hosts, "the network between the hosts")
    command = "ip -d link; ip route; ip neigh" if facts else f"{FIREWALL}; ip rule; bridge fdb"
    if registry.routes_by_bgp(case.index.inventory.platform) and any(clue.is_missing_route for clue in fault.clues):
        by_bgp = "those routes come by BGP, which needs TCP port 179 open between the hosts"
        facts[1:1] = [by_bgp, *_bgp_sessions(case, fault.nodes)]
        command, ruled_out = f"ss -tan '( sport = 179 or dport = 179 )'; {FIREWALL}", []
    checks = [route.check for route in fault.routes]
    fails_to_gateway = any(check.role is Role.GATEWAY and check.source.network is Network.HOST for check in checks)
    yield fault.draft(
        Cause.OVERLAY_BROKEN,
        summary=summary,
        facts=facts or given(fault.has_host_facts, _nothing_amiss(case, fault)),
        works=hosts,
        ruled_out=[
            *ruled_out,
            *given(fails_to_gateway, "forwarding, which the path to a pod gateway doesn't use"),
            BY_OWN_ADDRESS,
        ],
        commands=[*case.commands.cni_logs(fault.first_node), case.commands.on_node(fault.first_node, command)],
    )


def _between(fault: NetworkFault) -> str:
    pairs = {route.ends for route in fault.routes if route.check.role is Role.POD_AGENT}
    pairs = pairs or {route.ends for route in fault.routes if route.check.role is Role.ENDPOINT}
    if len(pairs) == 1 and len(min(pairs)) == 2:
        return f"between {' and '.join(sorted(*pairs))}"
    return "between any two nodes" if fault.place.key == EVERYWHERE else f"to or from {fault.place.text}"


def _nothing_amiss(case: Case, fault: NetworkFault) -> str:
    suspects = {
        False: "a network that drops pods' addresses (a cloud's source and destination check does), a firewall",
        True: "a firewall on the tunnel",
    }
    suspect = " or ".join(suspects[has_tunnel] for has_tunnel in sorted(_ways(case, fault)))
    return f"nothing amiss in the hosts' main routes and devices; suspect {suspect}, or a routing rule"


def _ways(case: Case, fault: NetworkFault) -> set[bool]:
    """Whether a tunnel joins them, for each pair of nodes that fails."""
    pairs = {route.ends for route in fault.routes if len(route.ends) == 2}
    return {case.index.tunnels.join(*pair) for pair in pairs} or {not case.index.tunnels.are_unusual}


def _bgp_sessions(case: Case, nodes: set[str]) -> list[str]:
    """Say what is wrong with these hosts' BGP, where other hosts show what is usual."""
    hosts = {name: facts.bgp_peers for name in case.index.nodes if (facts := case.index.facts(name, Network.HOST))}
    speakers = {name: peers for name, peers in hosts.items() if peers is not None}
    if not speakers:
        return []
    own = sorted(nodes & hosts.keys())
    silent, alone = [name for name in own if name not in speakers], [name for name in own if speakers.get(name) == ()]
    return [
        *given(silent, f"nothing listens on BGP's port on {listed(silent)}"),
        *given(alone, f"no BGP session is established on {listed(alone)}"),
    ]


CAUSES = [
    Definition(
        cause=Cause.OVERLAY_BROKEN,
        means="Hosts talk, but pod traffic between them doesn't arrive",
        detect=detect,
        parts=PARTS,
        needs_no_inventory=True,
    )
]
