"""Webhooks and APIServices whose certificate the API server would refuse. `failing_url.py` finds those of targets."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Callers, failed
from netprobe.diagnose.wording import IT_ANSWERS, listed
from netprobe.model import refs
from netprobe.model.question import StepKind
from netprobe.model.report import Cause
from netprobe.routes.blame import Stop
from netprobe.routes.components import Part


def detect(case: Case) -> Iterator[Draft]:
    for fault in case.faults_of(Part.CERTIFICATE):
        service, routes = fault.component.what, fault.explains
        check, reason = routes[0].check, routes[0].results[-1].detail
        pods = listed((refs.split(route.check.pod)[1] or route.check.probe.address for route in routes), 3)
        yield Draft(
            cause=Cause.TLS_INVALID,
            where=[service],
            summary=f"{refs.short(service)} is reachable, but the API server's caBundle doesn't accept its "
            f"certificate: {reason}.",
            faults=[fault],
            evidence=[
                failed(f"a handshake with {pods} as {check.probe.server_name}: {reason}"),
                Callers([call for call in case.clients(service) if call.client == refs.API_SERVICE]),
            ],
            ruled_out=[IT_ANSWERS],
            next=[
                case.commands.about("describe", check.pod or service),
                case.commands.certificate(check.probe, check.node),
            ],
            stopped_calls=[Stop(refs.API_SERVICE, service, StepKind.TLS)],
            effects=effects(breaks=all_calls_to(service)),
        )


CAUSES = [
    Definition(
        cause=Cause.TLS_INVALID,
        means="A server's certificate is expired, misnamed or of an unknown issuer",
        detect=detect,
    )
]
