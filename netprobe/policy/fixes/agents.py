"""The network policies that would let netprobe's pod-network agents probe what they are kept from."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.flow import Answer, Flow, FlowEnd, Ruling, Stage
from netprobe.model.index import Index
from netprobe.model.network_policy import Direction
from netprobe.model.policy_fix import FixWriter, name_of
from netprobe.model.snapshot import Network, Snapshot
from netprobe.policy.agents import POD_AGENT_LABELS, SHARED_POD_AGENT_LABELS, AgentJudge
from netprobe.policy.fixes.network import Opening, for_one_call
from netprobe.policy.fixes.repair import MOST_ROUNDS, Repair
from netprobe.policy.fixes.wording import as_yaml, full_name, some
from netprobe.policy.judge import Judge


def write_agent_policy(snapshot: Snapshot) -> str:
    """Write the YAML. It has only comments if no manifest is needed, or none would help."""
    index = Index(snapshot.inventory, snapshot.agents)
    agents = AgentJudge(index, snapshot.agent_namespace or refs.AGENT_NAMESPACE)
    flows, repair = list(_flows(snapshot, index, agents)), Repair(agents.judge)
    flows += [_of_temporary_agents(flow) for flow in flows]
    # One tier's denial can hide the next one's.
    for _ in range(MOST_ROUNDS):
        if not repair.open_network(flows, _opening):
            break
    comments = list(_still_kept_out(repair.judge, flows))
    if not repair.manifests and not comments:
        comments = ["No network policy keeps netprobe's agents from what they probe."]
    return as_yaml(comments, repair.manifests.values())


def _flows(snapshot: Snapshot, index: Index, agents: AgentJudge) -> Iterator[Flow]:
    """Yield the flows to every Service, since a survey may probe only a sample, and those of other failed probes."""
    for service in index.services.values():
        for port in () if service.skip else service.ports:
            if not port.skip or service.is_dns:
                yield from agents.to_every_kind_of_endpoint(service, port)
    for seen in snapshot.observations:
        check = seen.check
        is_from_pod_agent = check.source.network is Network.POD and not check.client
        if is_from_pod_agent and not check.service and not all(result.ok for result in seen.results):
            yield from agents.flows(check)


def _of_temporary_agents(flow: Flow) -> Flow:
    """Give a flow's agents only the labels that temporary and installed ones share."""

    def relabelled(end: FlowEnd) -> FlowEnd:
        if end.pod and end.pod.labels == POD_AGENT_LABELS:
            return replace(end, pod=replace(end.pod, labels=SHARED_POD_AGENT_LABELS))
        return end

    return replace(flow, client=relabelled(flow.client), server=relabelled(flow.server))


def _opening(judge: Judge, writer: FixWriter, flow: Flow, direction: Direction, ruling: Ruling) -> Opening:
    opening = for_one_call(judge, writer, _of_temporary_agents(flow), direction, ruling)
    if direction is Direction.INGRESS:
        server = name_of(flow.server)
        purpose = f"Lets netprobe's agents probe {server}, which {opening.denier.ref} denies."
        return replace(opening, name=f"allow-netprobe-to-{server}", purpose=purpose)
    # A rule that denies is one of the cluster's own guard rails, so an exception to it stays narrow.
    if opening.is_by_rule:
        return opening
    purpose = f"Lets the agents out, which {opening.denier.ref} denies. They probe every node, Service and target."
    return replace(opening, peers=(), ports=(), name="allow-netprobe-agent-egress", purpose=purpose)


def _still_kept_out(judge: Judge, flows: list[Flow]) -> Iterator[str]:
    servers: dict[str, list[str]] = {}
    for flow in flows:
        judgement = judge.judge(flow)
        ruling = judgement.ruling
        if ruling.answer is Answer.ALLOW:
            continue
        if judgement.stage is Stage.MESH:
            reason = "A mesh may still refuse the agents, which have no identity"
        elif ruling.denies:
            reason = f"No policy can be put ahead of {ruling.by[0]}, which still denies the agents"
        else:
            reason = f"The agents may still be kept out, as {ruling.why}"
        servers.setdefault(reason, []).append(full_name(flow.server))
    return (f"{reason}. That concerns {some(names)}." for reason, names in servers.items())
