"""Workloads whose proxy variables capture their calls inside the cluster."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import Works, found
from netprobe.diagnose.grace import is_excused
from netprobe.diagnose.wording import given, listed, service_name
from netprobe.model import addresses, refs
from netprobe.model.inventory import Pod, ProxiedCall
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause
from netprobe.model.snapshot import Network, Role
from netprobe.routes.blame import Stop


def detect(case: Case) -> Iterator[Draft]:
    by_client = defaultdict(list)
    for call in case.index.inventory.proxied_calls:
        by_client[call.client].append(call)
    for client, calls in by_client.items():
        pods = case.live_pods(client)
        failing = [pod for pod in pods if pod.may_lack_a_server and not is_excused(case.index, pod)]
        confirmed = [call for call in calls if call.seen_in or _is_probably_made(case, call, failing)]
        if pods and confirmed:
            confirmed.sort(key=lambda call: (not call.is_logged, not call.seen_in))
            yield _draft(case, confirmed, (failing or pods)[0], failing)


def _is_probably_made(case: Case, call: ProxiedCall, failing: list[Pod]) -> bool:
    """Nearly every pod has a token for the API server, and few use it. Its log must tell of no other call."""
    logged = {other.server for other in case.index.servers_of.get(call.client, ()) if other.is_certain}
    logs_another = any(server != call.server and refs.kind(server) == "service" for server in logged)
    return not logs_another and any(pod.trouble and pod.trouble.logs_network_error for pod in failing)


def _draft(case: Case, calls: list[ProxiedCall], pod: Pod, failing: list[Pod]) -> Draft:
    first, server = calls[0], service_name(calls[0].server)
    if first.range_ignored:
        why = "its program ignores ranges in NO_PROXY, as Python's urllib does"
    else:
        why = f"NO_PROXY lacks {'the Service range' if addresses.parse(first.host) else 'that name'}"
    summary = (
        f"{first.variable} sends the calls of {refs.short(first.client)} to {server} ({first.host}) through a proxy, "
        f"as {why}. Add {listed((call.host for call in calls), 3)} to NO_PROXY."
    )
    facts = [f"{first.variable} is set on {pod.name}, and NO_PROXY doesn't except {first.host}"]
    if first.seen_in:
        facts.append(f"it calls {first.host} (seen in {first.seen_in})")
    else:
        facts.append("it has a token for the API server, and its log tells of a failed call")
    if failing and pod.trouble:
        facts.append(f"{pod.name} is not well: {pod.trouble.diagnostic}")
    if first.config_map:
        facts.append(f"the variables come from the ConfigMap {first.config_map}")
        commands = [case.commands.about("edit", refs.namespaced("configmap", pod.namespace, first.config_map))]
    else:
        workload = case.index.workloads.get(first.client)
        commands = [case.commands.about("describe", pod.ref)]
        commands += [case.commands.about("edit", workload.object)] if workload else []
    from_its_node = case.passing(Role.CLUSTER_IP, network=Network.POD, touching=[pod.node])
    unproxied = [route for route in from_its_node if route.check.service == first.server]
    return Draft(
        cause=Cause.PROXY_ENV,
        where=[first.client],
        summary=summary + (" That is why its pods fail." if failing and first.is_logged else ""),
        basis=Basis.API if first.is_logged else Basis.PREDICTED,
        # Some programs ignore these variables, so with no sign of harm it is only a risk.
        does_harm=bool(failing) or first.is_logged,
        evidence=[found(*facts), Works(unproxied)],
        ruled_out=given(unproxied, f"the network, since a pod with no proxy reaches {server} from the same node"),
        explains=[each.ref for each in failing],
        next=commands,
        stopped_calls=[Stop(call.client, call.server, StepKind.PROXY) for call in calls],
        effects=effects(troubles=[each.ref for each in (case.live_pods(first.client) if first.is_logged else failing)]),
    )


CAUSES = [
    Definition(
        cause=Cause.PROXY_ENV,
        means="`HTTP(S)_PROXY` captures a call to a Service or the API server",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
    )
]
