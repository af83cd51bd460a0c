"""The ways in from outside that no request tested, and why."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.wording import listed
from netprobe.model import refs
from netprobe.model.ingress import IngressRule
from netprobe.model.inventory import Gap
from netprobe.model.snapshot import Role
from netprobe.routes.ingress.admission import admitted_ranges
from netprobe.routes.ingress.replies import ERRORS, replies_of
from netprobe.routes.ingress.requests import Origin, RuleRequests

MOST_RANGES = 8
NO_CERTIFICATE = "its certificate wasn't seen, as no TLS listener of its controller was found or answered"


def ingress_gaps(case: Case, named: set[str]) -> Iterator[Gap]:
    for rule in case.ingress.index.rules.values():
        if rule.owner not in named and (why := _gap_of(case, rule)):
            yield Gap(rule.owner, why)
    surveyed = case.snapshot.namespaces
    for routes in case.index.inventory.rules.virtual_services:
        if routes.is_for_gateways and (not surveyed or refs.split(routes.ref)[0] in surveyed):
            yield Gap(routes.ref, "netprobe doesn't follow its routes through a gateway; --target probes a URL")
    yield from _of_allowed_addresses(case)
    yield from (gap for gap in _of_uncompared_pods(case) if gap.what not in named)


def why_unsent(case: Case, rule: IngressRule) -> str:
    ingress, controller = case.ingress.index, rule.controller
    if rule.skip:
        return "it is annotated netprobe/skip"
    if controller.is_outside:
        return (
            "a cloud's load balancer serves it, so only its objects and backends were judged; --target probes its URL"
        )
    if not controller.workloads:
        return "its controller's pods weren't found, so only its objects and backends were judged"
    if not ingress.replicas(rule):
        return "its controller has no ready pod yet"
    if not rule.listeners:
        return "it isn't known on which port its controller takes it"
    if why := ingress.why_not_requested(rule):
        return f"no request was sent for {rule.claim}, as {why}"
    return "no request was sent for some of its rules: they or their backends changed, or there are too many"


def _of_allowed_addresses(case: Case) -> Iterator[Gap]:
    """Who should be admitted can't be known, so the ranges are quoted for someone who does know."""
    ingress, doubt = case.ingress.index, "and netprobe can't tell whether its clients arrive from there"
    ways = {
        (each.ref, port.key): port for each, exposure in ingress.exposed if exposure.addresses for port in each.ports
    }
    for rule in (rule for rule in case.ingress.rules if not rule.is_refused):
        ways |= {(service.ref, port.key): port for service, port in ingress.front_ports(rule)}
        for backend in rule.backends if rule.controller.is_outside else ():
            if port := ingress.port_of(backend):
                ways[backend.service, port.key] = port
    for (ref, _), port in ways.items():
        if blocks := admitted_ranges(case.policies, case.index, port):
            ranges = (
                block.cidr + (f" (but not {listed(block.excepted)})" if block.excepted else "") for block in blocks
            )
            yield Gap(ref, f"from outside, its pods' policies admit only {listed(ranges, MOST_RANGES)}, {doubt}")


def _of_uncompared_pods(case: Case) -> Iterator[Gap]:
    """Where pods are compared at all, which an installation doesn't do."""
    if not (sent := case.probes.of_role(Role.BACKEND_POD)):
        return
    reached = {route.check.pod for route in sent if any(result.connected for result in route.results)}
    missed: dict[str, set[str]] = defaultdict(set)
    for rule in (rule for rule in case.ingress.rules if not rule.is_refused):
        for backend in (backend for backend in rule.backends if backend.service not in case.snapshot.changed):
            missed[backend.service] |= {end.pod for end in case.ingress.index.comparable_pods(rule, backend)} - reached
    for service, pods in sorted(missed.items()):
        if pods:
            yield Gap(
                service, f"{len(pods)} of its pods got no request of their own, so one that hangs could be missed"
            )


def _gap_of(case: Case, rule: IngressRule) -> str:
    requests = case.ingress.requests(rule)
    if requests.by_replica:
        is_unseen = rule.has_tls and not case.ingress.certificates(rule)
        return _unclear_answer(requests) or (NO_CERTIFICATE if is_unseen else "")
    if case.index.inventory.confined_to and not rule.controller.workloads:
        # The one line on what the account can't see tells of this.
        return ""
    is_nothing_to_test = rule.is_redirect or case.ingress.index.is_fallback(rule)
    return "" if case.snapshot.read_only or is_nothing_to_test else why_unsent(case, rule)


def _unclear_answer(requests: RuleRequests) -> str:
    claim = requests.rule.claim
    for seen in requests.by_replica.values():
        origins, replies, said = requests.origins(seen), replies_of(seen), seen.results[-1].detail
        if Origin.NOBODY in origins:
            return f"its controller gave no answer ({said}); it may want the PROXY protocol or a client certificate"
        if Origin.APPLICATION in origins and not replies.isdisjoint(ERRORS):
            return f"{claim} answers {said}. That is the application's own answer, and netprobe doesn't judge a page"
        if origins != {Origin.APPLICATION}:
            return f"{claim} answers {said}, and netprobe can't tell whether that is the application's answer"
    for wider in requests.possible_stand_ins[:1]:
        return (
            f"{claim} is answered, but netprobe can't tell whether by its own rule or by {wider.claim} of {wider.owner}"
        )
    return ""
