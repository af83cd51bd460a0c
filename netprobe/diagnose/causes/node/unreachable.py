"""Nodes that other hosts can't reach, and edge hosts that have gone silent."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.evidence import found
from netprobe.diagnose.network_faults import NetworkFault, dead
from netprobe.diagnose.wording import listed
from netprobe.model.report import Cause, Severity
from netprobe.model.snapshot import AgentState, Role, Vantage
from netprobe.routes.components import NETWORK_PARTS, Part

PARTS = (Part.HOST,)


def detect(case: Case) -> Iterator[Draft]:
    if faults := dead(case, *PARTS):
        yield _cut_off(case, NetworkFault(case, faults, PARTS))
    silent = sorted(host for host, agent in case.index.edge_hosts.items() if agent.state is AgentState.SILENT)
    # The way in crosses the cluster's own nodes, and a fault there would silence an edge host just the same.
    if silent and not case.faults_of(*NETWORK_PARTS, Part.SERVICE_PROXY):
        yield _silent_edge_hosts(case, silent)


def _cut_off(case: Case, fault: NetworkFault) -> Draft:
    # Only an answer through exec shows that the API server gets through.
    is_heard = not case.snapshot.watch and any(source.node in fault.nodes for source in case.index.sources)
    not_ready = [name for name, node in case.index.nodes.items() if name in fault.nodes and node.ready != "True"]
    ending = ", although the API server can." if is_heard else ". It is down, or cut off from the network."
    return fault.draft(
        Cause.NODE_UNREACHABLE,
        summary=f"Other hosts can't reach {fault.place.text}{ending}",
        facts=[*(clue.text for clue in fault.clues), *(f"{name} is NotReady" for name in not_ready)],
        works=fault.elsewhere(Role.KUBELET),
        ruled_out=["the overlay and the Service proxy, which traffic between hosts doesn't use"],
        commands=[
            case.commands.describe_node(fault.first_node),
            case.commands.on_node(fault.first_node, f"ip addr; ip route; {FIREWALL}"),
        ],
        halts_pods=not fault.spares_pods,
    )


def _silent_edge_hosts(case: Case, hosts: list[Vantage]) -> Draft:
    where, names = [host.ref for host in hosts], listed(host.node for host in hosts)
    return Draft(
        cause=Cause.NODE_UNREACHABLE,
        key=",".join(where),
        where=where,
        summary=f"The aggregator has stopped hearing from the edge host{'s' if hosts[1:] else ''} {names}. "
        "A dead host, a hung agent and a cut link all look like this.",
        # Edge sites come and go, and nothing in the cluster is known to depend on this one.
        severity=Severity.WARNING,
        evidence=[found(f"the connection from {names} went silent without being closed")],
        ruled_out=["a stopped agent, which would have closed its connection"],
        next=[case.commands.on_node(hosts[0].node, "journalctl -u netprobe-agent -n 50")],
    )


CAUSES = [
    Definition(
        cause=Cause.NODE_UNREACHABLE,
        means="Other hosts can't reach this host",
        detect=detect,
        parts=PARTS,
        is_expected_in_maintenance=True,
        needs_no_inventory=True,
    )
]
