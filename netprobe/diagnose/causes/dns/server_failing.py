"""DNS servers that don't answer: the cluster's replicas, or a node's own resolver."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.coredns import fatal_errors
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Fails, Works
from netprobe.diagnose.failing_endpoints import failing_endpoints
from netprobe.diagnose.wording import commonest, given, listed
from netprobe.localise.search import Fault, explained
from netprobe.model.report import Cause
from netprobe.model.snapshot import Role
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    yield from fatal_errors(case)
    for servers in failing_endpoints(case, Cause.DNS_SERVER_FAILING):
        is_whole = servers.is_whole_workload
        extent = "No DNS server answers" if is_whole else "Some DNS queries fail"
        # With no agent beside the servers, nothing shows that they are down and not just filtered.
        has_connected = any(failure.connected for route in servers.direct for failure in route.failures)
        may_be_filtered = not has_connected and not any(map(case.index.answers_on, servers.nodes))
        yield servers.draft(
            where=[servers.owner, *servers.where] if is_whole and servers.check.pod else servers.where,
            summary=f"{extent}: {servers.subject} {servers.verb('give')} no reply ({servers.outcome}).",
            alternatives=[Cause.PORT_FILTERED] if may_be_filtered else [],
        )
    if faults := case.faults_of(Part.RESOLVER):
        yield _node_resolver(case, faults)


def _node_resolver(case: Case, faults: list[Fault]) -> Draft:
    routes, nodes = explained(faults), {fault.component.node for fault in faults}
    place, dns = case.place(nodes), case.index.dns.ref if case.index.dns else ""
    servers = listed(route.check.probe.host for route in routes if route.check.role is Role.RESOLVER)
    behind = [route for route in case.passing(Role.CLUSTER_IP, touching=nodes) if route.check.service == dns]
    on_the_node = f"spec.nodeName={min(nodes)}"
    return Draft(
        cause=Cause.DNS_SERVER_FAILING,
        key=place.key,
        where=place.where,
        summary=f"Pods on {place.text} are told to use the resolver {servers}, which fails ({commonest(routes)}).",
        faults=faults,
        evidence=[Fails(routes), Works(behind)],
        ruled_out=given(behind, "the cluster's DNS Service"),
        next=[case.commands.kubectl("get", "pods", "-A", "-o", "wide", "--field-selector", on_the_node)],
        effects=effects(breaks={(dns, node) for node in nodes}),
        follows_from=[effects(breaks=all_calls_to(dns))] if dns else [],
    )


CAUSES = [
    Definition(
        cause=Cause.DNS_SERVER_FAILING,
        means="A DNS replica, all of them, or a node's own resolver doesn't answer",
        detect=detect,
        parts=(Part.RESOLVER,),
    )
]
