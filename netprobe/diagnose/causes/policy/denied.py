"""Known calls that a network policy or a mesh denies. A denial that nothing depends on is what policies are for."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.denial_fix import fix_for
from netprobe.diagnose.denial_harm import logged_harm, may_be_harmless, seems_unused
from netprobe.diagnose.denials import Denial, denials_by_policy
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import failed, found, tallies
from netprobe.diagnose.missed_injection import missed_injection, restart_to_inject
from netprobe.diagnose.suspect_calls import NOT_SEEN
from netprobe.diagnose.wording import listed, service_name
from netprobe.model import refs
from netprobe.model.flow import Answer, Stage
from netprobe.model.interception import identity, who
from netprobe.model.inventory import Dependency, Gap, Pod, Source, SourceKind
from netprobe.model.probe import Protocol
from netprobe.model.report import Basis, Cause, Severity
from netprobe.model.snapshot import Network, Role, Vantage
from netprobe.platforms import registry
from netprobe.policy.near_miss_wording import describe
from netprobe.routes.blame import Stop
from netprobe.routes.results import is_refusal
from netprobe.routes.steps.policy import STEP_OF_STAGE

MOST_NEAR_MISSES, MOST_CALLS, MOST_LOGS = 3, 3, 2


def detect(case: Case) -> Iterator[Draft]:
    return (_draft(case, policy, denials) for policy, denials in denials_by_policy(case))


def gaps(case: Case, _: set[str]) -> Iterator[Gap]:
    for call, judged in case.policies.judged.items():
        doubts = [judgement.ruling for _, judgement in judged.flows if judgement.ruling.answer is Answer.UNKNOWN]
        if doubts and not judged.denied:
            yield Gap(call.server, f"can't tell whether its clients are let in: {doubts[0].why}")


def _draft(case: Case, policy: str, denials: list[Denial]) -> Draft:
    """`policy` is the one to look at. If the slip is in its own podSelector, others do the denying."""
    first, calls = denials[0], list(dict.fromkeys(denial.call for denial in denials))
    clients = sorted({call.client for call in calls})
    logged = logged_harm(case, denials)
    proof = [*_seen_from_inside(case, denials), *_counted_by_the_proxy(case, denials), *logged.signs[:MOST_LOGS]]
    suffering = {pod.ref for client in clients for pod in case.live_pods(client) if pod.may_lack_a_server}
    suffering.update(pod.ref for pod in logged.pods)
    later = (ruling for stage, ruling in first.judgement.rulings.items() if ruling.denies and stage > first.stage)
    fix, decider = fix_for(case, denials), policy if policy in first.ruling.by else first.ruling.by[0]
    policies = (decider, policy, *(ref for denial in denials for ref in denial.ruling.by))
    is_unused = not proof and not suffering and all(seems_unused(case, denial) for denial in denials)
    may_be_made = not is_unused and not all(may_be_harmless(case, call) for call in calls)
    return Draft(
        cause=first.cause,
        key=policy,
        where=list(dict.fromkeys((*policies, *clients))),
        summary=_summary(case, denials, clients, decider) + (f" {NOT_SEEN}" if is_unused else ""),
        basis=Basis.OBSERVED if proof else Basis.PREDICTED,
        does_harm=bool(proof or suffering) or may_be_made,
        severity=Severity.INFO if is_unused else Severity.ERROR,
        evidence=[
            failed(*proof, *_agents_denied_too(case, first)),
            found(*_near_misses(denials), *missed_injection(_unmeshed_clients(denials))),
            found(*(denial.ruling.why for denial in denials[:3]), *(f"then {ruling.why}" for ruling in later)),
            found(*_how_known(calls)[:MOST_CALLS]),
        ],
        ruled_out=list(_ruled_out(case, first)),
        explains=[ref for call in calls for ref in (call.server, call.caller)],
        next=[*_join_the_mesh(case, first), _look_at(case, first, policy, editing=not fix)],
        fix=fix,
        stopped_calls=[
            Stop(each.call.client, each.call.server, STEP_OF_STAGE[each.stage], each.call.port) for each in denials
        ],
        effects=effects(troubles=suffering),
    )


def _summary(case: Case, denials: list[Denial], clients: list[str], decider: str) -> str:
    first, callers = denials[0], listed(map(service_name, clients), 2)
    servers = _servers(denials)
    some = ", for some of their pods" if all(denial.is_partial for denial in denials) else ""
    if first.ruling.by_client:
        return f"Calls from {callers} to {servers} fail{some}: {first.ruling.why}."
    if first.stage is Stage.MESH and first.is_by_default_policy and (proxy := first.flow.server.proxy):
        decider = f"{proxy.mesh}'s default policy"
    if first.cause is Cause.POLICY_DENIED:
        port = case.policies.agents.judge.wire_ports(first.flow)[0]
        carried = f" The mesh carries them on port {port}." if port != first.flow.port else ""
        return f"{decider} blocks the {first.stage} of calls from {callers} to {servers}{some}.{carried}"
    if first.cause is Cause.MESH_MTLS_REQUIRED:
        return f"{decider} demands a mesh identity for {servers}, and the calls of {callers} carry none{some}."
    refused = listed({who(denial.flow) for denial in denials}, 2)
    return f"{decider} refuses the calls from {callers} to {servers}{some}: nothing admits {refused}."


def _servers(denials: list[Denial]) -> str:
    """Name what is called. DNS comes first, as no call by name gets further without it."""
    lookups, others = set(), set()
    for denial in denials:
        flow = denial.flow
        name = service_name(denial.call.server).removesuffix(f":{flow.port}")
        called = f"{name} on port {flow.port}" + ("" if flow.protocol == "TCP" else f"/{flow.protocol}")
        if denial.call.seen_in.kind is SourceKind.NAME_LOOKUP:
            lookups.add(called)
        else:
            others.add(called)
    if lookups and others:
        return f"{listed(lookups)}, and to {listed(others, 1)}"
    return listed(lookups or others, 2)


def _near_misses(denials: list[Denial]) -> list[str]:
    """Word the nearest rule of each denial. A rule that holds a likely slip is shown for that alone."""
    nearest = sorted((denial.near_misses[0] for denial in denials if denial.near_misses), key=lambda miss: miss.rank)
    with_slip = {(miss.policy.ref, miss.number) for miss in nearest if miss.is_likely_slip}
    shown = (miss for miss in nearest if miss.is_likely_slip or (miss.policy.ref, miss.number) not in with_slip)
    return list(dict.fromkeys(map(describe, shown)))[:MOST_NEAR_MISSES]


def _seen_from_inside(case: Case, denials: list[Denial]) -> list[str]:
    """The attached client's own probes that were denied."""
    first, pod, servers = denials[0], case.probes.attached_pod, {denial.call.server for denial in denials}
    lines = []
    for route in case.probes.attached:
        if first.stage is Stage.MESH:
            cut_off = [failure for failure in route.failures if failure.connected]
            seen = [result for result in route.results if is_refusal(route.check, result) or result in cut_off]
        else:
            # A meshed client's own proxy accepts any connection.
            seen = [failure for failure in route.failures if not failure.connected or first.flow.client.proxy]
        if pod and seen and route.check.service in servers:
            lines.append(
                f"{pod.name} -> {route.check.probe.address}: {seen[0].detail} {len(seen)}/{len(route.results)}"
            )
    return lines[:2]


def _counted_by_the_proxy(case: Case, denials: list[Denial]) -> list[str]:
    flows = (denial.flow for denial in denials if denial.stage is Stage.MESH and identity(denial.flow))
    wanted = {(flow.server.pod.workload, f"{flow.port} {identity(flow)}") for flow in flows if flow.server.pod}
    counts: Counter[tuple[str, str]] = Counter()
    for route in case.probes.of_role(Role.COUNTERS):
        if route.check.probe.protocol is Protocol.DENIALS and (pod := case.index.pods.get(route.check.pod)):
            for key, _, count in (answer.rpartition(" ") for answer in route.results[-1].answers):
                counts[pod.workload, key] += int(count) if count.isdecimal() else 0
    return [
        f"the proxy of {refs.short(workload)} has counted {count} denials of {key.partition(' ')[2]}"
        for (workload, key), count in sorted(counts.items())
        if count and (workload, key) in wanted
    ]


def _agents_denied_too(case: Case, denial: Denial) -> list[str]:
    """Shows that the policy is enforced."""
    seen = case.policies.enforcement.get(denial.ruling.by[0])
    stopped = [route for route in seen.stopped if route.failures and route not in case.probes.attached] if seen else []
    return [f"netprobe's {line}. The same policy denies the agents" for line in tallies(stopped)[:1]]


def _how_known(calls: list[Dependency]) -> list[str]:
    """Say how each call is known: once, however many sources show it."""
    sources: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for call in calls:
        sources[service_name(call.caller), service_name(call.server)].append(call.seen_in)
    lines = []
    for (client, server), seen_in in sources.items():
        if seen_in[0].kind is SourceKind.NAME_LOOKUP:
            lines.append(f"{client} calls others by name, and so needs {server}")
        else:
            lines.append(f"{client} calls {server} (seen in {', '.join(dict.fromkeys(map(str, seen_in)))})")
    return lines


def _ruled_out(case: Case, denial: Denial) -> Iterator[str]:
    near, far, pod = denial.flow.client.node, denial.flow.server.node, denial.flow.server.pod
    from_pods = (route for route in case.routes if route.check.source == Vantage(near, Network.POD))
    between = [route for route in from_pods if route.check.role is Role.POD_AGENT and far in (near, route.check.node)]
    if between and not any(route.failures for route in between):
        yield f"the pod network, since pods on {near} reach {'other nodes' if near == far else f'pods on {far}'}"
    if denial.stage is Stage.MESH and denial.judgement.of_network().ruling.answer is Answer.ALLOW:
        yield "network policies, which allow it"
    if denial.stage is Stage.MESH and pod and pod.ready and not denial.ruling.by_client:
        yield f"the server, {pod.name}, which is Ready: its health check isn't subject to this rule"


def _unmeshed_clients(denials: list[Denial]) -> list[Pod]:
    clients = (denial.flow.client.pod for denial in denials if denial.cause is Cause.MESH_MTLS_REQUIRED)
    return [pod for pod in clients if pod]


def _join_the_mesh(case: Case, denial: Denial) -> list[str]:
    """The command that puts a client with no identity into its server's mesh."""
    client, proxy = denial.flow.client.pod, denial.flow.server.proxy
    if denial.cause is not Cause.MESH_MTLS_REQUIRED or not proxy or not client or client.proxy or client.host_network:
        return []
    if client.missed_mesh:
        return restart_to_inject(case, [client])
    workload = case.index.workloads.get(client.workload)
    return [case.commands.patch_pods(workload, registry.mesh(proxy.mesh).opt_in[proxy.mesh])] if workload else []


def _look_at(case: Case, denial: Denial, policy: str, editing: bool) -> str:
    if denial.stage is Stage.MESH and denial.is_by_default_policy and (pod := denial.flow.server.pod):
        return case.commands.about("describe", pod.ref)
    return case.commands.policy(policy, editing)


CAUSES = [
    Definition(
        cause=Cause.POLICY_DENIED,
        means="A network policy blocks a known call",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        gaps=gaps,
        is_denial=True,
    ),
    Definition(
        cause=Cause.MESH_DENIED,
        means="A mesh's authorization blocks a known call",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        is_denial=True,
    ),
    Definition(
        cause=Cause.MESH_MTLS_REQUIRED,
        means="A client with no mesh identity calls a port that asks for one",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        is_denial=True,
    ),
]
