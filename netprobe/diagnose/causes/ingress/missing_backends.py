"""Rules whose backend is a Service, or a port of one, that doesn't exist."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.causes.service.missing import nearest_services
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.ingress_symptoms import kubectl_on, stopping, subject
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.ingress import Backend, IngressRule
from netprobe.model.inventory import Dependency, Service
from netprobe.model.question import StepKind
from netprobe.model.report import Basis, Cause

# Each compares a name with that of every Service in its namespace.
MOST_SUGGESTIONS = 20
Use = tuple[IngressRule, Backend, Dependency]


def detect(case: Case) -> Iterator[Draft]:
    ingress = case.ingress.index
    by_service: dict[str, list[Use]] = defaultdict(list)
    by_port: dict[tuple[str, str, str], list[Use]] = defaultdict(list)
    for rule in case.ingress.rules:
        # An earlier step that fails is named first.
        if rule.is_refused or ingress.winner_over(rule):
            continue
        for backend in rule.backends:
            service, calls = case.index.services.get(backend.service), ingress.calls_to(rule, backend)
            if backend.is_missing:
                by_service[backend.service].append((rule, backend, calls[0]))
            elif service and not service.skip and not backend.lacks_grant and not ingress.port_of(backend):
                by_port[rule.owner, service.ref, backend.port].append((rule, backend, calls[0]))
    yield from (
        _no_service(case, *item, suggests=turn < MOST_SUGGESTIONS) for turn, item in enumerate(by_service.items())
    )
    yield from (_no_port(case, case.index.services[ref], uses) for (_, ref, _), uses in by_port.items())


def _no_service(case: Case, ref: str, uses: list[Use], suggests: bool) -> Draft:
    (namespace, name), (rule, _, call) = refs.split(ref), uses[0]
    summary = f'{subject(rule.owner)} sends {rule.claim} to the Service "{name}", and there is none in {namespace}.'
    elsewhere = [service.namespace for service in case.index.services.values() if service.name == name]
    if elsewhere and refs.kind(rule.owner) == "ingress":
        summary += f" There is one in {listed(elsewhere, 3)}, but an Ingress reaches only its own namespace."
    elif elsewhere:
        summary += (
            f" There is one in {listed(elsewhere, 3)}: give that namespace in the backendRef, and a ReferenceGrant."
        )
    elif suggests and (near := nearest_services(case, namespace, name, call)):
        summary += f" Did you mean {' or '.join(near)}?"
    is_known = namespace in (*case.index.inventory.namespaces, *case.index.inventory.confined_to)
    listing = ("-n", namespace) if is_known else ("-A",)
    return _draft(case, Cause.SERVICE_MISSING, ref, uses, summary, case.commands.kubectl("get", "services", *listing))


def _no_port(case: Case, service: Service, uses: list[Use]) -> Draft:
    rule, backend, _ = uses[0]
    ports = [port for port in service.ports if port.protocol == "TCP"]
    has = listed(f"{port.port} ({port.name})" if port.name else str(port.port) for port in ports) or "no TCP port"
    summary = f"{subject(rule.owner)} sends {rule.claim} to port {backend.port} of {refs.short(service.ref)}, "
    summary += f"which has only {has}."
    if any(port.target == backend.port for port in ports):
        summary += f" {backend.port} is its targetPort, and a rule names the Service's own port."
    return _draft(case, Cause.WRONG_ADDRESS, rule.owner, uses, summary, case.commands.about("describe", service.ref))


def _draft(case: Case, cause: Cause, key: str, uses: list[Use], summary: str, command: str) -> Draft:
    rules = [rule for rule, _, _ in uses]
    is_needed = any(call.is_required or backend.lacks_grant for _, backend, call in uses)
    draft = Draft(
        cause=cause,
        key=key,
        where=sorted({rule.owner for rule in rules}),
        summary=summary if is_needed else f"{summary} It is only a fallback or a canary, so it may get no requests.",
        basis=Basis.API,
        does_harm=is_needed,
        next=[command, kubectl_on(case, "edit", rules[0].owner)],
    )
    return stopping(case, rules, StepKind.RULE, draft)


DETECTORS = [detect]
