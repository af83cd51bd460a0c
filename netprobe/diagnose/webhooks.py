"""The Services that the API server calls: those that it can't reach, and those whose certificate it would refuse."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, finding_id, listed
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.inventory import Dependency, Gap
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import AgentState, ApiCall, Network, Observation, Role


def drafts(case: Case) -> Iterator[Draft]:
    # Where exec fails too, the API server's way to the nodes is down, and that is told once.
    no_exec = (
        any(agent.state is AgentState.EXEC_FAILED for agent in case.index.agents.values()) and not case.index.sources
    )
    failed = {
        call: _probed(case, call)
        for call in case.snapshot.api_calls
        if call.failures == call.tries and call.service not in case.snapshot.changed and not no_exec
    }
    # If its endpoints fail for others too, that is another finding's business.
    if failed := {call: paths for call, paths in failed.items() if all(path.passes for path in paths)}:
        yield _unreachable(case, list(failed), [path for paths in failed.values() for path in paths])
    invalid = defaultdict(list)
    for one in case.amiss(Role.CERTIFICATE):
        invalid[one.check.service].append(one)
    yield from (_invalid(case, service, seen) for service, seen in invalid.items())


def gaps(case: Case, blamed: set[str]) -> Iterator[Gap]:
    calls = {call.service: call for call in case.snapshot.api_calls}
    for edge in case.index.servers_of.get(refs.API_SERVICE, ()):
        if (call := calls.get(edge.server)) and call.failures and edge.server not in blamed:
            yield Gap(edge.server, f"{call.failures} of {call.tries} calls from the API server failed ({call.detail})")
        elif case.snapshot.watch:
            yield Gap(edge.server, "the API server's own way to it is tried only by netprobe map")


def _probed(case: Case, call: ApiCall) -> list[Path]:
    return [
        path
        for path in (*case.paths, *case.conditions.explained)
        if path.check.role is Role.ENDPOINT
        and (path.check.service, path.check.service_port) == (call.service, f"{call.port}/TCP")
    ]


def _uses(case: Case, service: str) -> list[Dependency]:
    return [edge for edge in case.clients(service) if edge.client == refs.API_SERVICE]


def _unreachable(case: Case, calls: list[ApiCall], working: list[Path]) -> Draft:
    """`working` may be empty, since a webhook that can't be reached can keep the agents from being created."""
    services = sorted({call.service for call in calls})
    uses = listed((str(edge.seen_in) for service in services for edge in _uses(case, service)), 2)
    it = f"{listed(map(refs.short, services), 3)} ({uses})"
    if not working:
        summary = f"The API server can't reach {it}, although the pods are Ready"
    elif any(path.check.source.network is Network.POD for path in working):
        summary = f"Pods reach {it}, and the API server doesn't"
    else:
        summary = f"The pods' own hosts reach {it}, and the API server doesn't"
    ports = [case.index.port(call.service, f"{call.port}/TCP") for call in calls]
    numbers = listed(str(one.port) for port in ports if port for one in port.endpoints)
    hint = f"look for a firewall or a missing route from the control plane to pods on port {numbers}"
    if guards := [ref for path, guard in case.guarded.items() if path.check.service in services for ref in guard.by]:
        hint = f"{listed(guards)} may keep it out too"
    namespace, name = refs.split(calls[0].service)
    target = f"https:{name}:{ports[0].name if ports[0] and ports[0].name else calls[0].port}"
    lines = [
        f"fails: the API server -> the endpoints of {refs.short(call.service)}, through services/proxy: "
        f"{call.detail} {call.failures}/{call.tries}"
        for call in calls[:3]
    ]
    raw = f"/api/v1/namespaces/{namespace}/services/{target}/proxy/"
    finding = Finding(
        finding_id(Cause.WEBHOOK_UNREACHABLE, ",".join(services)),
        Cause.WEBHOOK_UNREACHABLE,
        Severity.ERROR,
        Basis.OBSERVED,
        tuple(services),
        f"{summary}: {hint}.",
        (*lines, *evidence.works(one for one in working if not one.failures)),
        (*evidence.given(working, "the pods themselves, which answer"), "a certificate, since no connection is made"),
        () if working else (Cause.ENDPOINT_UNREACHABLE.value,),
        next=(case.commands.kubectl("get", "--request-timeout=10s", "--raw", raw),),
    )
    return Draft(finding, {(service, ANYWHERE) for service in services})


def _invalid(case: Case, service: str, seen: list[Observation]) -> Draft:
    check, detail, uses = seen[0].check, seen[0].again[-1].detail, _uses(case, service)
    pods = listed((refs.split(one.check.pod)[1] or one.check.probe.address for one in seen), 3)
    finding = Finding(
        finding_id(Cause.TLS_INVALID, service),
        Cause.TLS_INVALID,
        Severity.ERROR,
        Basis.OBSERVED,
        (service,),
        f"{refs.short(service)} is reachable, but the API server's caBundle doesn't accept its certificate: {detail}.",
        (f"fails: a handshake with {pods} as {check.probe.server_name}: {detail}", *evidence.callers(uses)),
        ("the network, since it answers",),
        next=(
            case.commands.about("describe", check.pod or service),
            case.commands.certificate(check.probe, check.node),
        ),
    )
    return Draft(finding, {(service, ANYWHERE)})
