"""Webhooks and APIServices that the API server can't reach, though their pods answer others."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Works, failed
from netprobe.diagnose.wording import given, listed
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.problems import Problem
from netprobe.model.question import StepKind
from netprobe.model.report import Cause
from netprobe.model.snapshot import AgentState, ApiCall, Network, Role
from netprobe.routes.blame import Stop
from netprobe.routes.probe_route import ProbeRoute

HINTS = {
    Problem.ADDRESS_NOT_ALLOWED: "the managed control plane dials only addresses of the cloud's own network, "
    "so run those pods with hostNetwork",
    Problem.TUNNEL_ERROR: "its tunnel to the nodes doesn't get through, so see its own log and those nodes'",
}


def detect(case: Case) -> Iterator[Draft]:
    # Where exec fails too, the API server's way to the nodes is down, and that is told once.
    if not case.index.sources and any(agent.state is AgentState.EXEC_FAILED for agent in case.index.agents.values()):
        return
    calls, working = [], []
    for call in case.snapshot.api_calls:
        to_service = case.probes.to((call.service, f"{call.port}/TCP")) if call.failures == call.tries else None
        if to_service is None or call.service in case.snapshot.changed:
            continue
        counted = (route for route in to_service if route.attempts and not route.blocked_by and not route.excuse)
        routes = [route for route in counted if route.check.role is Role.ENDPOINT]
        # If its endpoints fail for others too, that is another finding's business.
        if all(route.passes for route in routes):
            calls.append(call)
            working += routes
    if calls:
        yield _draft(case, calls, working)


def gaps(case: Case, named: set[str]) -> Iterator[Gap]:
    calls = {call.service: call for call in case.snapshot.api_calls}
    for service in (dependency.server for dependency in case.index.servers_of.get(refs.API_SERVICE, ())):
        call = calls.get(service)
        if call and call.failures and service not in named:
            yield Gap(service, f"{call.failures} of {call.tries} calls from the API server failed ({call.detail})")
        elif service and case.snapshot.watch:
            yield Gap(service, "the API server's own way to it is tried only by netprobe map")


def _draft(case: Case, calls: list[ApiCall], working: list[ProbeRoute]) -> Draft:
    """`working` may be empty, since a webhook that can't be reached can keep the agents from being created."""
    services = sorted({call.service for call in calls})
    uses = (str(use.seen_in) for use in case.index.servers_of.get(refs.API_SERVICE, ()) if use.server in services)
    subject = f"{listed(map(refs.short, services), 3)} ({listed(uses, 2)})"
    if not working:
        summary = f"The API server can't reach {subject}, although the pods are Ready"
    elif any(route.check.source.network is Network.POD for route in working):
        summary = f"Pods reach {subject}, and the API server doesn't"
    else:
        summary = f"The pods' own hosts reach {subject}, and the API server doesn't"
    ports = [case.index.port(call.service, f"{call.port}/TCP") for call in calls]
    numbers = listed(str(endpoint.port) for port in ports if port for endpoint in port.endpoints)
    hint = f"look for a firewall or a missing route from the control plane to pods on port {numbers}"
    rulings = (route.blocked_by for route in case.probes.blocked if route.check.service in services)
    if policies := [ref for ruling in rulings if ruling for ref in ruling.by]:
        hint = f"{listed(policies)} may keep it out too"
    said = calls[0].detail.diagnostic if calls[0].detail else None
    hint = next((HINTS[problem] for problem in said.problems if problem in HINTS), hint) if said else hint
    namespace, name = refs.split(calls[0].service)
    port_name = ports[0].name if ports[0] and ports[0].name else calls[0].port
    proxy_path = f"/api/v1/namespaces/{namespace}/services/https:{name}:{port_name}/proxy/"
    failures = [
        f"the API server -> the endpoints of {refs.short(call.service)}, through services/proxy: "
        f"{call.detail} {call.failures}/{call.tries}"
        for call in calls[:3]
    ]
    return Draft(
        cause=Cause.WEBHOOK_UNREACHABLE,
        key=",".join(services),
        where=services,
        summary=f"{summary}: {hint}.",
        evidence=[failed(*failures), Works([route for route in working if not route.failures])],
        ruled_out=[*given(working, "the pods themselves, which answer"), "a certificate, since no connection is made"],
        alternatives=[] if working else [Cause.ENDPOINT_UNREACHABLE],
        next=[case.commands.kubectl("get", "--request-timeout=10s", "--raw", proxy_path)],
        stopped_calls=[Stop(refs.API_SERVICE, call.service, StepKind.ENDPOINT, call.port) for call in calls],
        effects=effects(breaks=all_calls_to(*services)),
    )


CAUSES = [
    Definition(
        cause=Cause.WEBHOOK_UNREACHABLE,
        means="Pods reach a webhook or APIService, and the API server doesn't",
        detect=detect,
        gaps=gaps,
    )
]
