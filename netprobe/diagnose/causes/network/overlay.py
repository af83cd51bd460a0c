"""Hosts that reach each other, while the tunnels or routes that carry their pods' traffic don't work."""

from collections.abc import Iterator

from netprobe.diagnose.case import EVERYWHERE, Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.network_faults import BY_OWN_ADDRESS, NetworkFault, dead
from netprobe.diagnose.wording import given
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
    summary += ", although the hosts reach each other" if hosts else ""
    summary += f": {facts[0]}." if facts else "."
    ruled_out = given(hosts, "the network between the hosts")
    command = "ip -d link; ip route; ip neigh" if facts else f"{FIREWALL}; ip rule; bridge fdb"
    if registry.pod_network(case.index.inventory.platform).routes_by_bgp and any(
        clue.is_missing_route for clue in fault.clues
    ):
        facts.insert(1, "those routes come by BGP, which needs TCP port 179 open between the hosts")
        command, ruled_out = f"ss -tan '( sport = 179 or dport = 179 )'; {FIREWALL}", []
    checks = [route.check for route in fault.routes]
    fails_to_gateway = any(check.role is Role.GATEWAY and check.source.network is Network.HOST for check in checks)
    yield fault.draft(
        Cause.OVERLAY_BROKEN,
        summary=summary,
        facts=facts or given(fault.has_host_facts, _nothing_amiss(case)),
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


def _nothing_amiss(case: Case) -> str:
    if case.index.is_routed:
        suspect = "a network that drops pods' addresses (a cloud's source and destination check does), a firewall"
    else:
        suspect = "a firewall on the tunnel"
    return f"nothing amiss in the hosts' main routes and devices; suspect {suspect}, or a routing rule"


CAUSES = [
    Definition(
        cause=Cause.OVERLAY_BROKEN,
        means="Hosts talk, but pod traffic between them doesn't arrive",
        detect=detect,
        parts=PARTS,
        needs_no_inventory=True,
    )
]
