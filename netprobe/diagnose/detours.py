"""Workloads whose proxy variables capture their calls inside the cluster."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.backends import is_excused
from netprobe.diagnose.case import Case, Draft, finding_id, listed
from netprobe.model import addresses, refs
from netprobe.model.inventory import Pod, ProxiedCall
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role


def drafts(case: Case) -> Iterator[Draft]:
    by_client = defaultdict(list)
    for detour in case.index.inventory.proxied_calls:
        by_client[detour.client].append(detour)
    for client, detours in by_client.items():
        pods = [pod for pod in case.index.pods_of.get(client, ()) if not pod.ending]
        failing = [pod for pod in pods if pod.may_lack_a_server and not is_excused(case.index, pod)]
        made = [one for one in detours if one.seen_in or _is_suspect(case, one, failing)]
        if made and pods:
            yield _draft(case, sorted(made, key=lambda one: (not one.is_logged, not one.seen_in)), pods, failing)


def _is_suspect(case: Case, detour: ProxiedCall, failing: list[Pod]) -> bool:
    """Nearly every pod has a token for the API server, and few use it. Its log must tell of no other call."""
    logged = {edge.server for edge in case.index.servers_of.get(detour.client, ()) if edge.is_certain}
    others = any(server != detour.server and refs.kind(server) == "service" for server in logged)
    return not others and any(pod.trouble and pod.trouble.logs_network_error for pod in failing)


def _draft(case: Case, detours: list[ProxiedCall], pods: list[Pod], failing: list[Pod]) -> Draft:
    first, pod, commands = detours[0], (failing or pods)[0], case.commands
    hosts, server = listed((one.host for one in detours), 3), evidence.service_name(first.server)
    if first.range_ignored:
        why = "its program ignores ranges in NO_PROXY, as Python's urllib does"
    else:
        why = f"NO_PROXY lacks {'the Service range' if addresses.parse(first.host) else 'that name'}"
    facts = [f"{first.variable} is set on {pod.name}, and NO_PROXY doesn't except {first.host}"]
    if first.seen_in:
        facts.append(f"it calls {first.host} (seen in {first.seen_in})")
    else:
        facts.append("it has a token for the API server, and its log tells of a failed call")
    facts += [f"{one.name} is not well: {one.trouble.diagnostic}" for one in failing[:1] if one.trouble]
    direct = [
        path
        for path in case.passing(Role.CLUSTER_IP, network=Network.POD, touching=[pod.node])
        if path.check.service == first.server
    ]
    workload = case.index.workloads.get(first.client)
    if first.config_map:
        facts.append(f"the variables come from the ConfigMap {first.config_map}")
        steps = [commands.about("edit", refs.namespaced("configmap", pod.namespace, first.config_map))]
    else:
        steps = [commands.about("describe", pod.ref), *([commands.about("edit", workload.object)] if workload else [])]
    finding = Finding(
        finding_id(Cause.PROXY_ENV, first.client),
        Cause.PROXY_ENV,
        # Some programs ignore these variables, so with no sign of harm it is only a risk.
        Severity.ERROR if failing else Severity.WARNING,
        Basis.API if first.is_logged else Basis.PREDICTED,
        (first.client,),
        f"{first.variable} sends the calls of {refs.short(first.client)} to {server} ({first.host}) through a proxy, "
        f"as {why}. Add {hosts} to NO_PROXY." + (" That is why its pods fail." if failing and first.is_logged else ""),
        (*evidence.found(*facts), *evidence.works(direct)),
        tuple(evidence.given(direct, f"the network, since a pod with no proxy reaches {server} from the same node")),
        explains=tuple(one.ref for one in failing),
        next=tuple(steps),
    )
    return Draft(finding, replaces={one.ref for one in failing})
