"""Whether a denied call is really made. Behind a default deny, every unused address in a setting is denied too."""

from netprobe.diagnose.case import Case
from netprobe.diagnose.denials import Denial
from netprobe.diagnose.harm import Harm, is_current, logged_as
from netprobe.model import refs
from netprobe.model.flow import Stage
from netprobe.model.inventory import Dependency, LoggedFailure, Pod, SourceKind, Symptom
from netprobe.policy.flows import needs_dns

# Some CNIs drop what a policy denies, and others reject it.
BLOCKED_SYMPTOMS = (Symptom.CONNECT_TIMEOUT, Symptom.REFUSED, Symptom.NO_ROUTE)


def logged_harm(case: Case, denials: list[Denial]) -> Harm:
    """Collect the lines of the clients' logs that tell of a call which a network policy denies."""
    harm = Harm()
    for call in dict.fromkeys(denial.call for denial in denials if denial.stage is not Stage.MESH):
        for pod in case.index.pods_of.get(call.client, ()):
            if pod.ending and not pod.failed_at:
                continue
            for logged in case.index.logged_by.get(pod.ref, ()):
                if _tells_of(logged, call) and is_current(case, pod, logged):
                    harm.add(pod, logged_as(case, pod, logged))
    harm.signs = list(dict.fromkeys(harm.signs))
    return harm


def may_never_be_made(case: Case, call: Dependency) -> bool:
    """Tell whether the call rests only on a setting of a kind that programs often leave unused."""
    if call.seen_in.kind is SourceKind.NAME_LOOKUP:
        named = (other for other in case.index.servers_of[call.client] if needs_dns(other))
        return not any(other.is_certain or other.server in case.index.services for other in named)
    if refs.kind(call.server) == "url":
        return not call.is_certain
    # A ConfigMap that several workloads share names servers that only some of them call.
    sharing = {other.client for other in case.index.clients_of.get(call.server, ()) if other.seen_in == call.seen_in}
    return call.seen_in.kind is SourceKind.CONFIG_MAP and len(sharing) > 1


def was_never_tried(case: Case, denial: Denial) -> bool:
    """Tell whether the kernel shows that no pod of the client has met this denial since it started.

    A denied datagram leaves no count, and a mesh refuses a call after it has connected.
    """
    if denial.call.is_certain or denial.flow.protocol != "TCP" or denial.stage is Stage.MESH:
        return False
    pods = case.index.pods_of.get(denial.call.client, ())
    # A Job's pod that is running now may not have come to the call yet.
    if any(pod.batch for pod in pods):
        return False
    live = case.live_pods(denial.call.client)
    return bool(live) and all(_has_never_failed(case, pod) for pod in live)


def _has_never_failed(case: Case, pod: Pod) -> bool:
    sockets = case.snapshot.sockets.get(pod.ref)
    if not sockets or pod.trouble or case.index.logged_by.get(pod.ref):
        return False
    return not (sockets.ever.syn_retransmits or sockets.ever.failed_connects or sockets.ever.no_route)


def _tells_of(logged: LoggedFailure, call: Dependency) -> bool:
    if call.seen_in.kind is SourceKind.NAME_LOOKUP:
        return logged.symptom is Symptom.LOOKUP_FAILED
    is_same_port = not logged.port or call.port in (0, logged.port)
    return logged.symptom in BLOCKED_SYMPTOMS and logged.server == call.server and is_same_port
