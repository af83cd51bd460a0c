"""DNS that answers, and answers wrongly; and workloads that ask a resolver which doesn't know the cluster."""

import json
from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, explained, finding_id, listed
from netprobe.graph.components import Part
from netprobe.model import refs
from netprobe.model.inventory import Dependency, Pod, SourceKind
from netprobe.model.probe import Outcome
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Observation, Role


def drafts(case: Case) -> Iterator[Draft]:
    amiss = [one for one in case.amiss(Role.LOOKUP) if one.check.source.network is Network.POD]
    failing = {path.check.pod for path in explained(case.faults_of(Part.ENDPOINT))}
    failing |= {pod for conflict in case.conditions.conflicts for pod in conflict.pods}
    by_owner = defaultdict(list)
    for one in amiss:
        if one.check.pod in case.index.pods and one.check.pod not in failing:
            by_owner[case.index.pods[one.check.pod].workload].append(one)
    yield from (_wrong_answers(case, owner, seen) for owner, seen in by_owner.items())
    if hijacked := [one for one in amiss if not one.check.expects]:
        yield _wildcard(case, hijacked)
    for workload, pods in case.index.pods_of.items():
        if own := [pod for pod in pods if pod.dns_policy and not (pod.ending or pod.skip or pod.batch)]:
            yield from _own_resolver(case, workload, own)


def _wrong_answers(case: Case, owner: str, seen: list[Observation]) -> Draft:
    pods, services = sorted({one.check.pod for one in seen}), sorted({one.check.service for one in seen})
    lines = [
        f"{refs.split(one.check.pod)[1]} answers {listed(one.again[-1].answers) or 'NXDOMAIN'} for "
        f"{one.check.probe.subject}, whose ClusterIP is {one.check.expects}"
        for one in sorted(seen, key=lambda one: (one.check.service, one.check.pod))
    ]
    whole = all(pod.ref in pods for pod in case.index.pods_of[owner] if pod.ready)
    clients = [edge for service in services for edge in case.clients(service) if edge.client != owner]
    finding = Finding(
        finding_id(Cause.DNS_WRONG_ANSWER, owner),
        Cause.DNS_WRONG_ANSWER,
        Severity.ERROR,
        Basis.OBSERVED,
        (owner, *pods) if whole else tuple(pods),
        f"DNS differs from the API for {listed(map(refs.short, services), 3)}: {lines[0]}. "
        "A record in its configuration overrides the API's, or it has stopped syncing.",
        (*(f"fails: {line}" for line in lines[:3]), *evidence.callers(clients)),
        ("the network, since the server itself gives this answer", "a Service that has just changed"),
        explains=(*services, *(edge.client for edge in clients)),
        next=(
            case.commands.about("logs", pods[0], "--all-containers", "--tail=50"),
            case.commands.kubectl("-n", refs.split(owner)[0], "get", "configmaps", "-o", "jsonpath={..Corefile}"),
        ),
    )
    return Draft(finding, {(service, ANYWHERE) for service in services})


def _wildcard(case: Case, seen: list[Observation]) -> Draft:
    nodes, first = {one.check.source.node for one in seen}, min(seen, key=lambda one: one.check.source)
    own = f".svc.{case.index.cluster_domain}."
    domains = sorted({one.check.probe.subject.partition(own)[2] for one in seen})
    place, answer = case.place(nodes), listed(first.again[-1].answers)
    finding = Finding(
        finding_id(Cause.DNS_WRONG_ANSWER, refs.url(f"dns://{domains[0]}")),
        Cause.DNS_WRONG_ANSWER,
        Severity.ERROR,
        Basis.OBSERVED,
        (*(refs.url(f"dns://{domain}") for domain in domains), *place.where),
        f"Pods on {place.text} have the search domain {listed(domains)}, which answers to any name. It is tried before "
        f"the name itself, so outside names, and a Service's full name, resolve to {answer}.",
        (f"fails: {first.check.probe.subject} should not exist, and resolves to {answer}",),
        ("the cluster's DNS records, which this name is no part of",),
        next=(case.commands.on_node(min(nodes), "grep -s search /etc/resolv.conf /run/systemd/resolve/resolv.conf"),),
    )
    by_name = {edge.server for edge in case.index.inventory.dependencies if edge.by_name}
    return Draft(finding, {(server, node) for server in by_name for node in nodes})


def _own_resolver(case: Case, workload: str, pods: list[Pod]) -> Iterator[Draft]:
    pod, troubled = min(pods, key=lambda one: not one.trouble), any(one.trouble for one in pods)
    asked = {one.check.service: one for one in case.observed(Role.LOOKUP) if one.check.source.network is Network.HOST}
    resolved = {service for service, one in asked.items() if one.check.expects in one.results[-1].answers}
    edges = [
        edge
        for edge in case.index.servers_of.get(workload, ())
        if edge.by_name
        and edge.server in case.index.services
        and edge.server not in resolved
        and _is_looked_up(edge, troubled)
    ]
    if not edges:
        return
    edge, tried = edges[0], asked.get(edges[0].server)
    result = tried.results[-1] if tried else None
    observed = result is not None and result.outcome is not Outcome.NOT_SENT
    name, wanted = (
        edge.host or refs.short(edge.server),
        "ClusterFirstWithHostNet" if pod.host_network else "ClusterFirst",
    )
    setting = f"{'hostNetwork with ' * pod.host_network}dnsPolicy: {pod.dns_policy}"
    lines = (
        [f"fails: host {tried.check.source.node} -> {tried.check.probe.subject}: {result.detail}"]
        if tried and result
        else []
    )
    known = case.index.workloads.get(workload)
    patch = json.dumps({"spec": {"template": {"spec": {"dnsPolicy": wanted}}}})
    finding = Finding(
        finding_id(Cause.DNS_POLICY_WRONG, workload),
        Cause.DNS_POLICY_WRONG,
        Severity.ERROR if result or troubled or edge.is_certain else Severity.WARNING,
        Basis.OBSERVED if observed else Basis.PREDICTED,
        (workload,),
        f"{refs.short(workload)} can't resolve {name}: {setting} gives it the node's resolver, not the cluster's. "
        f"Set dnsPolicy: {wanted}.",
        (*evidence.found(f"{pod.name} has {setting}", f"it names {name} (seen in {edge.seen_in})"), *lines),
        ("the cluster's DNS, which it never asks",),
        next=(
            case.commands.about("patch", known.object, "-p", patch)
            if known
            else case.commands.about("describe", pod.ref),
        ),
    )
    yield Draft(finding, replaces={one.ref for one in pods if one.may_lack_a_server})


def _is_looked_up(edge: Dependency, troubled: bool) -> bool:
    """A ConfigMap may name a Service for others' sake, and a node's own resolver may know a lone word."""
    return edge.is_certain or ("." in edge.host and (troubled or edge.seen_in.kind is not SourceKind.CONFIG_MAP))
