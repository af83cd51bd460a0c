"""Puts a judged step into words."""

from netprobe.model import refs
from netprobe.model.index import Index
from netprobe.model.probe import Protocol, ProxyReply, Result
from netprobe.model.question import StepKind, StepResult
from netprobe.model.snapshot import Role
from netprobe.routes.calls import Call
from netprobe.routes.ingress.wording import describe_outside
from netprobe.routes.probe_route import Excuse, ProbeRoute
from netprobe.routes.route import Because, Step

EXCUSES = {
    Excuse.CHANGED: "one of its ends changed during the survey",
    Excuse.INTENDED: "it is closed, as an expectation demands",
    Excuse.CHURN: "an endpoint is coming or going",
    Excuse.NEW_POD: "the CNI hasn't given netprobe's own pod its network",
    Excuse.WANTS_TLS: "the server wants TLS",
    None: "no finding accounts for the failures",
}
PROXY_REPLIES = {
    ProxyReply.DENIED: ", the mesh proxy's own denial",
    ProxyReply.NO_ROUTE: ", from the mesh proxy, which has no route for it",
    ProxyReply.UPSTREAM_DOWN: ", from the mesh proxy, which can't reach the application",
    ProxyReply.OTHER: ", from the mesh proxy",
}
BARE_REPLY = ", with nothing else, as a mesh proxy may answer"
FIXED = {
    Because.NOTHING_HEARD: "nothing was heard from the application",
    Because.PROXY_VARIABLE: "the source sets a proxy variable, which only a probe from inside it obeys",
    Because.NOTHING_TO_EVALUATE: "there is no pod or port to evaluate the policies for",
}
ABOUT_THE_ADDRESS = {
    Because.NOT_PROBED: "it was not probed",
    Because.NAME_UNRESOLVED: "its name wasn't resolved",
    Because.NO_LOCAL_ENDPOINT: "its internalTrafficPolicy is Local, and the source's node has no ready endpoint",
    Because.LEFT_TO_PROXY: "the source leaves it to the proxy to look up",
}


def describe(step: Step, call: Call, index: Index) -> str:
    if call.is_from_outside and (words := describe_outside(step, call, index)):
        return words
    if step.because in FIXED:
        return FIXED[step.because]
    if step.because in (Because.CLIENT_CONNECTS, Because.CLIENT_FAILS, Because.CLIENT_FALTERS):
        return _of_client(step)
    if step.because is Because.FINDING:
        return step.findings[0].summary.removesuffix(".")
    if step.ruling or step.because in (Because.NO_POLICY, Because.LET_THROUGH):
        return _of_policy(step)
    if step.kind in (StepKind.TLS, StepKind.HTTP, StepKind.GRPC, StepKind.ANSWER):
        return _of_exchange(step, call)
    if step.because in (Because.RESOLVED, Because.OWN_RESOLVER):
        return _of_name(step, call)
    port = index.port(call.server, call.port)
    if step.because is Because.NO_READY_ENDPOINT:
        return f"{refs.short(call.server)} has no ready endpoint"
    if step.because is Because.LEFT_ALONE and port:
        of_cluster_ip = port.skip_cluster_ip if step.kind is StepKind.CLUSTER_IP else None
        reason = index.services[call.server].skip or port.skip or of_cluster_ip or "it isn't ready"
        return f"{_subject(step, call)}: {reason}" if step.address else str(reason)
    return f"{_subject(step, call)}: {ABOUT_THE_ADDRESS.get(step.because) or _of_probes(step)}"


def _subject(step: Step, call: Call) -> str:
    if step.kind is StepKind.NAME:
        is_stood_in_for = step.probes and step.probes[0].check.role is not Role.TARGET
        return f"{call.name} needs the cluster's DNS" if is_stood_in_for else call.name
    if step.endpoint and step.endpoint.pod:
        return f"{step.address} ({refs.split(step.endpoint.pod)[1]} on {step.endpoint.node})"
    return f"{step.address} through the proxy {step.shown.via}" if step.shown and step.shown.via else step.address


def _of_probes(step: Step) -> str:
    first = step.probes[0]
    if ruling := first.blocked_by:
        how = f"is kept out by {ruling.by[0]}" if ruling.denies else f"gets no way in, and {ruling.why}"
        return f"netprobe's agent {how}"
    if step.because is Because.CONNECTED and step.kind is StepKind.NAME:
        return "it answers, though it was asked for another name"
    if step.because is Because.CONNECTED or not step.shown:
        return "a mesh proxy accepts the connection" if first.check.meshed else "connected"
    failures, attempts = sum(len(each.failures) for each in step.probes), sum(each.attempts for each in step.probes)
    return f"{step.shown.detail or step.shown.outcome} ({failures} of {attempts} tries){_doubt(step)}"


def _of_client(step: Step) -> str:
    first = step.probes[0]
    ends = f"{refs.split(first.check.client)[1]} -> {first.check.probe.address}"
    if step.because is Because.CLIENT_CONNECTS:
        return f"{ends}: the pod's own connections get through"
    doubt = f", but {EXCUSES[first.excuse] if first.excuse else 'that may be chance'}"
    return f"{ends}: {first.failures[0].detail}{doubt * (step.because is Because.CLIENT_FALTERS)}"


def _of_name(step: Step, call: Call) -> str:
    result = step.shown if step.probes and step.probes[0].check.role is Role.TARGET else None
    found = (", ".join(result.answers[:3]) or result.address) if result else ""
    if step.because is Because.RESOLVED:
        return f"{call.name} is {found}"
    if found:
        return f"{call.name} is {found} to the cluster's DNS, which the source's dnsPolicy passes over"
    return f"{call.name}: the source's dnsPolicy passes over the cluster's DNS"


def _of_policy(step: Step) -> str:
    if step.because is Because.NO_POLICY:
        return f"there is no {'mesh' if step.kind is StepKind.MESH else 'policy'}"
    if not step.ruling:
        return "the probe was let through"
    if step.because is Because.LET_THROUGH:
        return f"the probe was let through, though {step.ruling.why}"
    if step.because is Because.NOT_ENFORCED:
        return f"{step.ruling.why}, but that is not enforced"
    return f"its DNS queries are denied: {step.ruling.why}" if step.kind is StepKind.NAME else step.ruling.why


def _of_exchange(step: Step, call: Call) -> str:
    if not step.shown:
        return f"{call.url} wasn't asked for"
    probe = step.probes[0]
    if step.kind is StepKind.TLS and step.result is StepResult.OK:
        return (
            "the certificate is valid" if probe.check.probe.verify else "the handshake completes; nothing was verified"
        )
    said = _answer(probe, step.shown) if step.kind in (StepKind.HTTP, StepKind.GRPC) else step.shown.detail
    if step.because is Because.AGENT_KEPT_OUT:
        return f"{said}. That was to netprobe's agent, which doesn't have the source's identity"
    return said + _doubt(step)


def _answer(probe: ProbeRoute, result: Result) -> str:
    sent = probe.check.probe
    request = f"GET {sent.subject or '/'}" if sent.protocol is Protocol.HTTP else "health check"
    whose = PROXY_REPLIES.get(result.proxy, BARE_REPLY if probe.check.meshed else "") if result.proxy else ""
    return f"{request}: {result.detail}{whose}"


def _doubt(step: Step) -> str:
    return f", but {EXCUSES[step.probes[0].excuse]}" if step.because is Because.FAILURE_UNCONFIRMED else ""
