"""A route's steps in words, as `why` prints them and as the page shows them."""

import statistics

from netprobe.diagnose.case import Case
from netprobe.model.probe import Phase, Result
from netprobe.model.question import StepKind, StepResult, UntestedStep, WhyStep
from netprobe.model.snapshot import Network
from netprobe.routes.calls import Call
from netprobe.routes.route import Because, Route, Step
from netprobe.routes.wording import describe
from netprobe.why.advice import how_to_test

MOST_ENDPOINTS = 8
TIMED_PHASES = {
    StepKind.CERTIFICATE: Phase.TLS,
    StepKind.TLS: Phase.TLS,
    StepKind.HTTP: Phase.RESPONSE,
    StepKind.GRPC: Phase.RESPONSE,
    StepKind.ANSWER: Phase.RESPONSE,
}


def steps_in_words(case: Case, route: Route, *, is_replay: bool) -> list[WhyStep]:
    return [_in_words(case, route.call, step, is_replay) for step in _shown(route)]


def _shown(route: Route) -> list[Step]:
    """The steps, with only a few endpoints. Working ones go last, so that those left out can't change the verdict."""
    endpoints = [step for step in route.steps if step.endpoint]
    endpoints.sort(key=lambda step: (not step.failed, step.result is StepResult.OK))
    shown = [*(step for step in route.steps if not step.endpoint), *endpoints[:MOST_ENDPOINTS]]
    return sorted(shown, key=lambda step: list(StepKind).index(step.kind))


def _in_words(case: Case, call: Call, step: Step, is_replay: bool) -> WhyStep:
    detail = describe(step, call, case.index)
    if step.result in (StepResult.OK, StepResult.FAILED):
        return WhyStep(step.kind, step.result, detail, step.basis, _milliseconds(step))
    if step.endpoint and _answers_a_host(case, call, step):
        detail += ". It answers a host, which doesn't test the way from the source"
    to_test = how_to_test(case, call, step, is_replay)
    return UntestedStep(step.kind, step.result, detail, step.basis, _milliseconds(step), to_test=to_test)


def _answers_a_host(case: Case, call: Call, step: Step) -> bool:
    to_it = (probe for probe in case.probes.to((call.server, call.port)) if probe.check.probe.address == step.address)
    return any(probe.check.source.network is Network.HOST and probe.passes and not probe.failures for probe in to_it)


def _milliseconds(step: Step) -> float | None:
    def total(result: Result) -> float:
        return round(sum(result.timings_ms.values()), 3)

    if not step.shown:
        return None
    if step.because is Because.FROM_HERE:
        return step.shown.timings_ms.get(
            {StepKind.NAME: Phase.RESOLVE, StepKind.ADDRESS: Phase.CONNECT, **TIMED_PHASES}[step.kind]
        )
    if step.kind in TIMED_PHASES:
        return step.shown.timings_ms.get(TIMED_PHASES[step.kind])
    if step.because is not Because.CONNECTED:
        return total(step.shown) if step.failed else step.shown.timings_ms.get(Phase.RESOLVE, total(step.shown))
    results = (result for probe in step.probes for result in probe.results)
    times = [total(result) if result.round_trip_ms is None else result.round_trip_ms for result in results]
    return round(statistics.median(times), 3)
