"""Ready pods behind a rule that fail the request which their Service's other pods serve."""

from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus

from netprobe.diagnose.behind_targets import failures_behind_pods
from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft, Effects, all_calls_to, effects
from netprobe.diagnose.evidence import worked
from netprobe.diagnose.grace import GRACE_SECONDS
from netprobe.diagnose.ingress_symptoms import stopping, straight_to_pod
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.ingress import IngressRule
from netprobe.model.inventory import Pod, Service
from netprobe.model.question import StepKind
from netprobe.model.report import Cause, Severity
from netprobe.model.snapshot import Observation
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
            # Behind a ClusterIP, another program's pods are the selector's fault.
            of_selector = answers.strangers if service.cluster_ips else ()
            failing = [seen for seen in answers.failing if seen.check.pod not in of_selector]
            if failing and answers.control:
                named.add(service.ref)
                failing = _gravest(failing)
                draft = _draft(case, rule, service, failing, answers.control, len(answers.erring) - len(failing))
                yield _weighed(case, rule, service, failing, draft)


def _gravest(failing: list[Observation]) -> list[Observation]:
    """Those that fail in one way, and not with 503 if there is another."""
    status = min(map(_status, failing), key=lambda status: status == HTTPStatus.SERVICE_UNAVAILABLE)
    return [seen for seen in failing if _status(seen) == status]


def _status(failing: Observation) -> int | None:
    return failing.first[0].status


def _draft(
    case: Case, rule: IngressRule, service: Service, failing: list[Observation], control: Observation, more: int
) -> Draft:
    pods, status = [case.index.pods[seen.check.pod] for seen in failing], _status(failing[0])
    is_one = len(pods) == 1
    does = f"{'answers' if is_one else 'answer'} {status}" if status else f"{'gives' if is_one else 'give'} no answer"
    return Draft(
        cause=Cause.HTTP_ERROR if status else Cause.ENDPOINT_UNREACHABLE,
        key=f"{service.ref}:pods",
        where=[*dict.fromkeys(pod.workload for pod in pods), service.ref],
        summary=f"Of the pods of {refs.short(service.ref)}, {listed(pod.name for pod in pods)} "
        f"{'is' if is_one else 'are'} Ready and {does}, while another serves the same request."
        + (f" {more} more failed it at least once." if more else ""),
        symptoms=[straight_to_pod(rule, seen) for seen in failing[:MOST_SHOWN]],
        evidence=[worked(straight_to_pod(rule, control))],
        next=[case.commands.logs(pods[0].ref), case.commands.about("delete", pods[0].ref)],
        follows_from=[_causes(case, pods, case.index.pods[control.check.pod])],
    )


def _causes(case: Case, pods: list[Pod], control: Pod) -> Effects:
    """A fault that the serving pod has too doesn't explain the difference, unless the failing pods' logs tell of it."""
    nodes, failing = [pod.node for pod in pods], [pod.ref for pod in pods]
    behind = failures_behind_pods(case.index, pods)
    if not any(logged.is_ongoing for ref in failing for logged in case.index.logged_by.get(ref, ())):
        behind -= failures_behind_pods(case.index, [control])
    return behind | effects(disturbs=nodes, halts=nodes, isolates=failing, names=failing)


def _weighed(case: Case, rule: IngressRule, service: Service, failing: list[Observation], draft: Draft) -> Draft:
    """The draft, with what those pods mean for the site's users."""
    rules, status = [each for each in case.ingress.rules if each.leads_to(service.ref)], _status(failing[0])
    if any(_fails_for_another_reason(case, each, status) for each in rules):
        return draft
    stopped = [(client, service.ref) for each in rules for client in (each.owner, *each.controller.workloads)]
    draft = replace(draft, effects=effects(stops=stopped), explains=[each.owner for each in rules])
    if not _reaches_users(case, service, rules) and (excuse := _excuse(case, rule, failing)):
        doubt = f"{draft.summary} {excuse}"
        return replace(draft, summary=doubt, doubt=doubt, severity=Severity.WARNING)
    whole = stopping(case, rules, StepKind.HTTP, draft)
    return replace(
        whole,
        summary=f"{draft.summary} So a share of the requests for {rule.claim} fail, and no readiness probe notices.",
        symptoms=[*draft.symptoms, *whole.symptoms],
        effects=draft.effects | effects(breaks=all_calls_to(service.ref)),
    )


def _fails_for_another_reason(case: Case, rule: IngressRule, status: int | None) -> bool:
    """Whether every request through the controller fails, and not as those pods do."""
    requests = case.ingress.requests(rule)
    statuses = {result.status for seen in requests.failing for result in seen.results}
    return bool(statuses) and status not in statuses and not requests.passing and not requests.faltering


def _reaches_users(case: Case, service: Service, rules: list[IngressRule]) -> bool:
    is_counted = any(each.service == service.ref and each.keep_failing for each in case.snapshot.counted_requests)
    through = (seen for rule in rules for seen in case.ingress.requests(rule).by_replica.values())
    return is_counted or any(not replies_of(seen).isdisjoint(ERRORS) for seen in through)


def _excuse(case: Case, rule: IngressRule, failing: list[Observation]) -> str:
    status = _status(failing[0])
    age = case.index.inventory.taken - min(case.index.pods[seen.check.pod].created for seen in failing)
    if not status and age < GRACE_SECONDS:
        return "It has only just started, and may be warming up."
    # A cloud's load balancer has health checks of its own, and a standby says 503 to such checks on purpose.
    if not rule.controller.workloads or status == HTTPStatus.SERVICE_UNAVAILABLE:
        return f"Users get that too, unless {controller_name(rule)} checks each pod's health itself."
    return ""


DETECTORS = [detect]
