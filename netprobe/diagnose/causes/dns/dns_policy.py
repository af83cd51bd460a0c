"""Workloads that call a Service by name, and whose dnsPolicy gives them a resolver that doesn't know the cluster."""

import json
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import failed, found
from netprobe.model import refs
from netprobe.model.inventory import Dependency, Pod, SourceKind
from netprobe.model.probe import Outcome
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause
from netprobe.model.snapshot import Network, Role
from netprobe.routes.blame import Stop
from netprobe.routes.probe_route import ProbeRoute


def detect(case: Case) -> Iterator[Draft]:
    from_hosts = (route for route in case.probes.of_role(Role.LOOKUP) if route.check.source.network is Network.HOST)
    lookups = {route.check.service: route for route in from_hosts}
    # Some nodes' own resolvers do know the cluster's names.
    resolved = {service for service, route in lookups.items() if route.check.expects in route.results[-1].answers}
    for workload, dependencies in case.index.servers_of.items():
        pods = [pod for pod in case.live_pods(workload) if pod.dns_policy and not pod.skip and not pod.batch]
        is_troubled = any(pod.trouble for pod in pods)
        to_services = (call for call in dependencies if call.server in case.index.services)
        calls = [call for call in to_services if call.server not in resolved and _is_looked_up(call, is_troubled)]
        if pods and calls:
            yield _draft(case, calls, pods, lookups.get(calls[0].server))


def _is_looked_up(call: Dependency, is_troubled: bool) -> bool:
    """A ConfigMap may name a Service for others' sake, and a node's own resolver may know a lone word."""
    is_its_own = is_troubled or call.seen_in.kind is not SourceKind.CONFIG_MAP
    return call.by_name and (call.is_certain or ("." in call.host and is_its_own))


def _draft(case: Case, calls: list[Dependency], pods: list[Pod], lookup: ProbeRoute | None) -> Draft:
    first, pod = calls[0], min(pods, key=lambda pod: not pod.trouble)
    name = first.host or refs.short(first.server)
    setting = f"{'hostNetwork with ' if pod.host_network else ''}dnsPolicy: {pod.dns_policy}"
    wanted = "ClusterFirstWithHostNet" if pod.host_network else "ClusterFirst"
    evidence = [found(f"{pod.name} has {setting}", f"it names {name} (seen in {first.seen_in})")]
    if lookup:
        query = f"host {lookup.check.source.node} -> {lookup.check.probe.subject}"
        evidence.append(failed(f"{query}: {lookup.results[-1].detail}"))
    workload = case.index.workloads.get(first.client)
    patch = json.dumps({"spec": {"template": {"spec": {"dnsPolicy": wanted}}}})
    return Draft(
        cause=Cause.DNS_POLICY_WRONG,
        where=[first.client],
        summary=f"{refs.short(first.client)} can't resolve {name}: {setting} gives it the node's resolver, not the "
        f"cluster's. Set dnsPolicy: {wanted}.",
        basis=Basis.OBSERVED if lookup and lookup.results[-1].outcome is not Outcome.NOT_SENT else Basis.PREDICTED,
        does_harm=bool(lookup or pod.trouble or first.is_certain),
        evidence=evidence,
        ruled_out=["the cluster's DNS, which it never asks"],
        next=[
            case.commands.about("patch", workload.object, "-p", patch)
            if workload
            else case.commands.about("describe", pod.ref)
        ],
        stopped_calls=[Stop(call.client, call.server, StepKind.NAME) for call in calls],
        effects=effects(troubles=[pod.ref for pod in pods if pod.may_lack_a_server]),
    )


CAUSES = [
    Definition(
        cause=Cause.DNS_POLICY_WRONG,
        means="A workload calls a Service by name, and its `dnsPolicy` or `hostNetwork` gives it the node's resolver",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
    )
]
