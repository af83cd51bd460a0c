"""Requests that a controller fails. Most fold under a fault of the backend or of the way to it; the rest stand here."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.diagnose.behind_targets import failures_behind_pods
from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Facts, failed, found, worked
from netprobe.diagnose.ingress_effects import backend_pods, failures_to_backends, failures_to_learn
from netprobe.diagnose.ingress_symptoms import kubectl_on, stopping, subject, tally_of
from netprobe.diagnose.wording import given, listed, service_name
from netprobe.model import refs
from netprobe.model.ingress import BackendProtocol, IngressRule
from netprobe.model.inventory import Pod
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause, Severity
from netprobe.model.snapshot import Observation
from netprobe.platforms import registry
from netprobe.routes.components import Part
from netprobe.routes.ingress.replies import ERRORS, Reply, replies_of
from netprobe.routes.ingress.requests import Mismatch, RuleRequests, is_understood
from netprobe.routes.ingress.wording import controller_name

# In HTTP, and in gRPC.
FORBIDDEN = (403, 7)
OF_A_PROXY = (502, 504)
SPOKEN = {
    BackendProtocol.HTTP: "plain HTTP/1",
    BackendProtocol.HTTPS: "HTTP over TLS",
    BackendProtocol.GRPC: "plain gRPC (HTTP/2)",
    BackendProtocol.GRPCS: "gRPC over TLS",
}


def detect(case: Case) -> Iterator[Draft]:
    accused = {fault.component.what for fault in case.faults_of(Part.INGRESS_RULE)}
    for rule in case.ingress.rules:
        requests = case.ingress.requests(rule)
        if requests.mismatch and (rule.id in accused or rule.controller.is_outside):
            yield _mismatch(case, rule, requests.mismatch)
        elif requests.mismatch and requests.passing and not requests.reaches_application:
            doubt = f"A login or a redirect answers for {rule.claim}, and the requests that get past it may all fail."
            draft = _mismatch(case, rule, requests.mismatch)
            yield replace(draft, basis=Basis.PREDICTED, severity=Severity.WARNING, doubt=doubt, stopped_entries=())
        elif rule.id in accused:
            yield _controller_error(case, requests)
        elif erring := [seen for seen in requests.passing if not replies_of(seen).isdisjoint(ERRORS)]:
            yield _application_error(case, rule, erring)
        elif looping := [seen for seen in requests.passing if all(result.loops for result in seen.results)]:
            yield _redirect_loop(case, rule, looping)
        elif forbidden := [seen for seen in requests.passing if seen.results[-1].status in FORBIDDEN]:
            yield _forbidden(rule, forbidden)


def _mismatch(case: Case, rule: IngressRule, mismatch: Mismatch) -> Draft:
    backend, spoken, failing, working = mismatch
    product, kind = registry.ingress_controller(rule.controller.product), refs.kind(rule.owner)
    advice, sent = product.how_to_speak(kind, spoken), SPOKEN[backend.protocol or BackendProtocol.HTTP]
    pod = refs.split(failing.check.pod)[1] or failing.check.probe.address
    draft = Draft(
        cause=Cause.BACKEND_PROTOCOL_MISMATCH,
        key=f"{rule.owner},{rule.id}",
        shared_key=backend.service,
        where=[rule.owner, backend.service],
        summary=f"For {service_name(rule.owner)}, {controller_name(rule)} sends {sent} to "
        f"{refs.short(backend.service)} on port {backend.port}, which speaks only {SPOKEN[spoken]}."
        + (advice and f" {advice}."),
        basis=Basis.PREDICTED if rule.controller.is_outside else Basis.OBSERVED,
        evidence=[
            failed(f"{sent}, straight to {pod}: {failing.results[-1].detail}"),
            worked(f"{SPOKEN[spoken]}, straight to {pod}: {working.results[-1].detail}"),
        ],
        ruled_out=["the backend, since it answers in its own protocol"],
        next=[case.commands.about("edit", backend.service), kubectl_on(case, "describe", rule.owner)],
    )
    return stopping(case, [rule], _last_step(rule), draft)


def _controller_error(case: Case, requests: RuleRequests) -> Draft:
    rule, failing = requests.rule, requests.failing or requests.faltering
    pods = [case.index.pods[seen.check.pod] for seen in failing if seen.check.pod in case.index.pods]
    replies = {reply for seen in failing for reply in replies_of(seen)}
    is_unrouted = Reply.NOT_FOUND in replies and not requests.lacks_backend
    causes = failures_to_learn(pods)
    if is_unrouted:
        causes |= effects(closes=[(rule.id, StepKind.CONTROLLER), (rule.id, StepKind.RULE)])
    else:
        causes |= failures_to_backends(case, rule, pods)
    if Reply.REFUSED in replies:
        causes |= effects(breaks=all_calls_to(*rule.controller.services, *rule.controller.workloads))
    is_of_some_replicas = requests.failing and requests.passing
    draft = _out_of_date(case, requests, pods, is_unrouted) if is_of_some_replicas else _on_all(case, requests, replies)
    draft = replace(
        draft,
        key=f"{rule.owner},{rule.id}",
        evidence=[*draft.evidence, _direct_answers(requests)],
        next=[*(case.commands.logs(pod.ref) for pod in pods[:1] if not requests.lacks_backend), *draft.next],
        follows_from=[causes],
        effects=effects(closes=[(rule.id, StepKind.CONTROLLER)] if is_unrouted else ()),
    )
    return stopping(
        case, [rule], StepKind.CONTROLLER if is_of_some_replicas and is_unrouted else _last_step(rule), draft
    )


def _on_all(case: Case, requests: RuleRequests, replies: set[Reply]) -> Draft:
    rule, seen = requests.rule, (requests.failing or requests.faltering)[0]
    name, said = controller_name(rule), requests.errors_in(seen)[0].detail
    backends = listed(refs.short(backend.service) for backend in rule.backends)
    draft = Draft(
        cause=Cause.GATEWAY_UPSTREAM_DOWN,
        shared_key=rule.controller.workloads[0],
        where=[rule.owner],
        summary=f"{name} gets no answer from {backends} for {service_name(rule.owner)}: {said}.",
        next=[kubectl_on(case, "describe", rule.owner)],
    )
    if Reply.REFUSED in replies:
        summary = f"{subject(rule.owner)} is not served: {name} doesn't listen on port {seen.check.probe.port}."
        return replace(draft, cause=Cause.INGRESS_NOT_SERVED, summary=summary)
    if requests.lacks_backend:
        summary = f"{subject(rule.owner)} has no ready backend in {backends}, and {name} answers {said}."
        first = rule.backends[0].service
        pods = case.commands.kubectl("-n", refs.split(first)[0], "get", "pods", "--show-labels")
        return replace(draft, shared_key=first, summary=summary, next=[pods])
    if Reply.NOT_FOUND in replies:
        listener = f"its {'TLS' if seen.check.probe.tls else 'plain'} port {seen.check.probe.port}"
        summary = f"{subject(rule.owner)} is not served: {name} has no route for {rule.claim} on {listener}."
        draft = replace(draft, cause=Cause.INGRESS_NOT_SERVED, summary=f"{summary} Its log should say why.")
    elif Reply.SERVER_ERROR in replies and any(
        backend.protocol and backend.protocol.has_tls for backend in rule.backends
    ):
        summary = f"{draft.summary} It speaks TLS there, and may not trust the backend's certificate."
        draft = replace(draft, summary=summary, alternatives=[Cause.TLS_INVALID])
    elif any(
        not backend.protocol and requests.to_backend(backend).keys() - {BackendProtocol.HTTP}
        for backend in rule.backends
    ):
        draft = replace(draft, alternatives=[Cause.BACKEND_PROTOCOL_MISMATCH])
    if not requests.failing:
        doubt = f"Some requests for {rule.claim} get {said}, and others pass."
        summary = f"{doubt} One of the pods of {backends} may be failing, or {name} may not reach it."
        return replace(draft, severity=Severity.WARNING, summary=summary, doubt=doubt)
    is_meshed = any(pod.proxy for pod in backend_pods(case, rule))
    if is_meshed and not any(map(is_understood, requests.comparable_answers)):
        doubt = f"{rule.claim} gives {said}, which may be the application's doing: its mesh keeps netprobe from asking."
        return replace(draft, severity=Severity.WARNING, summary=f"{draft.summary} Or else {doubt}", doubt=doubt)
    if rule.may_rewrite and replies.isdisjoint((Reply.GATEWAY_ERROR, Reply.NO_ANSWER)):
        doubt = f"{rule.claim} answers {said}, which may be the application's answer to a request that one rewrote."
        summary = f"{draft.summary} Check that each middleware or filter that it names exists. Or else {doubt}"
        return replace(draft, severity=Severity.WARNING, summary=summary, doubt=doubt)
    return draft


def _out_of_date(case: Case, requests: RuleRequests, pods: list[Pod], is_unrouted: bool) -> Draft:
    rule, names = requests.rule, listed(pod.name for pod in pods)
    lacks = f"has no route for {rule.claim}" if is_unrouted else f"gets no answer from the backend of {rule.claim}"
    # With the agent beside it reaching every endpoint, the way is open, and the replica must have other addresses.
    services = {backend.service for backend in rule.backends}
    beside = [route for route in case.routes if route.check.service in services and route.check.pod]
    beside = [route for route in beside if any(route.check.source.node == pod.node for pod in pods)]
    is_way_open = beside and not any(route.failures for route in beside)
    return Draft(
        cause=Cause.INGRESS_NOT_SERVED,
        shared_key=pods[0].workload if pods else rule.owner,
        where=[*dict.fromkeys(pod.workload for pod in pods), rule.owner],
        summary=f"A replica of {controller_name(rule)} is out of date: {names} {lacks}, which the others serve. "
        "So a share of the requests fail.",
        evidence=[worked(tally_of(rule, requests.passing))],
        ruled_out=given(is_way_open and not is_unrouted, "the network, since pods on its node reach the backend"),
        alternatives=[] if is_unrouted else [Cause.GATEWAY_UPSTREAM_DOWN],
        next=[case.commands.about("delete", pod.ref) for pod in pods[:1]],
    )


def _direct_answers(requests: RuleRequests) -> Facts:
    is_unrouted, lines = any(Reply.NOT_FOUND in replies_of(seen) for seen in requests.failing), []
    for seen in requests.comparable_answers:
        pod = refs.split(seen.check.pod)[1] or seen.check.probe.address
        unlike = ", but with another body" if is_unrouted and Reply.NOT_FOUND in replies_of(seen) else ""
        lines.append(f"the same request, straight to {pod}: {seen.results[-1].detail}{unlike}")
    return found(*lines)


def _application_error(case: Case, rule: IngressRule, erring: list[Observation]) -> Draft:
    """An application's own error is no finding, unless it says that a call of its own fails."""
    serving = backend_pods(case, rule)
    is_silent = all(replies_of(seen) == {Reply.NO_ANSWER} for seen in erring)
    doubt = f"{rule.claim} gives no answer in {erring[0].check.probe.timeout:g} s: its application hangs, or is slow."
    is_a_proxy = all(result.status in OF_A_PROXY for seen in erring for result in seen.results)
    if is_a_proxy:
        doubt = f"The pods behind {rule.claim} answer {erring[0].results[-1].detail}, so a call of theirs fails."
    is_telling = is_silent or is_a_proxy
    return Draft(
        cause=Cause.GATEWAY_UPSTREAM_DOWN,
        key=f"{rule.owner},{rule.id}",
        shared_key=rule.backends[0].service if rule.backends else rule.owner,
        where=[rule.owner],
        summary=doubt,
        severity=Severity.WARNING if is_telling else Severity.INFO,
        doubt=doubt if is_telling else "",
        symptoms=[tally_of(rule, erring)],
        evidence=[_direct_answers(case.ingress.requests(rule))],
        next=[case.commands.logs(pod.ref) for pod in serving[:1]] or [kubectl_on(case, "describe", rule.owner)],
        is_only_a_symptom=not is_telling,
        effects=effects(suspects=[backend.service for backend in rule.backends if is_telling]),
        follows_from=[failures_behind_pods(case.index, serving) | failures_to_backends(case, rule, [])],
    )


def _redirect_loop(case: Case, rule: IngressRule, looping: list[Observation]) -> Draft:
    """Only a warning, since a browser that has a cookie may get another answer."""
    doubt = f"{rule.claim} redirects to itself, so a client never gets the page."
    hint = " An application that insists on HTTPS does so when its controller has ended TLS."
    return Draft(
        cause=Cause.HTTP_ERROR,
        where=[rule.owner],
        summary=doubt + hint * looping[0].check.probe.tls,
        severity=Severity.WARNING,
        doubt=doubt,
        symptoms=[tally_of(rule, looping)],
        next=[case.commands.logs(pod.ref) for pod in backend_pods(case, rule)[:1]]
        or [kubectl_on(case, "describe", rule.owner)],
    )


def _forbidden(rule: IngressRule, forbidden: list[Observation]) -> Draft:
    """Applications forbid strangers all the time. But a mesh's denial of the controller looks the same."""
    stopped = [(client, backend.service) for client in rule.controller.workloads for backend in rule.backends]
    return Draft(
        cause=Cause.HTTP_ERROR,
        key=f"{rule.owner},{rule.id}",
        where=[rule.owner],
        summary=f"{rule.claim} is forbidden.",
        severity=Severity.INFO,
        symptoms=[tally_of(rule, forbidden)],
        is_only_a_symptom=True,
        follows_from=[effects(stops=stopped)],
    )


def _last_step(rule: IngressRule) -> StepKind:
    return StepKind.GRPC if rule.is_grpc else StepKind.HTTP


DETECTORS = [detect]
