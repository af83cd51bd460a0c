"""Rules that no controller serves, going by the API. `failing_requests.py` finds those that only a request shows."""

from collections import defaultdict
from collections.abc import Iterator

import yaml

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import found
from netprobe.diagnose.grace import is_excused
from netprobe.diagnose.ingress_gaps import ingress_gaps
from netprobe.diagnose.ingress_symptoms import kubectl_on, stopping, subject
from netprobe.diagnose.wording import given, listed, service_name
from netprobe.model import refs
from netprobe.model.ingress import GATEWAY_GROUP, KIND_NAMES, IngressRule, Obstacle, best_match
from netprobe.model.note import NoteKind
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause, Severity
from netprobe.routes.ingress.replies import UNROUTED, replies_of
from netprobe.routes.ingress.wording import controller_name

ABOUT_CLASSES = (NoteKind.NO_SUCH_CLASS, NoteKind.NO_CLASS, NoteKind.NO_CONTROLLER, NoteKind.GATEWAY_UNSEEN)
MOST_CLAIMS = 3


def detect(case: Case) -> Iterator[Draft]:
    by_obstacle: dict[Obstacle, list[IngressRule]] = defaultdict(list)
    by_winner: dict[tuple[str, str], list[IngressRule]] = defaultdict(list)
    by_grant: dict[tuple[str, str], list[IngressRule]] = defaultdict(list)
    by_controller: dict[tuple[str, ...], list[IngressRule]] = defaultdict(list)
    for rule in case.ingress.rules:
        if dead := _dead_parts(case, rule):
            by_controller[dead].append(rule)
        elif rule.obstacle and not _is_served_anyway(case, rule):
            by_obstacle[rule.obstacle].append(rule)
        for backend in rule.backends if not rule.obstacle else ():
            if backend.lacks_grant:
                by_grant[rule.owner, backend.service].append(rule)
    for rule in case.ingress.index.rules.values():
        # A rule that is left alone can still take the requests of one that isn't.
        if (winner := case.ingress.index.winner_over(rule)) and not (rule.skip and winner.skip):
            by_winner[rule.owner, winner.owner].append(rule)
    yield from (_without_pods(case, dead, rules) for dead, rules in by_controller.items())
    yield from (_obstructed(case, obstacle, rules) for obstacle, rules in by_obstacle.items())
    yield from (_obstructed(case, obstacle, []) for obstacle in case.index.inventory.idle_obstacles)
    yield from (_outclaimed(case, winner, rules) for (_, winner), rules in by_winner.items())
    yield from (_without_grant(case, service, rules) for (_, service), rules in by_grant.items())


def _is_served_anyway(case: Case, rule: IngressRule) -> bool:
    """Whether the controller answers for it, where no other rule could have taken the request."""
    if not rule.obstacle or rule.obstacle.is_certain:
        return False
    ingress = case.ingress
    asked = [each for each in ingress.index.of_owner[rule.owner] if each.obstacle == rule.obstacle]
    others = [each for each in ingress.index.rules.values() if not each.obstacle and each.owner != rule.owner]
    others = [each for each in others if each.controller.workloads == rule.controller.workloads]
    for each in (each for each in asked if not best_match(others, each.request_host, each.request_path)):
        requests = ingress.requests(each)
        if (
            any(not replies_of(seen) <= UNROUTED for seen in requests.by_replica.values())
            or requests.reaches_application
        ):
            return True
    return False


def _obstructed(case: Case, obstacle: Obstacle, rules: list[IngressRule]) -> Draft:
    about, owners = obstacle.about, sorted({rule.owner for rule in rules})
    named = owners[0] if refs.kind(about) == "ingressclass" else about
    # Another parent may serve the same route, and then some way in still works.
    siblings = (each for owner in owners for each in case.ingress.index.of_owner[owner] if not each.obstacle)
    served = {(each.owner, each.claim, each.has_tls) for each in siblings}
    is_needed = any((rule.owner, rule.claim, rule.has_tls) not in served for rule in rules)
    is_proven = any(case.ingress.requests(rule).failing for rule in rules)
    has_sign_of_life = any(rule.controller.addresses or rule.controller.workloads for rule in rules)
    has_sign_of_life |= obstacle.why.kind is NoteKind.UNKNOWN_CLASS
    is_sure = obstacle.is_certain or is_proven or not has_sign_of_life
    commands = [kubectl_on(case, "describe", named)]
    if obstacle.why.kind in ABOUT_CLASSES:
        commands.insert(
            0, case.commands.kubectl("get", "gatewayclasses" if refs.kind(about) == "gateway" else "ingressclasses")
        )
    secrets = {rule.secret for rule in rules if rule.secret and obstacle.why.kind is NoteKind.LISTENER_REFUSED}
    fronts = [service.ref for rule in rules for service in case.ingress.index.fronts(rule)]
    draft = Draft(
        cause=Cause.INGRESS_NOT_SERVED,
        key=about,
        where=owners if named != about else [about],
        summary=f"{subject(named)} {'is not' if is_sure else 'may not be'} served: {obstacle.why}.",
        basis=Basis.API,
        severity=Severity.ERROR if is_needed and is_sure else Severity.WARNING,
        doubt=f"Nothing shows that a controller serves {service_name(named)}." if is_needed and not is_sure else "",
        evidence=[found(_claims(rules), *(f"its certificate is to come from {secret}" for secret in sorted(secrets)))],
        next=commands,
    )
    if not obstacle.is_certain and obstacle.why.kind is NoteKind.GATEWAY_REFUSED:
        draft.follows_from = [effects(closes=[(ref, StepKind.LOAD_BALANCER) for ref in fronts])]
    return stopping(case, rules if is_sure else [], StepKind.CONTROLLER, draft)


def _claims(rules: list[IngressRule]) -> str:
    if not rules:
        return "no HTTPRoute or GRPCRoute is known to depend on it"
    return f"it is to take the requests for {listed((rule.claim for rule in rules), MOST_CLAIMS)}"


def _dead_parts(case: Case, rule: IngressRule) -> tuple[str, ...]:
    """The controller's workloads, if none has a ready pod, or else those of its Services that lead to none."""
    ingress, controller = case.ingress.index, rule.controller
    if rule.is_refused:
        return ()
    pods = [pod for workload in controller.workloads for pod in case.live_pods(workload)]
    if pods and not ingress.replicas(rule):
        return () if all(is_excused(case.index, pod) for pod in pods) else controller.workloads
    fronts = (pair for pair in ingress.front_ports(rule) if pair[0].ref not in case.snapshot.changed)
    return tuple(service.ref for service, port in fronts if not service.skip and ingress.has_no_endpoint(port))


def _without_pods(case: Case, dead: tuple[str, ...], rules: list[IngressRule]) -> Draft:
    owners, name = sorted({rule.owner for rule in rules}), controller_name(rules[0])
    part, namespace = refs.short(dead[0]), refs.split(dead[0])[0]
    why = f"its Service {part} has no ready endpoint" if refs.kind(dead[0]) == "service" else f"{part} has no ready pod"
    pods = [pod for workload in rules[0].controller.workloads for pod in case.live_pods(workload)]
    draft = Draft(
        cause=Cause.INGRESS_NOT_SERVED,
        key=dead[0],
        where=[*dead, *owners],
        summary=f"No request reaches {name}, which serves {listed(map(service_name, owners), 2)}: {why}.",
        basis=Basis.API,
        evidence=[found(_claims(rules))],
        next=[case.commands.kubectl("-n", namespace, "get", "deployments,daemonsets,pods", "--show-labels")],
        follows_from=[
            effects(breaks=all_calls_to(*dead), troubles=[pod.ref for pod in pods], halts=[pod.node for pod in pods])
        ],
    )
    return stopping(case, rules, StepKind.CONTROLLER, draft)


def _outclaimed(case: Case, winner: str, rules: list[IngressRule]) -> Draft:
    loser, claims = rules[0].owner, listed((rule.claim for rule in rules), MOST_CLAIMS)
    winning = [each for rule in rules if (each := case.ingress.index.winner_over(rule))]
    is_sure = bool(rules[0].controller.product) or refs.kind(loser) != "ingress"
    sends = (
        f"{service_name(rule.owner)} sends it to "
        + (listed(refs.short(each.service) for each in rule.backends) or "no Service")
        for rule in (winning[0], rules[0])
    )
    draft = Draft(
        cause=Cause.INGRESS_NOT_SERVED,
        where=[loser, winner],
        summary=f"{subject(loser)} and {service_name(winner)} both claim {claims}, for different backends. "
        "Only one of them gets the requests: with most controllers, the second, which is older.",
        basis=Basis.API,
        # An unknown controller may tell them apart by annotations of its own.
        severity=Severity.ERROR if is_sure else Severity.WARNING,
        evidence=[found(*sends)],
        next=[kubectl_on(case, "describe", ref) for ref in (loser, winner)],
    )
    # Which of them gets a request isn't sure, so a question about either is told of it.
    return stopping(case, [*rules, *winning] if is_sure else [], StepKind.RULE, draft)


def _without_grant(case: Case, service: str, rules: list[IngressRule]) -> Draft:
    owner, (namespace, name) = rules[0].owner, refs.split(service)
    kind, home = KIND_NAMES[refs.kind(owner)], refs.split(owner)[0]
    grant = {
        "apiVersion": f"{GATEWAY_GROUP}/v1beta1",
        "kind": "ReferenceGrant",
        "metadata": {"name": f"{kind.lower()}s-of-{home}-to-{name}", "namespace": namespace},
        "spec": {
            "from": [{"group": GATEWAY_GROUP, "kind": kind, "namespace": home}],
            "to": [{"group": "", "kind": "Service", "name": name}],
        },
    }
    is_there = service in case.index.services
    draft = Draft(
        cause=Cause.INGRESS_NOT_SERVED,
        where=[owner],
        summary=f"{subject(owner)} sends to the Service {name} in {namespace}, and no ReferenceGrant there allows it.",
        basis=Basis.API,
        evidence=[found(_claims(rules), *given(is_there, f"the Service {refs.short(service)} exists"))],
        next=[case.commands.kubectl("-n", namespace, "get", "referencegrants")],
        fix=yaml.safe_dump(grant, sort_keys=False),
    )
    return stopping(case, rules, StepKind.RULE, draft)


CAUSES = [
    Definition(
        cause=Cause.INGRESS_NOT_SERVED,
        means="No controller has taken an Ingress, Gateway or route, or one replica hasn't",
        detect=detect,
        gaps=ingress_gaps,
    )
]
