"""Nodes on which agents couldn't start or be reached. What kept them silent is itself the evidence."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, finding_id
from netprobe.graph.components import Part
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.diagnostic import Reason
from netprobe.model.inventory import Node
from netprobe.model.probe import Outcome
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Agent, AgentState, Role

KUBELET_LOG = "sudo journalctl -u kubelet -n 50"


class Reading(NamedTuple):
    cause: Cause
    summary: str
    """With {} for the nodes."""
    command: str
    basis: Basis = Basis.OBSERVED
    ruled_out: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()


CUT_OFF = Reading(
    Cause.APISERVER_UNREACHABLE,
    "The kubelet on {} is up and other hosts reach it, but it isn't getting through to the API server.",
    KUBELET_LOG,
    ruled_out=("a dead host", "a stopped kubelet"),
)
STOPPED = Reading(
    Cause.KUBELET_UNREACHABLE,
    "The host {} is up, but its kubelet isn't: its port refuses, and it no longer reports to the API server.",
    f"systemctl status kubelet; {KUBELET_LOG}",
    ruled_out=("a dead host",),
)
HUNG = STOPPED._replace(
    summary="The host {} is up, but its kubelet has hung: it answers no handshake, and no longer reports."
)
NO_EXEC = Reading(
    Cause.KUBELET_UNREACHABLE,
    "The API server can't reach the kubelet on {}, so logs and exec fail there. The kubelet itself is running pods.",
    "sudo ss -ltnp | grep kubelet; sudo nft list ruleset; sudo iptables-save",
    ruled_out=("a dead host", "a stopped kubelet"),
)
GONE = Reading(
    Cause.NODE_UNREACHABLE,
    "The API server has stopped hearing from {}. A dead host, a stopped kubelet and a cut link all look like this.",
    KUBELET_LOG,
    Basis.API,
    alternatives=(Cause.APISERVER_UNREACHABLE.value, Cause.KUBELET_UNREACHABLE.value),
)
NO_SANDBOX = Reading(
    Cause.POD_SANDBOX_FAILING,
    "The CNI can't give new pods a network on {}.",
    KUBELET_LOG,
    Basis.API,
    ("a dead host or kubelet, since that is what reports it",),
)


def drafts(case: Case) -> Iterator[Draft]:
    unreachable = {fault.component.node for fault in case.faults_of(Part.HOST) if fault.loss is None}
    unreachable |= case.conditions.nodes | {
        refs.short(ref) for ref in case.snapshot.changed if refs.kind(ref) == "node"
    }
    agents, knocks = defaultdict(list), defaultdict(list)
    for agent in case.index.agents.values():
        agents[agent.vantage.node].append(agent)
    for path in case.paths:
        if path.check.role is Role.KUBELET:
            knocks[path.check.node].append(path)
    groups: dict[Reading, dict[str, str]] = defaultdict(dict)
    for node in case.index.nodes.values():
        if (
            not node.unfit
            and node.name not in unreachable
            and (seen := _read(case, node, agents[node.name], knocks[node.name]))
        ):
            groups[seen[0]][node.name] = seen[1]
    for reading, facts in groups.items():
        yield _draft(case, reading, facts, [path for name in facts for path in knocks[name]])


def _read(case: Case, node: Node, agents: list[Agent], knocks: list[Path]) -> tuple[Reading, str] | None:
    states = {agent.state: agent.detail for agent in agents}
    lacks_cni = node.ready == "False" and node.not_ready and node.not_ready.reason is Reason.NETWORK_NOT_READY
    if AgentState.NO_SANDBOX in states or lacks_cni:
        return NO_SANDBOX, f"{node.name}: {states.get(AgentState.NO_SANDBOX) or node.not_ready}"
    watched = case.snapshot.quiet_nodes.get(node.name)
    # An answer through exec proves the kubelet alive. An answer to the aggregator doesn't.
    if AgentState.ANSWERED in states and not (case.snapshot.watch and watched):
        return None
    if node.ready == "Unknown":
        fact = f"{node.name} is NotReady: {node.not_ready or 'it has no Ready condition'}"
    elif watched and AgentState.UNSEEN in states:
        fact = f"{node.name} started no pod and didn't renew its Lease in {watched:g} s"
    elif watched and (case.snapshot.watch or AgentState.EXEC_FAILED in states):
        fact = f"{node.name} didn't renew its Lease in {watched:g} s"
    elif AgentState.EXEC_FAILED in states and not node.edge:
        return NO_EXEC, f"{node.name}: {states[AgentState.EXEC_FAILED]}"
    else:
        return None
    if reached := [result for path in knocks for result in path.results if result.connected]:
        return HUNG if all(result.outcome is Outcome.TIMEOUT for result in reached) else CUT_OFF, fact
    return STOPPED if knocks and all(path.outcome is Outcome.REFUSED for path in knocks) else GONE, fact


def _draft(case: Case, reading: Reading, facts: dict[str, str], knocks: list[Path]) -> Draft:
    place, first = case.place(facts), min(facts)
    lines = evidence.found(*sorted(facts.values())[:3])
    ailing = case.ailing(case.index.inventory.platform.cni_pods, facts if reading is NO_SANDBOX else ())
    lines += evidence.found(*ailing.values())[:2]
    if reading is not NO_SANDBOX:
        lines += evidence.fails(path for path in knocks if path.failures)
        lines += evidence.works(path for path in knocks if not path.failures)
    cni = case.commands.cni_logs(first) if reading is NO_SANDBOX else []
    finding = Finding(
        finding_id(reading.cause, place.key),
        reading.cause,
        Severity.ERROR,
        reading.basis,
        place.where,
        reading.summary.format(place.text),
        tuple(lines),
        reading.ruled_out,
        reading.alternatives,
        next=(*cni, case.commands.describe_node(first), case.commands.on_node(first, reading.command)),
    )
    return Draft(finding, stops=set() if reading is NO_EXEC else set(facts), replaces=set(ailing))
