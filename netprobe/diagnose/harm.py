"""Whether a suspect call is really made, and fails. Real workloads are full of addresses that they never dial."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import ANYWHERE, Effects, effects
from netprobe.diagnose.evidence import client_failure
from netprobe.diagnose.grace import GRACE_SECONDS
from netprobe.model import refs
from netprobe.model.inventory import Dependency, LoggedFailure, Pod, SourceKind, Symptom
from netprobe.routes.probe_route import ProbeRoute

# Of a call that only a log tells of. The program may have been given another address since.
RECENT_LOG_SECONDS = 90
FEWEST_REFUSALS = 2
LOGGED_AS = {
    Symptom.LOOKUP_FAILED: "failed look-ups",
    Symptom.REFUSED: "refused connections",
    Symptom.CONNECT_TIMEOUT: "connections that timed out",
    Symptom.NO_ROUTE: "connections with no route",
    Symptom.NO_FREE_PORT: "connections with no free port",
    Symptom.SERVICE_LINK: "errors about a Service link",
    Symptom.OTHER: "failed calls",
}


@dataclass
class Harm:
    signs: list[str] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    """Those that suffer."""
    routes: list[ProbeRoute] = field(default_factory=list)
    """Their own failing connections."""
    names_the_call: bool = False
    """False if the signs only show that some call of the pod's fails."""

    def __bool__(self) -> bool:
        return bool(self.signs or self.names_the_call)

    def add(self, pod: Pod, sign: str, names_the_call: bool = True) -> None:
        self.signs.append(sign)
        self.pods.append(pod)
        self.names_the_call |= names_the_call


def harm_of(case: Case, calls: Iterable[Dependency], symptoms: tuple[Symptom, ...]) -> Harm:
    """`symptoms` are the ways in which such a call fails, by which a log's lines that name no host are matched."""
    harm = Harm()
    for call in calls:
        if call.is_required or call.seen_in.kind in (SourceKind.QUESTION, SourceKind.EXPECTATION):
            harm.names_the_call = True
        for route in case.clients_own.of(call.client, call.server, call.port):
            is_its_own = call.server or route.check.probe.host in (call.host, call.alias_of)
            if route.failures and not route.passes and is_its_own:
                harm.add(case.index.pods[route.check.client], client_failure(route))
                harm.routes.append(route)
        for pod in case.index.pods_of.get(call.client, ()):
            if not pod.ending or pod.failed_at:
                _add_signs_of_pod(case, call, pod, symptoms, harm)
    harm.signs = list(dict.fromkeys(harm.signs))
    return harm


def logged_as(case: Case, pod: Pod, logged: LoggedFailure) -> str:
    ago = max(case.index.inventory.taken - logged.last, 0)
    about = f" for {logged.host}" if logged.host else ""
    return f"the log of {pod.name} shows {LOGGED_AS[logged.symptom]}{about}, the latest {ago:.0f} s ago"


def is_current(case: Case, pod: Pod, logged: LoggedFailure) -> bool:
    """Whether the lines are recent, or the last words of a pod that is still failing."""
    return bool(pod.trouble or pod.failed_at) or case.index.inventory.taken - logged.last < RECENT_LOG_SECONDS


def without_dns(case: Case, pods: Iterable[Pod]) -> Effects:
    """The effects of other findings, any one of which would make these pods' look-ups fail."""
    dns, pods = case.index.dns.ref if case.index.dns else "", list(pods)
    nodes = {pod.node for pod in pods}
    return effects(
        breaks={(dns, node) for node in (*nodes, ANYWHERE)},
        disturbs=nodes,
        stops={(pod.workload, dns) for pod in pods},
        isolates={pod.ref for pod in pods},
    )


def _add_signs_of_pod(case: Case, call: Dependency, pod: Pod, symptoms: tuple[Symptom, ...], harm: Harm) -> None:
    lines = case.index.logged_by.get(pod.ref, [])
    is_only_logged = call.seen_in.kind is SourceKind.LOG
    for logged in lines:
        if _names(logged, call) and (is_current(case, pod, logged) or not is_only_logged):
            harm.add(pod, logged_as(case, pod, logged))
    if call.seen_in.kind is SourceKind.SOCKETS and call.protocol == "UDP":
        harm.add(pod, f"{refs.short(call.client)} is sending datagrams there")
    if pod.waits_in and pod.waits_in == call.container and case.index.inventory.taken - pod.created > GRACE_SECONDS:
        harm.add(pod, f"{pod.name} is still waiting in its init container {pod.waits_in}, which names it")
    if any(logged.host and logged.symptom in symptoms and is_current(case, pod, logged) for logged in lines):
        return
    for logged in lines:
        if not logged.host and logged.symptom in symptoms and is_current(case, pod, logged):
            harm.add(pod, f"{logged_as(case, pod, logged)}; it doesn't say of which call", names_the_call=False)
    sockets = case.snapshot.sockets.get(pod.ref)
    if Symptom.REFUSED in symptoms and sockets and sockets.lately.failed_connects >= FEWEST_REFUSALS:
        refused = f"{sockets.lately.failed_connects} connections of {pod.name} were refused while netprobe watched"
        harm.add(pod, f"{refused}; the kernel doesn't say which", names_the_call=False)


def _names(logged: LoggedFailure, call: Dependency) -> bool:
    if logged.symptom is Symptom.SERVICE_LINK or not logged.host:
        return False
    if logged.port and call.port and logged.port != call.port:
        return False
    if call.server and not call.member:
        return logged.server == call.server
    # A resolver may report the name with a search domain after it.
    is_loopback = {logged.host, call.host} <= {"localhost", "127.0.0.1", "::1"}
    return is_loopback or logged.host == call.alias_of or f"{logged.host}.".startswith(f"{call.host}.")
