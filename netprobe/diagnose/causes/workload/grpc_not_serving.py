"""gRPC servers that are reached, and say that they aren't serving."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Callers, failed
from netprobe.diagnose.grace import is_excused
from netprobe.diagnose.wording import listed, receivers, senders
from netprobe.localise.search import Fault, explained
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.probe import Outcome, Protocol
from netprobe.model.report import Cause
from netprobe.model.snapshot import Check, Role
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    faults = [fault for fault in case.faults_of(Part.GRPC_HEALTH) if not _is_excused(case, fault.explains[0].check)]
    faults_by_service = defaultdict(list)
    for fault in faults:
        for service in {route.check.service for route in fault.explains}:
            faults_by_service[service].append(fault)
    # A headless twin of a Service has the same pods, and is no second fault.
    services_by_faults = defaultdict(list)
    for service, own in sorted(faults_by_service.items()):
        services_by_faults[tuple(own)].append(service)
    for shared, services in services_by_faults.items():
        yield _draft(case, services, shared)


def gaps(case: Case, _: set[str]) -> Iterator[Gap]:
    by_service = defaultdict(list)
    for route in case.routes:
        if route.check.probe.protocol is Protocol.GRPC and route.check.role is Role.ENDPOINT and route.passes:
            by_service[route.check.service].append(route)
    for service, routes in by_service.items():
        results = [result for route in routes for result in route.results]
        has_told = any(result.outcome in (Outcome.OK, Outcome.NOT_SERVING) for result in results)
        if not has_told and not any(route.was_refused_by_mesh for route in routes):
            yield Gap(service, f"it is reachable, but its gRPC health is unknown: {results[-1].detail}")


def _is_excused(case: Case, check: Check) -> bool:
    """A server says NOT_SERVING while it starts, and its readiness probe holds traffic back meanwhile."""
    pod = case.index.pods.get(check.pod)
    return check.pod in case.snapshot.changed or bool(pod and not pod.ready and is_excused(case.index, pod))


def _draft(case: Case, services: list[str], faults: Sequence[Fault]) -> Draft:
    routes = [route for route in explained(faults) if route.check.service == services[0]]
    check, pods = routes[0].check, {route.check.pod for route in routes} - {""}
    names = listed((refs.split(pod)[1] for pod in pods), 3) or check.probe.address
    port = case.index.port(check.service, check.service_port)
    answer, times = routes[0].results[0].detail, sum(len(route.results) for route in routes)
    askers = senders(check.source.network, (route.check.source.node for route in routes))
    clients = [call for service in services for call in case.clients(service)]
    return Draft(
        cause=Cause.GRPC_NOT_SERVING,
        where=services,
        summary=f"{refs.short(services[0])} is reachable, but its gRPC health check answers {answer} on "
        f"{len(faults)} of {len(port.endpoints) if port else 1} endpoints: {names}.",
        does_harm=bool(clients),
        faults=faults,
        evidence=[failed(f"{askers} -> {receivers(routes)}: {answer} {times}/{times}"), Callers(clients)],
        ruled_out=["the network, since the server itself gives this answer"],
        explains=[call.client for call in clients],
        next=[case.commands.logs(min(pods)) if pods else case.commands.about("describe", services[0])],
        effects=effects(breaks=all_calls_to(*services), troubles=pods),
    )


CAUSES = [
    Definition(
        cause=Cause.GRPC_NOT_SERVING,
        means="The transport works and the health service says no",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
        gaps=gaps,
    )
]
