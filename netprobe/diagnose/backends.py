"""Workloads whose pods aren't running. No fault of the network, though one can cause it."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.diagnose import confinement, evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, Need, finding_id
from netprobe.diagnose.selectors import templates
from netprobe.model import refs
from netprobe.model.diagnostic import PULL_FAILURES, Reason, Subject
from netprobe.model.index import Index
from netprobe.model.inventory import Gap, Pod, Service, Trouble, TroubleKind, Workload
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role

GRACE_SECONDS = 60
# A busy pod may fail its readiness probe for a moment.
BLIP_SECONDS = 5
PREDICAMENTS = {
    TroubleKind.CANT_START: "can't start",
    TroubleKind.CRASHING: "keeps crashing",
    TroubleKind.UNSCHEDULABLE: "can't be scheduled",
    TroubleKind.NO_SANDBOX: "can't be given a network",
    TroubleKind.STARTING: "has not become ready",
    TroubleKind.LOST_READINESS: "is no longer ready",
}
NO_GRACE = (TroubleKind.CANT_START, TroubleKind.CRASHING)
NEVER_RAN = (TroubleKind.CANT_START, TroubleKind.UNSCHEDULABLE)


def is_excused(index: Index, pod: Pod) -> bool:
    """Whether the pod's trouble, if it has any, is no fault so far."""
    trouble = pod.trouble
    if not trouble or pod.skip or pod.batch:
        return True
    dns = index.dns
    if dns and dns.selects(pod.namespace, pod.labels) and not any(one.ready for one in index.selected(dns)):
        # No pod of the cluster can resolve a name meanwhile.
        return False
    node = index.nodes.get(pod.node)
    deleted = pod.node and index.nodes and not node
    if deleted or (node and node.unfit and node.ready != "True"):
        return True
    return is_within_grace(index, pod, trouble)


def is_within_grace(index: Index, pod: Pod, trouble: Trouble) -> bool:
    now = index.inventory.taken
    if trouble.kind in NO_GRACE:
        return False
    if now - trouble.since < (BLIP_SECONDS if trouble.kind is TroubleKind.LOST_READINESS else GRACE_SECONDS):
        return True
    # A slow start harms no caller while another replica serves. With none, the workload is down whatever it may take.
    return now - trouble.allowed_until < GRACE_SECONDS and any(
        replica.ready and not replica.ending for replica in index.pods_of[pod.workload]
    )


def gaps(case: Case) -> Iterator[Gap]:
    for pod in case.index.inventory.pods:
        trouble = pod.trouble
        is_slow = trouble and trouble.allowed_until and case.index.inventory.taken - trouble.since >= GRACE_SECONDS
        if trouble and is_slow and not (pod.skip or pod.batch) and is_within_grace(case.index, pod, trouble):
            yield Gap(pod.workload, "one of its pods is still starting, within the time that it is allowed")


def drafts(case: Case) -> Iterator[Draft]:
    for ref, pods in case.index.pods_of.items():
        live = [pod for pod in pods if not pod.ending]
        if troubled := [(pod, pod.trouble) for pod in live if pod.trouble and not is_excused(case.index, pod)]:
            yield _troubled(case, ref, sorted(troubled, key=lambda item: list(TroubleKind).index(item[1].kind)), live)
    for workload in case.index.workloads.values():
        if (
            workload.failure
            and not workload.skip
            and not any(pod.ready for pod in case.index.pods_of.get(workload.ref, ()))
        ):
            yield _never_created(case, workload)
    dns = case.index.dns
    if (
        dns
        and not case.index.selected(dns)
        and (owners := templates(case, dns))
        and not any(one.wanted for one in owners)
    ):
        summary = f"No DNS server is running: {refs.short(owners[0].ref)} is scaled to zero."
        yield _draft(case, owners[0].ref, [dns], summary, [], [], [_describe(case, owners[0])])


def _troubled(case: Case, ref: str, troubled: list[tuple[Pod, Trouble]], live: list[Pod]) -> Draft:
    pod, trouble = troubled[0]
    services = _services(case, pod.namespace, pod.labels)
    ready = sum(one.ready and not one.trouble for one in live)
    predicament, cleared = PREDICAMENTS[trouble.kind], _clears_network(case, pod, trouble)
    container = f"the container {trouble.container} of " if trouble.container else ""
    node = f" on {pod.node}" if pod.node else ""
    facts = [f"{container}{pod.name}{node} {predicament}; {ready} of {len(live)} pods are ready"]
    aside = ", and not because of the network" if cleared and trouble.kind in NEVER_RAN else ""
    summary = f"{refs.short(ref)} {predicament}{aside}: {trouble.diagnostic}"
    commands = [case.commands.about("describe", pod.ref)]
    if confined := confinement.of_pod(case, pod, trouble):
        summary, commands = f"{refs.short(ref)} {predicament}{aside}: {confined.text}.", [*confined.commands, *commands]
        facts += [
            f"the scheduler says: {trouble.diagnostic}",
            "the selector is copied into new pods, so replace them once it is mended",
        ]
    if trouble.kind is TroubleKind.CRASHING:
        commands.insert(0, case.commands.about("logs", pod.ref, "-c", trouble.container, "--tail=50"))
    if (left := trouble.allowed_until - case.index.inventory.taken) > 0:
        facts.append(f"it may only be slow: it is allowed {left:.0f} s more to start")
    if trouble.logs_network_error:
        facts.append("its log tells of a failed network call")
    detour = next(
        (one for one in case.index.inventory.proxied_calls if one.client == ref and pod.may_lack_a_server), None
    )
    if detour:
        facts.append(
            f"its {detour.variable} would capture a call to {evidence.service_name(detour.server)}, if it makes one"
        )
    draft = _draft(case, ref, services, summary, facts, cleared, commands)
    draft.finding = replace(draft.finding, alternatives=(Cause.PROXY_ENV.value,) if detour else ())
    if pod.node and cleared:
        draft = _with_network_evidence(case, draft, pod.node)
    draft.needs = [_need(case, *item) for item in troubled]
    return draft


def _with_network_evidence(case: Case, draft: Draft, node: str) -> Draft:
    lines = evidence.works(case.passing(Role.POD_AGENT, network=Network.POD, touching=[node]), [node])
    draft.finding = replace(draft.finding, evidence=(*draft.finding.evidence, *lines))
    return draft


def _never_created(case: Case, workload: Workload) -> Draft:
    summary = f"The pods of {refs.short(workload.ref)} can't be created: {workload.failure}"
    services = _services(case, workload.namespace, workload.labels)
    facts = [f"it wants {workload.wanted} pods, and none is ready"]
    # `kubectl describe` leaves out a condition's message.
    whole_message = 'jsonpath={.status.conditions[?(@.type=="ReplicaFailure")].message}'
    commands = [case.commands.about("get", workload.object, "-o", whole_message)]
    if confined := confinement.of_workload(case, workload):
        summary = f"The pods of {refs.short(workload.ref)} can't be created: {confined.text}."
        facts, commands = [*facts, str(workload.failure)], [*confined.commands, *commands]
    draft = _draft(case, workload.ref, services, summary, facts, [], commands)
    if workload.failure and workload.failure.reason is Reason.WEBHOOK_FAILED:
        hooks, name = case.index.servers_of.get(refs.API_SERVICE, ()), workload.failure.subjects.get(Subject.WEBHOOK)
        named = (edge.server for edge in hooks if edge.seen_in.name == name)
        draft.needs = [Need(frozenset((server, ANYWHERE) for server in named))]
    return draft


def _draft(
    case: Case,
    ref: str,
    services: list[Service],
    summary: str,
    facts: list[str],
    cleared: list[str],
    commands: list[str],
) -> Draft:
    clients = [edge for service in services for edge in case.clients(service.ref) if edge.client != ref]
    empty = [
        service
        for service in services
        if not any(pod.ready and not pod.trouble for pod in case.index.selected(service))
    ]
    cause = Cause.DNS_SERVER_FAILING if any(service.is_dns for service in empty) else Cause.BACKEND_NOT_RUNNING
    facts = [*facts, *(f"the Service {refs.short(service.ref)} has no working endpoint" for service in empty[:2])]
    finding = Finding(
        finding_id(cause, ref),
        cause,
        Severity.ERROR if clients or any(service.is_dns for service in services) else Severity.WARNING,
        Basis.API,
        (ref,),
        summary,
        (*evidence.found(*facts), *evidence.callers(clients)),
        tuple(cleared),
        explains=(*(service.ref for service in services), *(edge.client for edge in clients)),
        next=tuple(commands),
    )
    return Draft(finding, {(service.ref, ANYWHERE) for service in empty})


def _clears_network(case: Case, pod: Pod, trouble: Trouble) -> list[str]:
    if trouble.diagnostic.reason in PULL_FAILURES or trouble.kind is TroubleKind.NO_SANDBOX:
        return []
    if trouble.kind in NEVER_RAN:
        return ["the network, since the program never ran"]
    own = [
        path for path in case.paths if pod.node == path.check.source.node and path.check.source.network is Network.POD
    ]
    if own and not any(path.failures for path in own if not path.check.pod):
        return [f"the network of {pod.node}, whose pods reach other nodes, Services and DNS"]
    return []


def _need(case: Case, pod: Pod, trouble: Trouble) -> Need:
    """What would make this pod's trouble a consequence of something else."""
    if trouble.kind is TroubleKind.NO_SANDBOX:
        return Need(stopped=pod.node)
    if not trouble.may_be_network:
        return Need(pod=pod.ref)
    servers = {edge.server for edge in case.index.servers_of.get(pod.workload, ())}
    if case.index.dns and (servers or trouble.logs_network_error):
        servers.add(case.index.dns.ref)
    if case.index.dns and pod in case.index.selected(case.index.dns):
        servers.add(refs.API_SERVICE)
    calls = frozenset((server, node) for server in servers for node in (pod.node, ANYWHERE))
    return Need(calls, impaired=pod.node, stopped=pod.node, pod=pod.ref)


def _services(case: Case, namespace: str, labels: dict[str, str]) -> list[Service]:
    return [service for service in case.index.services.values() if service.selects(namespace, labels)]


def _describe(case: Case, workload: Workload) -> str:
    return case.commands.about("describe", workload.object)
