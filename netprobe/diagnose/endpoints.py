"""Endpoints that fail although the network around them works, DNS replicas included."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose import evidence, proxy, whereabouts
from netprobe.diagnose.case import ANYWHERE, Case, Draft, calls_of, explained, finding_id, listed, victims_of
from netprobe.diagnose.naming import alternatives
from netprobe.graph.components import Part
from netprobe.graph.localise import Fault
from netprobe.graph.paths import Path
from netprobe.model import addresses, refs
from netprobe.model.probe import Outcome, Protocol, Result
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role

WRONG_ANSWERS = (Outcome.NO_SUCH_NAME, Outcome.DNS_ERROR)


def drafts(case: Case) -> Iterator[Draft]:
    by_owner: dict[str, list[Fault]] = defaultdict(list)
    for fault in case.faults_of(Part.ENDPOINT):
        if direct := _direct([fault]):
            pod = case.index.pods.get(direct[0].check.pod)
            by_owner[pod.workload if pod else direct[0].check.service].append(fault)
    for owner, faults in by_owner.items():
        if owner == refs.API_SERVICE and not any(path.check.service == owner for path in case.passing(Role.ENDPOINT)):
            yield proxy.api_server(case, faults)
        else:
            yield _draft(case, owner, faults)
    if faults := case.faults_of(Part.RESOLVER):
        yield _node_resolver(case, faults)


def _direct(faults: list[Fault]) -> list[Path]:
    return [path for path in explained(faults) if path.check.role is Role.ENDPOINT]


def _draft(case: Case, owner: str, faults: list[Fault]) -> Draft:
    paths, direct = explained(faults), _direct(faults)
    places = {path.check.probe.address for path in direct}
    own_host = [
        path
        for path in case.passing(Role.ENDPOINT, network=Network.HOST)
        if path.check.probe.address in places and path.check.source.node == path.check.node
    ]
    cause, where, summary = _name(case, owner, direct, bool(own_host))
    services = sorted({path.check.service for path in direct})
    ports = {int(path.check.service_port.partition("/")[0]) for path in direct}
    clients = [edge for service in services for edge in case.clients(service, ports)]
    nodes = {path.check.node for path in direct} - {""}
    neighbours = [path for path in case.passing(Role.POD_AGENT, network=Network.POD) if path.check.node in nodes]
    siblings = [
        path
        for path in case.passing(Role.ENDPOINT)
        if path.check.service in services and path.check.probe.address not in places
    ]
    pod = direct[0].check.pod
    # A host's own traffic skips the FORWARD chain, which every pod's traffic to it crosses.
    firewall = [
        case.commands.on_node(
            path.check.node,
            f"{proxy.RULES} | grep -w -e {path.check.probe.port} -e {shlex.quote(path.check.probe.host)}",
        )
        for path in own_host[:1]
    ]
    never_connects = not any(failure.connected for path in direct for failure in path.failures)
    is_unwitnessed = cause is Cause.DNS_SERVER_FAILING and never_connects and not any(map(case.index.answers_on, nodes))
    if clients or any(map(case.is_essential, services)):
        severity = Severity.ERROR
    else:
        # Monitoring stacks keep Services that list every port a node might have.
        severity = Severity.WARNING if pod else Severity.INFO
    finding = Finding(
        finding_id(cause, services[0] if cause is Cause.SERVICE_PORT_MISMATCH else owner),
        cause,
        severity,
        Basis.OBSERVED,
        where,
        summary if any(fault.loss is None for fault in faults) else summary + evidence.ONLY_SOMETIMES,
        (
            *whereabouts.of(case, paths).lines,
            *evidence.fails(paths),
            *evidence.works(own_host),
            *evidence.works(neighbours),
            *evidence.works(siblings),
            *evidence.callers(clients),
        ),
        (
            *evidence.given(() if firewall else neighbours, f"the network to {listed(nodes)}, where other pods answer"),
            "the Service proxy, since it fails by its own address",
        ),
        tuple(
            dict.fromkeys(
                (
                    *alternatives(faults, cause, Cause.ENDPOINT_UNREACHABLE),
                    *([Cause.PORT_FILTERED.value] if firewall or is_unwitnessed else []),
                )
            )
        ),
        (*victims_of(paths), *(edge.client for edge in clients)),
        (*firewall, *_next(case, cause, pod, services[0])),
    )
    breaks = calls_of(paths) | {(service, ANYWHERE) for service in services}
    return Draft(finding, breaks, replaces={path.check.pod for path in direct} - {""})


def _name(case: Case, owner: str, direct: list[Path], own_host_reaches: bool) -> tuple[Cause, tuple[str, ...], str]:
    check, outcome = direct[0].check, evidence.commonest(direct)
    where = tuple(sorted({path.check.pod or refs.url(f"tcp://{path.check.probe.address}") for path in direct}))
    names = listed((refs.split(ref)[1] if check.pod else refs.short(ref) for ref in where), 3)
    nodes = listed({path.check.node for path in direct} - {""})
    it = f"{names} on {nodes}" if nodes else names
    s = "s" if len(where) == 1 else ""
    if check.probe.protocol is Protocol.DNS:
        whole = all(pod.ref in where for pod in case.index.pods_of.get(owner, ()) if pod.ready)
        where = (owner, *where) if whole and check.pod else where
        if outcome in WRONG_ANSWERS:
            detail = next(path.failures[0].detail for path in direct if path.outcome is outcome)
            return Cause.DNS_WRONG_ANSWER, where, f"The DNS server {it} answer{s} {detail}, a name that exists."
        which = "No DNS server answers" if whole else "Some DNS queries fail"
        return Cause.DNS_SERVER_FAILING, where, f"{which}: {it} give{s} no reply ({outcome})."
    pod, port = case.index.pods.get(check.pod), check.probe.port
    if outcome is Outcome.REFUSED and not own_host_reaches and pod:
        if pod.ports and port not in pod.ports.values() and not _listens(case, pod.ref, port):
            declared = listed(map(str, pod.ports.values()))
            summary = (
                f"{refs.short(check.service)} sends to port {port}, which its pods refuse. They declare {declared}."
            )
            return Cause.SERVICE_PORT_MISMATCH, (check.service,), summary
        same = [
            one.check.probe
            for one in case.passing(Role.ENDPOINT)
            if (one.check.pod, one.check.probe.port) == (pod.ref, port)
        ]
        other = {addresses.family(probe.host) for probe in same} - {addresses.family(check.probe.host)}
        why = f"the server listens on IPv{min(other)} only" if other else "nothing listens there, or only on loopback"
        summary = f"{it} refuse{s} connections on port {port}, though Ready: {why}."
        return Cause.BACKEND_NOT_LISTENING, (owner,), summary
    if pod and check.meshed and all(_is_proxys(failure) for path in direct for failure in path.failures):
        summary = (
            f"The mesh proxy of {it} accepts connections on port {port}, and can't pass them on "
            f"({direct[0].failures[0].detail}): nothing listens there, or only on loopback."
        )
        return Cause.BACKEND_NOT_LISTENING, (owner,), summary
    if all(failure.connected for path in direct for failure in path.failures):
        how = f"accept{s} connections and then give{s} no answer"
    else:
        how = f"can't be reached on port {port} from {'any pod' if own_host_reaches else 'anywhere'} ({outcome})"
        how += ", although its own host reaches it: suspect that node's firewall" if own_host_reaches else ""
    return Cause.ENDPOINT_UNREACHABLE, where, f"The endpoint {it}, of {evidence.service_name(check.service)}, {how}."


def _is_proxys(failure: Result) -> bool:
    return failure.connected and bool(failure.proxy or failure.outcome is Outcome.RESET)


def _listens(case: Case, pod: str, port: int) -> bool:
    """Whether a sibling answers on the port. Declaring ports is optional, so that alone settles nothing."""
    siblings = {sibling.ref for sibling in case.index.pods_of[case.index.pods[pod].workload]}
    return any(path.check.pod in siblings and path.check.probe.port == port for path in case.passing(Role.ENDPOINT))


def _next(case: Case, cause: Cause, pod: str, service: str) -> tuple[str, ...]:
    commands = case.commands
    if not pod or cause is Cause.SERVICE_PORT_MISMATCH:
        return (commands.about("describe", service),)
    return commands.about("logs", pod, "--all-containers", "--tail=50"), commands.about("describe", pod)


def _node_resolver(case: Case, faults: list[Fault]) -> Draft:
    paths, nodes = explained(faults), {fault.component.node for fault in faults}
    place, dns = case.place(nodes), case.index.dns.ref if case.index.dns else ""
    servers = listed(path.check.probe.host for path in paths if path.check.role is Role.RESOLVER)
    behind = [path for path in case.passing(Role.CLUSTER_IP, touching=nodes) if path.check.service == dns]
    finding = Finding(
        finding_id(Cause.DNS_SERVER_FAILING, place.key),
        Cause.DNS_SERVER_FAILING,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        f"Pods on {place.text} are told to use the resolver {servers}, which fails ({evidence.commonest(paths)}).",
        (*evidence.fails(paths), *evidence.works(behind)),
        ("the cluster's DNS Service",) if behind else (),
        alternatives(faults, Cause.DNS_SERVER_FAILING),
        victims_of(paths),
        (case.commands.kubectl("get", "pods", "-A", "-o", "wide", "--field-selector", f"spec.nodeName={min(nodes)}"),),
    )
    return Draft(finding, {(dns, node) for node in nodes})
