"""Dependencies that a network policy or a mesh denies. A denial that nothing depends on is what policies are for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from netprobe.diagnose import enforcement, evidence, injection
from netprobe.diagnose.case import Case, Draft, finding_id, listed
from netprobe.graph.readings import is_refusal, reached_application
from netprobe.model import refs
from netprobe.model.flow import Answer, Flow, Ruling, Stage
from netprobe.model.interception import identity, who
from netprobe.model.inventory import Dependency, Gap, Pod, SourceKind
from netprobe.model.probe import Protocol
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role
from netprobe.policy.judge import Judgement
from netprobe.policy.remedy import remedy

MOST_FIXED = 20


class Denial(NamedTuple):
    edge: Dependency
    call: Flow
    judgement: Judgement
    stage: Stage
    partial: bool

    @property
    def ruling(self) -> Ruling:
        return self.judgement.rulings[self.stage]

    @property
    def cause(self) -> Cause:
        if self.stage is not Stage.MESH:
            return Cause.POLICY_DENIED
        return Cause.MESH_MTLS_REQUIRED if self.ruling.wants_identity else Cause.MESH_DENIED


def drafts(case: Case) -> Iterator[Draft]:
    known = enforcement.records(case)
    yield from enforcement.drafts(case, known)
    groups: dict[tuple[Cause, str], list[Denial]] = defaultdict(list)
    for denial in _denials(case, known):
        groups[denial.cause, denial.ruling.by[0]].append(denial)
    for (_, ref), denials in groups.items():
        yield _draft(case, denials, known.get(ref))


def gaps(case: Case) -> Iterator[Gap]:
    for judged in case.judged:
        doubts = (one.ruling for _, one in judged.flows if one.ruling.answer is Answer.UNKNOWN)
        if not judged.denied and (doubt := next(doubts, None)):
            yield Gap(judged.dependency.server, f"can't tell whether its clients are let in: {doubt.why}")


def _denials(case: Case, known: dict[str, enforcement.Record]) -> Iterator[Denial]:
    for judged in case.judged:
        edge, partial = judged.dependency, len(judged.denied) < len(judged.flows)
        for call, judgement in judged.denied:
            # An identity that netprobe's agents lack may be treated otherwise than they are.
            failing = any(pod.trouble and pod.trouble.logs_network_error for pod in _pods(case, edge))
            standing = (
                stage
                for stage, ruling in judgement.rulings.items()
                if ruling.denies
                if not enforcement.is_void(stage, ruling, known)
                or (failing and (stage is Stage.MESH or ruling.by[0] not in known))
            )
            if (stage := next(standing, None)) and not _passes_from_inside(case, call):
                yield Denial(edge, call, judgement, stage, partial)


def _passes_from_inside(case: Case, call: Flow) -> bool:
    paths = [path for path in case.attached if call.server.pod and path.check.pod == call.server.pod.ref]
    answers = (reached_application(path.check, result) for path in paths for result in path.results)
    # A route of the mesh may let the probe's request in and keep the client's out.
    let_in = (one.ruling.denies for path in paths for one in case.agents.of(path.check, call.client))
    return any(answers) and all(let_in)


def _pods(case: Case, edge: Dependency) -> list[Pod]:
    return [pod for pod in case.index.pods_of.get(edge.client, ()) if not pod.ending]


def _draft(case: Case, denials: list[Denial], record: enforcement.Record | None) -> Draft:
    first, edges = denials[0], list(dict.fromkeys(denial.edge for denial in denials))
    clients, proof = tuple(sorted({edge.client for edge in edges})), _observed(case, denials)
    suffering = {pod.ref for edge in edges for pod in _pods(case, edge) if pod.may_lack_a_server}
    later = (ruling.why for stage, ruling in first.judgement.rulings.items() if ruling.denies and stage > first.stage)
    fix = remedy(case.agents.judge, (denial.call for denial in denials[:MOST_FIXED]))
    finding = Finding(
        finding_id(first.cause, first.ruling.by[0]),
        first.cause,
        Severity.ERROR
        if proof or suffering or not all(_is_doubtful(case, edge) for edge in edges)
        else Severity.WARNING,
        Basis.OBSERVED if proof else Basis.PREDICTED,
        tuple(dict.fromkeys((*(ref for denial in denials for ref in denial.ruling.by), *clients))),
        _summary(denials, clients),
        (
            *proof,
            *(f"{line}, which it denies too" for line in _stopped(case, record)),
            *evidence.found(*dict.fromkeys(denial.ruling.why for denial in denials[:3])),
            *evidence.found(*(f"then {why}" for why in later)),
            *evidence.found(*dict.fromkeys(map(_dependence, edges[:3]))),
        ),
        tuple(_ruled_out(case, first)),
        explains=tuple(edge.server for edge in edges),
        next=(*injection.commands(case, first.call, first.cause), *_look_at(case, first, editing=not fix)),
        fix=fix,
    )
    return Draft(finding, replaces=suffering)


def _summary(denials: list[Denial], clients: tuple[str, ...]) -> str:
    first, callers = denials[0], listed(map(evidence.service_name, clients), 2)
    calls = {f"{evidence.service_name(one.edge.server)} on port {one.call.port}" for one in denials}
    servers = listed((text.replace(f":{first.call.port} ", " ") for text in calls), 2)
    some = ", for some of their pods" if all(denial.partial for denial in denials) else ""
    decider = first.ruling.by[0]
    if refs.kind(decider) in ("workload", "configmap"):
        decider = "Linkerd's default policy"
    if first.cause is Cause.POLICY_DENIED:
        return f"{decider} blocks the {first.stage} of calls from {callers} to {servers}{some}."
    if first.cause is Cause.MESH_MTLS_REQUIRED:
        return f"{decider} demands a mesh identity for {servers}, and the calls of {callers} carry none{some}."
    refused = listed({who(denial.call) for denial in denials}, 2)
    return f"{decider} refuses the calls from {callers} to {servers}{some}: nothing admits {refused}."


def _observed(case: Case, denials: list[Denial]) -> list[str]:
    """What shows the client itself being denied."""
    first, lines = denials[0], []
    servers = {denial.edge.server for denial in denials}
    for path in (path for path in case.attached if path.check.service in servers):
        if first.stage is Stage.MESH:
            seen = [
                one for one in path.results if is_refusal(path.check, one) or (one in path.failures and one.connected)
            ]
        else:
            seen = [one for one in path.failures if not one.connected or (first.call.client.proxy and one.connected)]
        if seen and case.attached_pod:
            ends = f"{case.attached_pod.name} -> {path.check.probe.address}"
            lines.append(f"fails: {ends}: {seen[0].detail} {len(seen)}/{len(path.results)}")
    wanted = {
        (call.server.pod.workload, f"{call.port} {identity(call)}")
        for call in (denial.call for denial in denials if denial.stage is Stage.MESH)
        if call.server.pod and identity(call)
    }
    counts: Counter[tuple[str, str]] = Counter()
    for observation in case.snapshot.observations:
        if observation.check.probe.protocol is Protocol.DENIALS and (pod := case.index.pods.get(observation.check.pod)):
            for key, _, count in (answer.rpartition(" ") for answer in observation.results[-1].answers):
                counts[pod.workload, key] += int(count) if count.isdecimal() else 0
    return lines[:2] + [
        f"fails: the proxy of {refs.short(workload)} has counted {count} denials of {key.partition(' ')[2]}"
        for (workload, key), count in sorted(counts.items())
        if count and (workload, key) in wanted
    ]


def _stopped(case: Case, record: enforcement.Record | None) -> list[str]:
    paths = [path for path in record.stopped if path.failures and path not in case.attached] if record else []
    return [line.replace("fails: pods", "fails: netprobe's pods", 1) for line in evidence.fails(paths)[:1]]


def _dependence(edge: Dependency) -> str:
    client, server = evidence.service_name(edge.client), evidence.service_name(edge.server)
    if edge.seen_in.kind is SourceKind.NAME_LOOKUP:
        return f"{client} calls others by name, and so needs {server}"
    return f"{client} calls {server} (seen in {edge.seen_in})"


def _ruled_out(case: Case, denial: Denial) -> Iterator[str]:
    near, far, pod = denial.call.client.node, denial.call.server.node, denial.call.server.pod
    between = [
        path
        for path in case.paths
        if path.check.role is Role.POD_AGENT and path.check.source.network is Network.POD
        if path.check.source.node == near and (far == near or path.check.node == far)
    ]
    if between and not any(path.failures for path in between):
        yield f"the pod network, since pods on {near} reach {'other nodes' if near == far else f'pods on {far}'}"
    if denial.stage is Stage.MESH and denial.judgement.of_network().ruling.answer is Answer.ALLOW:
        yield "network policies, which allow it"
    if pod and pod.ready and denial.stage is Stage.MESH:
        yield f"the server, {pod.name}, which is Ready: its health check isn't subject to this rule"


def _look_at(case: Case, denial: Denial, editing: bool) -> list[str]:
    ref, pod = denial.ruling.by[0], denial.call.server.pod
    if refs.kind(ref) in ("workload", "configmap") and pod:
        return [case.commands.about("describe", pod.ref)]
    return [case.commands.policy(ref, editing)]


def _is_doubtful(case: Case, edge: Dependency) -> bool:
    """A ConfigMap that several workloads share names servers that only some of them call."""
    sharing = {other.client for other in case.index.clients_of.get(edge.server, ()) if other.seen_in == edge.seen_in}
    return edge.seen_in.kind is SourceKind.CONFIG_MAP and len(sharing) > 1
