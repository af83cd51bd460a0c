"""Ready pods behind a rule that fail the request which their Service's other pods serve."""

from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus

from netprobe.diagnose.behind_targets import failures_behind_pods
from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import ANYWHERE, Draft, all_calls_to, effects
from netprobe.diagnose.evidence import failed, worked
from netprobe.diagnose.ingress_symptoms import stopping, straight_to_pod
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.ingress import IngressRule
from netprobe.model.question import StepKind
from netprobe.model.report import Cause, Severity
from netprobe.model.snapshot import Observation
from netprobe.routes.ingress.backend_pods import PodAnswers
from netprobe.routes.ingress.replies import ERRORS, replies_of
from netprobe.routes.ingress.wording import controller_name

MOST_SHOWN = 2


def detect(case: Case) -> Iterator[Draft]:
    named = set[str]()
    for rule in case.ingress.rules:
        for backend in rule.backends:
            answers, service = case.ingress.requests(rule).of_pods(backend), case.index.services.get(backend.service)
            if not service or service.ref in named:
                continue
            # Another program's pods are the selector's fault.
            own = {pod.ref for pod in case.index.selected(service) if pod.workload not in service.strangers}
            if failing := [seen for seen in answers.failing if seen.check.pod in own]:
                named.add(service.ref)
                yield _draft(case, rule, service.ref, answers, failing)


def _draft(case: Case, rule: IngressRule, service: str, answers: PodAnswers, failing: list[Observation]) -> Draft:
    pods = [case.index.pods[seen.check.pod] for seen in failing]
    rules = [each for each in case.ingress.rules if each.leads_to(service)]
    status = failing[0].results[-1].status
    is_one = len(pods) == 1
    does = f"{'answers' if is_one else 'answer'} {status}" if status else f"{'gives' if is_one else 'give'} no answer"
    contrast = (
        f"Of the pods of {refs.short(service)}, {listed(pod.name for pod in pods)} {'is' if is_one else 'are'} Ready "
        f"and {does}, while others serve the same request."
    )
    nodes = [pod.node for pod in pods]
    causes = effects(
        breaks=[(service, ANYWHERE)],
        disturbs=nodes,
        halts=nodes,
        isolates=[pod.ref for pod in pods],
        names=[pod.ref for pod in pods],
    )
    stopped = [(client, service) for each in rules for client in (each.owner, *each.controller.workloads)]
    draft = Draft(
        cause=Cause.HTTP_ERROR if status else Cause.ENDPOINT_UNREACHABLE,
        key=f"{service}:pods",
        where=[*dict.fromkeys(pod.workload for pod in pods), service],
        summary=f"{contrast} So a share of the requests for {rule.claim} fail, and no readiness probe notices.",
        evidence=[
            failed(*(straight_to_pod(rule, seen) for seen in failing[:MOST_SHOWN])),
            worked(straight_to_pod(rule, answers.serving[0])),
        ],
        next=[case.commands.logs(pods[0].ref), case.commands.about("delete", pods[0].ref)],
        effects=effects(stops=stopped, breaks=all_calls_to(service)),
        follows_from=[causes | failures_behind_pods(case.index, pods)],
    )
    # A cloud's load balancer has health checks of its own, and a standby says 503 to such checks on purpose.
    may_be_spared = rule.controller.is_outside or status == HTTPStatus.SERVICE_UNAVAILABLE
    if may_be_spared and not _reaches_users(case, service, rules):
        doubt = f"{contrast} Users get that too, unless {controller_name(rule)} checks each pod's health itself."
        draft = replace(draft, summary=doubt, doubt=doubt, severity=Severity.WARNING, effects=effects(stops=stopped))
        return replace(draft, explains=[each.owner for each in rules])
    return stopping(case, rules, StepKind.HTTP, draft)


def _reaches_users(case: Case, service: str, rules: list[IngressRule]) -> bool:
    is_counted = any(each.service == service and each.keep_failing for each in case.snapshot.counted_requests)
    through = (seen for rule in rules for seen in case.ingress.requests(rule).by_replica.values())
    return is_counted or any(not replies_of(seen).isdisjoint(ERRORS) for seen in through)


DETECTORS = [detect]
