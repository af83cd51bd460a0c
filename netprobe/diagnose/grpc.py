"""gRPC servers that are reached, and say that they aren't serving."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.backends import is_excused
from netprobe.diagnose.case import ANYWHERE, Case, Draft, finding_id, listed
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.probe import Outcome, Protocol
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Role


def health_checks(case: Case) -> dict[str, list[Path]]:
    """By Service."""
    found = defaultdict(list)
    for path in case.paths:
        if path.check.role is Role.ENDPOINT and path.check.probe.protocol is Protocol.GRPC and path.passes:
            found[path.check.service].append(path)
    return found


def drafts(case: Case) -> Iterator[Draft]:
    # A headless twin of a Service has the same pods, and is no second fault.
    by_pods: dict[frozenset[str], dict[str, list[Path]]] = defaultdict(dict)
    for service, paths in sorted(health_checks(case).items()):
        if refusing := [path for path in paths if _says_no(case, path)]:
            by_pods[frozenset(path.check.probe.address for path in refusing)][service] = refusing
    for services in by_pods.values():
        yield _draft(case, list(services), next(iter(services.values())))


def _says_no(case: Case, path: Path) -> bool:
    pod = case.index.pods.get(path.check.pod)
    # A server says NOT_SERVING while it starts, and its readiness probe holds traffic back meanwhile.
    if path.check.pod in case.snapshot.changed or (pod and not pod.ready and is_excused(case.index, pod)):
        return False
    return path.retested and all(result.outcome is Outcome.NOT_SERVING for result in path.results)


def _draft(case: Case, services: list[str], paths: list[Path]) -> Draft:
    check = paths[0].check
    pods = {path.check.pod for path in paths} - {""}
    names = listed((refs.split(pod)[1] for pod in pods), 3) or check.probe.address
    port = case.index.port(check.service, check.service_port)
    count = f"{len({path.check.probe.address for path in paths})} of {len(port.endpoints) if port else 1} endpoints"
    answer, times = paths[0].results[0].detail, sum(path.attempts for path in paths)
    asked = evidence.senders(check.source.network, (path.check.source.node for path in paths))
    clients = [edge for service in services for edge in case.clients(service)]
    finding = Finding(
        finding_id(Cause.GRPC_NOT_SERVING, services[0]),
        Cause.GRPC_NOT_SERVING,
        Severity.ERROR if clients else Severity.WARNING,
        Basis.OBSERVED,
        tuple(services),
        f"{refs.short(services[0])} is reachable, but its gRPC health check answers {answer} on {count}: {names}.",
        (f"fails: {asked} -> {evidence.receivers(paths)}: {answer} {times}/{times}", *evidence.callers(clients)),
        ("the network, since the server itself gives this answer",),
        explains=tuple(edge.client for edge in clients),
        next=(case.commands.about("logs", min(pods), "--all-containers", "--tail=50"),)
        if pods
        else (case.commands.about("describe", services[0]),),
    )
    return Draft(finding, {(service, ANYWHERE) for service in services}, replaces=pods)
