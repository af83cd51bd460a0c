"""What the survey didn't test, and whether that leaves it unable to vouch for the cluster."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from netprobe.diagnose import (
    backends,
    denials,
    edge,
    gateways,
    grpc,
    leftovers,
    node_ports,
    quality,
    virtual_nodes,
    webhooks,
)
from netprobe.diagnose.case import Case, listed
from netprobe.graph.components import EVERY_NODE, Part
from netprobe.graph.reachability import destination
from netprobe.graph.readings import is_refusal, reached_application
from netprobe.model import refs
from netprobe.model.diagnostic import Reason
from netprobe.model.inventory import Gap, Service
from netprobe.model.probe import STARVED, Outcome, Protocol, Result
from netprobe.model.report import Cause, Finding, Severity
from netprobe.model.snapshot import MOST_PORTS_PER_AGENT, Agent, AgentState, Check, Network, Role
from netprobe.model.url import parse_url

ESSENTIAL_LISTS = ("nodes", "pods", "services", "endpointslices")
PERMISSIONS = "docs/permissions.md lists what a survey needs"
AGENT_FIXES = {
    AgentState.NO_IMAGE: "Pass --image with a Python image that the nodes can pull.",
    AgentState.REFUSED: f"Pass --agent-namespace with one that admits the agents, or --read-only; {PERMISSIONS}.",
    AgentState.EXEC_FORBIDDEN: f"Grant get and create on pods/exec; {PERMISSIONS}.",
    AgentState.FAILED: "If the image is at fault, pass --image with one that has python3, version 3.11 or later.",
}
AGENT_TROUBLES = {
    AgentState.NO_IMAGE: "couldn't pull its image",
    AgentState.REFUSED: "was refused",
    AgentState.NO_ROOM: "found no room",
    AgentState.ABSENT: "isn't installed",
}
LIST_LOSSES = {
    "configmaps": "dependencies named in ConfigMaps are missed",
    "pods/log": "crashes can't be tied to network faults",
    "events": "pods' troubles are described in less detail",
    "leases": "a silent node is named only once it is NotReady",
    "namespaces": "netprobe/skip on a namespace is not seen",
}


def incomplete(case: Case, findings: tuple[Finding, ...]) -> str:
    snapshot, unlisted = case.snapshot, case.snapshot.inventory.unlisted
    if snapshot.cut_short:
        return _sentence(str(snapshot.cut_short))
    if snapshot.watch and snapshot.watch.stale:
        return _sentence(str(snapshot.watch.stale))
    if kind := next((kind for kind in ESSENTIAL_LISTS if kind in unlisted), None):
        return f"Can't list {kind}: {unlisted[kind]}. Grant that, or narrow the survey with -n; {PERMISSIONS}."
    if snapshot.read_only:
        return "Nothing was probed, because of --read-only."
    # The silence of a node that is itself blamed is no news.
    blamed = {ref for finding in findings if finding.severity is Severity.ERROR for ref in finding.where}
    missing = [agent for agent in case.index.agents.values() if _should_have_answered(case, agent)]
    if missing := [agent for agent in missing if agent.state in AGENT_FIXES or agent.vantage.ref not in blamed]:
        agent = min(missing, key=lambda agent: agent.vantage.network is Network.HOST)
        alike = (one for one in missing if (one.state, one.vantage.network) == (agent.state, agent.vantage.network))
        nodes = listed(one.vantage.node for one in alike)
        return f"On {nodes}, {_agent_trouble(agent)}. {_agent_fix(case, agent)}".strip()
    if reason := _shut_out(case) or virtual_nodes.doubt(
        case, {ref for finding in findings for ref in finding.explains}
    ):
        return reason
    if any(finding.cause is Cause.UNEXPLAINED for finding in findings):
        return "Some paths fail every time, and netprobe can't say why."
    if not case.paths:
        return "Nothing was probed, as no agent could be started and reached."
    if _left_dns_untested(case) and not any(finding.cause is Cause.DNS_SERVER_FAILING for finding in findings):
        return "No DNS query was sent from any pod, so the cluster's DNS may be down."
    probed = _probed_urls(case)
    return next((f"The target {url} could not be probed." for url in snapshot.targets if url not in probed), "")


def untested(case: Case, findings: tuple[Finding, ...]) -> tuple[Gap, ...]:
    blamed = {ref for finding in findings for ref in (*finding.where, *finding.explains)}
    gaps = [
        *(Gap(gap.what, str(gap.why)) for gap in case.snapshot.gaps),
        *_of_agents(case),
        *(gap for service in case.index.services.values() for gap in _of_service(case, service, blamed)),
        *_of_paths(case),
        *_of_health_checks(case),
        *_of_meshes(case, blamed),
        *_of_targets(case),
        *edge.gaps(case),
        *backends.gaps(case),
        *denials.gaps(case),
        *gateways.gaps(case),
        *virtual_nodes.gaps(case),
        *quality.gaps(case),
        *(Gap(refs.node(node), f"its loss and MTU were not judged: {STARVED}") for node in case.conditions.starved),
        *node_ports.gaps(case, blamed),
        *webhooks.gaps(case, blamed),
        *_of_sites(case),
    ]
    for kind, why in case.snapshot.inventory.unlisted.items():
        gaps.append(Gap(f"kind/{kind}", "; ".join(filter(None, (str(why), LIST_LOSSES.get(kind))))))
    if refs.API_SERVICE not in case.index.services:
        gaps.append(Gap(refs.API_SERVICE, "it could not be listed"))
    if case.snapshot.read_only:
        gaps += [Gap(refs.node(name), "--read-only sends no probes") for name in case.index.nodes]
    return tuple(sorted(set(gaps), key=lambda gap: (gap.what, gap.why)))


def _shut_out(case: Case) -> str:
    dns = case.index.dns.ref if case.index.dns else None
    for path, guard in case.guarded.items():
        if path.check.role is Role.POD_AGENT and path.check.source.network is Network.POD:
            return (
                f"The pod network wasn't tested, as the agents can't reach each other: {guard.why}. Let them through."
            )
        if path.check.service == dns and not guard.denies:
            return f"The agents' DNS queries fail, and netprobe can't tell an outage from a policy: {guard.why}."
    return ""


def _left_dns_untested(case: Case) -> bool:
    dns = case.index.dns
    if not dns or dns.skip or not any(source.network is Network.POD for source in case.index.sources):
        return False
    queries = (seen.check for seen in case.snapshot.observations if seen.check.probe.protocol is Protocol.DNS)
    return not any(check.role in (Role.CLUSTER_IP, Role.ENDPOINT, Role.RESOLVER) for check in queries)


def _probed_urls(case: Case) -> set[str]:
    return {path.check.url for path in (*case.paths, *case.conditions.explained, *case.intended)}


def _is_out_of_reach(case: Case, agent: Agent) -> bool:
    node = case.index.nodes.get(agent.vantage.node)
    return bool(node and node.edge) and agent.state in (AgentState.EXEC_FAILED, AgentState.SILENT)


def _of_sites(case: Case) -> Iterator[Gap]:
    for check in (path.check for path in case.conditions.by_design):
        for node in filter(None, map(case.index.nodes.get, (check.source.node, check.node))):
            if node.edge:
                yield Gap(
                    refs.node(node.name), f"some ways in and out of its site are closed, as is usual with {node.edge}"
                )
    for node in case.index.nodes.values():
        if (
            node.looks_stale(case.index.inventory.taken)
            and not node.is_virtual
            and node.name not in case.conditions.stale
        ):
            yield Gap(refs.node(node.name), "its Lease is old, but wasn't seen to stand still; its clock may be wrong")


def _should_have_answered(case: Case, agent: Agent) -> bool:
    is_leaving = agent.vantage.ref in case.snapshot.changed or agent.vantage.node in case.index.drained
    if is_leaving or _is_out_of_reach(case, agent):
        return False
    if agent.vantage.network is Network.HOST and agent.state is AgentState.REFUSED:
        return False
    return agent.state not in (AgentState.ANSWERED, AgentState.NO_ROOM, AgentState.ABSENT)


def _agent_fix(case: Case, agent: Agent) -> str:
    if case.snapshot.installed and agent.state is not AgentState.EXEC_FORBIDDEN:
        return f"See: {case.commands.kubectl('-n', case.snapshot.agent_namespace, 'get', 'pods', '-o', 'wide')}"
    return "" if agent.reason is Reason.WEBHOOK_FAILED else AGENT_FIXES.get(agent.state, "")


def _agent_trouble(agent: Agent) -> str:
    what = AGENT_TROUBLES.get(agent.state, "didn't answer")
    return f"the {agent.vantage.network}-network agent {what}: {agent.detail or ''}"


def _of_agents(case: Case) -> Iterator[Gap]:
    for agent in case.index.agents.values():
        pod_agent = case.index.agents.get(replace(agent.vantage, network=Network.POD))
        if agent.state is AgentState.ANSWERED:
            continue
        if agent.vantage.ref in case.snapshot.changed:
            yield Gap(agent.vantage.ref, "it was deleted or changed during the survey")
        elif _is_out_of_reach(case, agent):
            yield Gap(agent.vantage.ref, "its agents can't be reached from the cloud, as is usual for an edge site")
        elif agent is pod_agent or not pod_agent or pod_agent.state is not agent.state:
            lost = "" if agent is pod_agent else "; without it, an overlay fault may not be told from a forwarding one"
            yield Gap(refs.node(agent.vantage.node), _agent_trouble(agent) + lost)


def _of_service(case: Case, service: Service, blamed: set[str]) -> Iterator[Gap]:
    if service.skip:
        yield Gap(service.ref, str(service.skip))
        return
    for port in service.ports:
        if port.skip:
            yield Gap(service.ref, f"port {port.key}: {port.skip}")
        elif why := port.skip_cluster_ip or port.may_drop_some:
            yield Gap(service.ref, f"port {port.key} was probed only in part: {why}")
        elif not any(endpoint.ready for endpoint in port.endpoints) and service.ref not in blamed:
            yield Gap(service.ref, "it has no ready endpoints")


def _of_paths(case: Case) -> Iterator[Gap]:
    for path, guard in case.guarded.items():
        if path.check.source.network is Network.POD:
            why = f"netprobe's agents are kept out by {guard.by[0]}" if guard.denies else ""
            why = why or f"netprobe's agents can't reach it, perhaps on purpose: {guard.why}"
            yield Gap(path.check.service or destination(path.check), why)
    changed = set(case.snapshot.changed)
    for observation in case.snapshot.observations:
        check = observation.check
        if destination(check) in changed and not all(result.ok for result in observation.results):
            yield Gap(
                check.service or destination(check),
                "it failed a probe, but isn't known to have stayed unchanged meanwhile",
            )
        if check.role not in (Role.TARGET, Role.LOOKUP) and all(
            result.outcome is Outcome.NOT_SENT for result in observation.results
        ):
            yield Gap(refs.node(check.source.node), f"some probes weren't sent: {observation.results[0].detail}")
    for path in leftovers.unexplained(case):
        if not leftovers.is_repeated(path):
            yield Gap(refs.node(path.check.source.node), "some of its probes failed, too seldom to place a fault")
    for fault in case.faults_of(Part.CLOSED):
        role = fault.explains[0].check.role
        if (
            role in (Role.KUBELET, Role.HOST_AGENT)
            and fault.component.node != EVERY_NODE
            and case.index.answers_on(fault.component.node)
        ):
            yield Gap(
                refs.node(fault.component.node),
                f"a firewall keeps some probes from its {'kubelet' if role is Role.KUBELET else 'host agent'}",
            )
    yield from _of_sampling(case)


def _of_sampling(case: Case) -> Iterator[Gap]:
    pod_sources = {source.node for source in case.index.sources if source.network is Network.POD}
    senders = defaultdict(set)
    for observation in case.snapshot.observations:
        if observation.check.source.network is Network.POD and observation.check.role in (
            Role.ENDPOINT,
            Role.POD_AGENT,
        ):
            senders[observation.check.service or refs.node(observation.check.node)].add(observation.check.source.node)
    for ref, nodes in senders.items():
        if len(nodes) < len(pod_sources) - (refs.short(ref) in pod_sources):
            yield Gap(ref, f"it was probed from a sample of the {len(pod_sources)} nodes")
    probed = {one.check.service for one in case.snapshot.observations}
    live = [one for one in case.index.services.values() if not one.skip and any(not port.skip for port in one.ports)]
    if 0 < len(pod_sources) * MOST_PORTS_PER_AGENT < sum(len(one.ports) for one in live):
        why = f"{len(pod_sources)} agents are too few to probe every Service; raise --max-nodes"
        yield from (Gap(one.ref, why) for one in live if one.ref not in probed)


def _of_meshes(case: Case, blamed: set[str]) -> Iterator[Gap]:
    ports: dict[tuple[str, str], list[tuple[Check, Result]]] = defaultdict(list)
    for path in case.paths:
        if path.check.meshed and path.check.role is Role.ENDPOINT and path.check.service not in blamed:
            ports[path.check.service, path.check.service_port] += [(path.check, result) for result in path.results]
    for (service, _), seen in ports.items():
        if any(reached_application(*one) or (one[1].status and not one[1].proxy) for one in seen):
            continue
        if any(is_refusal(*one) for one in seen):
            yield Gap(service, "its mesh proxy refuses netprobe's agents, so the application wasn't heard from")
        else:
            yield Gap(service, "its pods are meshed, so a connection shows only that their proxy is reachable")


def _of_health_checks(case: Case) -> Iterator[Gap]:
    for service, paths in grpc.health_checks(case).items():
        results = [result for path in paths for result in path.results]
        refused = any(is_refusal(path.check, result) for path in paths for result in path.results)
        if not refused and not any(result.outcome in (Outcome.OK, Outcome.NOT_SERVING) for result in results):
            yield Gap(service, f"it is reachable, but its gRPC health is unknown: {results[-1].detail}")


def _of_targets(case: Case) -> Iterator[Gap]:
    probed = _probed_urls(case)
    excuses = {seen.check.url: seen.results[0].detail for seen in case.snapshot.observations if seen.results}
    for url in case.snapshot.targets:
        if url not in probed:
            yield Gap(refs.url(url), excuses.get(url, "no agent could probe it"))
    covered = {refs.url(parse_url(url).address) for url in {*case.snapshot.targets, *probed} - {""}}
    # A virtual kubelet's settings give its gateway's port apart from its URL.
    kubelets = {
        case.index.pods[node.gateway.client].workload
        for node in case.index.nodes.values()
        if node.gateway and node.gateway.client in case.index.pods
    }
    for call in case.index.inventory.dependencies:
        if refs.kind(call.server) == "url" and call.server not in covered and call.client not in kubelets:
            yield Gap(call.server, "a workload names it, but it is outside the cluster; probe it with --target")


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."
