"""Services that also select the pods of an unrelated workload."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Callers, failed, found
from netprobe.diagnose.failing_endpoints import failing_endpoints
from netprobe.diagnose.harm import harm_of
from netprobe.diagnose.ingress_symptoms import straight_to_pod
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.ingress import IngressRule
from netprobe.model.inventory import Service
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause
from netprobe.routes.ingress.replies import Reply, replies_of


def detect(case: Case) -> Iterator[Draft]:
    refusing = set()
    for pods in failing_endpoints(case, Cause.SERVICE_SELECTOR_TOO_WIDE):
        service = case.index.services[pods.check.service]
        refusing.add(service.ref)
        summary = f"{_takes_in(service, [pods.owner])}, which refuse port {pods.check.probe.port}, so some calls fail."
        draft = pods.draft(key=service.ref, where=[service.ref], summary=summary + _narrow(case, service, [pods.owner]))
        draft.next = _commands(case, service)
        yield draft
    for service in case.index.services.values():
        backends = {endpoint.pod for port in service.ports for endpoint in port.endpoints if endpoint.ready}
        strangers = [ref for ref in service.strangers if any(pod.ref in backends for pod in case.live_pods(ref))]
        calls = case.clients(service.ref)
        # A Service that nothing calls may span several programs on purpose, for their metrics.
        if strangers and calls and service.cluster_ips and not service.skip and service.ref not in refusing:
            harm = harm_of(case, calls, ())
            # Another program answers a share of an ingress rule's requests, and most likely with an error.
            rules = [rule for rule in case.ingress.rules if rule.leads_to(service.ref)]
            misserved = [line for rule in rules for line in _answers_of_strangers(case, rule, service)]
            faltering = [
                (rule.id, StepKind.RULE) for rule in rules if misserved or case.ingress.requests(rule).faltering
            ]
            does_harm = bool(harm.signs or faltering)
            yield Draft(
                cause=Cause.SERVICE_SELECTOR_TOO_WIDE,
                where=[service.ref],
                summary=f"{_takes_in(service, strangers)}, which run another program and get a share of its calls."
                + _narrow(case, service, strangers),
                basis=Basis.OBSERVED if does_harm else Basis.API,
                does_harm=does_harm,
                evidence=[
                    failed(*harm.signs[:2], *misserved[:1]),
                    found("their containers differ in name, image or command"),
                    Callers(calls),
                ],
                explains=[call.client for call in calls],
                stopped_entries=[(rule.id, StepKind.HTTP) for rule in rules if misserved],
                next=_commands(case, service),
                effects=effects(breaks=all_calls_to(service.ref) if does_harm else (), closes=faltering),
            )


def _answers_of_strangers(case: Case, rule: IngressRule, service: Service) -> Iterator[str]:
    """Their errors and 404s, for a request that the Service's own pods serve."""
    for backend in (backend for backend in rule.backends if backend.service == service.ref):
        answers = case.ingress.requests(rule).of_pods(backend)
        has_page = answers.control and replies_of(answers.control) <= {Reply.SUCCESS, Reply.REDIRECT}
        for seen in (seen for seen in answers.each if seen.check.pod in answers.strangers):
            if seen in answers.failing or (has_page and replies_of(seen) == {Reply.NOT_FOUND}):
                yield straight_to_pod(rule, seen)


def _takes_in(service: Service, strangers: list[str]) -> str:
    selector = ",".join(f"{key}={value}" for key, value in sorted(service.selector.items()))
    others = listed(refs.split(ref)[1] for ref in strangers)
    return f"The selector of {refs.short(service.ref)}, {selector}, also matches the pods of {others}"


def _narrow(case: Case, service: Service, strangers: list[str]) -> str:
    """A label that all of the Service's own pods have, and none of the others."""
    pods = [pod for pod in case.index.selected(service) if not pod.ending]
    own = [set(pod.labels.items()) for pod in pods if pod.workload not in strangers]
    theirs = {label for pod in pods if pod.workload in strangers for label in pod.labels.items()}
    labels = sorted(label for label in set.intersection(*own) - theirs if not label[0].endswith("-hash")) if own else []
    return f" Add {'='.join(labels[0])} to it." if labels else ""


def _commands(case: Case, service: Service) -> list[str]:
    selector = ",".join(f"{key}={value}" for key, value in sorted(service.selector.items()))
    pods = case.commands.kubectl("-n", service.namespace, "get", "pods", "-l", selector, "--show-labels")
    return [pods, case.commands.about("edit", service.ref)]


CAUSES = [
    Definition(
        cause=Cause.SERVICE_SELECTOR_TOO_WIDE,
        means="A Service also selects pods of an unrelated workload",
        severity=SeverityRule.ERROR_IF_HARMFUL,
        detect=detect,
    )
]
