"""Whether what the survey didn't test leaves it unable to vouch for the cluster."""

from netprobe.diagnose.case import Case
from netprobe.diagnose.confined import why_unproven
from netprobe.diagnose.coverage import agent_trouble, is_out_of_reach, probed_urls
from netprobe.diagnose.gateway_probes import unexplained_virtual_node
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.diagnostic import Reason
from netprobe.model.note import NoteKind
from netprobe.model.probe import Protocol
from netprobe.model.report import Cause, Finding, Severity
from netprobe.model.snapshot import Agent, AgentState, Network, Role, Snapshot
from netprobe.routes.clients import is_in_doubt

NAMESPACED_LISTS = ("pods", "services", "endpointslices")
PERMISSIONS = "docs/permissions.md lists what a survey needs"
AGENT_FIXES = {
    AgentState.NO_IMAGE: "Pass --image with a Python image that the nodes can pull.",
    AgentState.REFUSED: f"Pass --agent-namespace with one that admits the agents, or --read-only; {PERMISSIONS}.",
    AgentState.EXEC_FORBIDDEN: f"Grant get and create on pods/exec; {PERMISSIONS}.",
    AgentState.FAILED: "If the image is at fault, pass --image with one that has python3, version 3.11 or later.",
}


def why_incomplete(case: Case, findings: tuple[Finding, ...]) -> str:
    """The first reason, as a sentence. Empty if there is none."""
    snapshot = case.snapshot
    if reason := _unread_or_unprobed(snapshot):
        return reason
    if snapshot.inventory.confined_to:
        return why_unproven(case, findings)
    explained = {ref for finding in findings for ref in finding.explains}
    if reason := _missing_agents(case, findings) or _agents_shut_out(case) or unexplained_virtual_node(case, explained):
        return reason
    causes = {finding.cause for finding in findings}
    if Cause.UNEXPLAINED in causes:
        return "Some paths fail every time, and netprobe can't say why."
    if (doubt := next(filter(is_in_doubt, case.clients_own.routes), None)) and not case.snapshot.watch:
        client, server, _ = case.clients_own.call_of[doubt]
        if server and not {client, server} & {
            ref for finding in findings for ref in (*finding.where, *finding.explains)
        }:
            return (
                f"A connection from {refs.short(client)} to {refs.short(server)} failed, and no other was seen since."
            )
    if reason := _stalled_connection(case, findings):
        return reason
    if not case.routes:
        return "Nothing was probed, as no agent could be started and reached."
    if Cause.DNS_SERVER_FAILING not in causes and _left_dns_untested(case):
        return "No DNS query was sent from any pod, so the cluster's DNS may be down."
    probed = probed_urls(case)
    return next((f"The target {url} could not be probed." for url in snapshot.targets if url not in probed), "")


def _unread_or_unprobed(snapshot: Snapshot) -> str:
    unlisted = snapshot.inventory.unlisted
    if interruption := snapshot.cut_short or (snapshot.watch and snapshot.watch.stale):
        text = str(interruption)
        return f"{text[0].upper()}{text[1:].rstrip('.')}."
    for gap in snapshot.gaps if snapshot.watch else ():
        if gap.why.kind is NoteKind.CONFIG_REFUSED:
            return f"The configuration in {gap.what} is refused, and so isn't watched: {gap.why.text.rstrip('.')}."
    essential = NAMESPACED_LISTS if snapshot.inventory.confined_to else ("nodes", *NAMESPACED_LISTS)
    if kind := next((kind for kind in essential if kind in unlisted), None):
        other_way = "check the namespace's name" if snapshot.namespaces else "name your own namespace with -n"
        return f"Can't list {kind}: {unlisted[kind]}. Grant that, or {other_way}; {PERMISSIONS}."
    return "Nothing was probed, because of --read-only." if snapshot.read_only else ""


def _stalled_connection(case: Case, findings: tuple[Finding, ...]) -> str:
    """The client may be waiting on it, or have long since opened another. Most faults stall some connections."""
    if case.snapshot.watch or any(finding.severity is Severity.ERROR for finding in findings):
        return ""
    for history in case.clients_own.histories:
        client, server, _ = history.key
        if history.is_stalled and server in case.index.services:
            return (
                f"An open connection from {refs.short(client)} to {refs.short(server)} keeps resending its data, and "
                "none is acknowledged."
            )
    return ""


def _missing_agents(case: Case, findings: tuple[Finding, ...]) -> str:
    # The silence of a node that is itself blamed is no news.
    blamed = {ref for finding in findings if finding.severity is Severity.ERROR for ref in finding.where}
    missing = [
        agent
        for agent in case.index.agents.values()
        if _should_have_answered(case, agent) and (agent.state in AGENT_FIXES or agent.vantage.ref not in blamed)
    ]
    if not missing:
        return ""
    first = min(missing, key=lambda agent: agent.vantage.network is Network.HOST)
    alike = (agent for agent in missing if (agent.state, agent.vantage.network) == (first.state, first.vantage.network))
    return f"On {listed(agent.vantage.node for agent in alike)}, {agent_trouble(first)}. {_fix(case, first)}".strip()


def _should_have_answered(case: Case, agent: Agent) -> bool:
    if agent.state in (AgentState.ANSWERED, AgentState.NO_ROOM, AgentState.ABSENT) or is_out_of_reach(case, agent):
        return False
    if agent.vantage.network is Network.HOST and agent.state is AgentState.REFUSED:
        return False
    return agent.vantage.ref not in case.snapshot.changed and agent.vantage.node not in case.index.drained


def _fix(case: Case, agent: Agent) -> str:
    if case.snapshot.installed and agent.state is not AgentState.EXEC_FORBIDDEN:
        return f"See: {case.commands.kubectl('-n', case.snapshot.agent_namespace, 'get', 'pods', '-o', 'wide')}"
    return "" if agent.reason is Reason.WEBHOOK_FAILED else AGENT_FIXES.get(agent.state, "")


def _agents_shut_out(case: Case) -> str:
    dns = case.index.dns.ref if case.index.dns else None
    for route in case.probes.blocked:
        check, ruling = route.check, route.blocked_by
        if ruling and check.role is Role.POD_AGENT and check.source.network is Network.POD:
            untested = "The pod network wasn't tested, as the agents can't reach each other"
            return f"{untested}: {ruling.why}. Let them through."
        if ruling and check.service == dns and not ruling.denies:
            return f"The agents' DNS queries fail, and netprobe can't tell an outage from a policy: {ruling.why}."
    return ""


def _left_dns_untested(case: Case) -> bool:
    dns = case.index.dns
    if not dns or dns.skip or not any(source.network is Network.POD for source in case.index.sources):
        return False
    queries = (seen.check for seen in case.snapshot.observations if seen.check.probe.protocol is Protocol.DNS)
    return not any(check.role in (Role.CLUSTER_IP, Role.ENDPOINT, Role.RESOLVER) for check in queries)
