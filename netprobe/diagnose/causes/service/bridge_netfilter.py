"""Nodes on which bridged traffic skips the Service proxy's rules."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Fails, Works, found
from netprobe.diagnose.wording import given
from netprobe.localise.search import Fault, explained
from netprobe.model import addresses
from netprobe.model.report import Cause
from netprobe.model.snapshot import Check, Network, Role
from netprobe.routes.components import Part

SYSCTL = "net/bridge/bridge-nf-call-iptables"
TURN_ON = "sudo modprobe br_netfilter; sudo sysctl -w net.bridge.bridge-nf-call-iptables=1"


def detect(case: Case) -> Iterator[Draft]:
    if not (nodes := unfiltered_nodes(case)):
        return
    faults = [fault for fault in case.faults_of(Part.SERVICE_PROXY) if fault.component.node in nodes]
    routes, place = explained(faults), case.place(nodes)
    others = case.passing(Role.CLUSTER_IP, network=Network.POD, touching=nodes)
    yield Draft(
        cause=Cause.BRIDGE_NETFILTER_OFF,
        key=place.key,
        where=place.where,
        summary=f"Pods on {place.text} can't use a ClusterIP that leads to their own node, as bridged replies skip "
        "the Service proxy's rules.",
        faults=faults,
        evidence=[found(*(_setting(case, node) for node in sorted(nodes)[:3])), Fails(routes), Works(others)],
        ruled_out=given(others, "the Service proxy, whose other ClusterIPs work"),
        next=[case.commands.on_node(min(nodes), TURN_ON)],
        effects=effects(breaks=calls_of(routes)),
    )


def unfiltered_nodes(case: Case) -> set[str]:
    """The nodes on which every fault that looks like the Service proxy's is this one."""
    faults = case.faults_of(Part.SERVICE_PROXY)
    otherwise = {fault.component.node for fault in faults if not _fits(case, fault)}
    return {fault.component.node for fault in faults} - otherwise


def _fits(case: Case, fault: Fault) -> bool:
    """Whether the node filters no bridge, and only ClusterIPs with a backend on the client's own bridge fail."""
    node = fault.component.node
    facts = case.index.facts(node, Network.HOST)
    if not facts or not facts.sysctls or facts.sysctls.get(SYSCTL) == "1":
        return False
    checks = (route.check for route in fault.explains if route.check.role is Role.CLUSTER_IP)
    has_bridge = case.index.gateway(node, fault.component.family)
    return bool(has_bridge) and all(_may_stay_on_the_bridge(case, check) for check in checks)


def _may_stay_on_the_bridge(case: Case, check: Check) -> bool:
    node = check.source.node
    backends = case.index.backends(check.service, check.service_port, node, addresses.family(check.probe.host))
    has_local_pod = any(end.node == node and end.address not in case.index.node_at for end in backends)
    return check.source.network is Network.POD and has_local_pod


def _setting(case: Case, node: str) -> str:
    facts = case.index.facts(node, Network.HOST)
    value = facts.sysctls.get(SYSCTL) if facts else None
    return f"net.bridge.bridge-nf-call-iptables={value} on {node}" if value else f"br_netfilter isn't loaded on {node}"


CAUSES = [
    Definition(
        cause=Cause.BRIDGE_NETFILTER_OFF,
        means="ClusterIPs fail for backends on the client's own node",
        detect=detect,
    )
]
