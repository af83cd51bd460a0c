"""Latency and loss, as measured on one call from one node."""

import statistics

from netprobe.gate.results import CallResult
from netprobe.model.gate import Expectation
from netprobe.model.probe import Phase, Protocol, Result
from netprobe.model.report import Mark
from netprobe.model.snapshot import Check, Observation, Role
from netprobe.routes.results import passed

# The kernel sends a lost SYN again after 1 s, so a handshake that took that long has lost a packet.
RESENT_MS = 1000
FEWEST_FOR_LOSS = 20


def measure(observations: list[Observation], expectation: Expectation) -> list[CallResult]:
    """Retests count too: a bound is about all that was sent."""
    roles = {seen.check.role for seen in observations}
    counted = [seen for seen in observations if seen.check.role is not Role.ENDPOINT or Role.CLUSTER_IP not in roles]
    sent = [(seen.check, result) for seen in counted for result in (*seen.first, *seen.again)]
    found = []
    if expectation.max_ms is not None:
        found.append(_latency([_time(*probe) for probe in sent if passed(*probe)], expectation.max_ms))
    if expectation.max_loss is not None:
        counts = [_lost(check, result) for check, result in sent if Role.ECHO not in roles or check.role is Role.ECHO]
        found.append(_loss(sum(lost for lost, _ in counts), sum(total for _, total in counts), expectation.max_loss))
    return found


def _latency(times: list[float], bound: float) -> CallResult:
    if not times:
        return CallResult(Mark.UNKNOWN, "no probe was timed")
    median = statistics.median(times)
    text = f"the median of {len(times)} probes took {median:.{0 if median >= 100 else 2}f} ms"
    if median > bound:
        return CallResult(Mark.FAILED, f"{text}, which is over {bound:g} ms", worst=median / bound)
    return CallResult(Mark.PASSED, text, worst=median / bound)


def _loss(lost: int, sent: int, bound: float) -> CallResult:
    text = f"{lost} of {sent} probes were lost"
    if sent < FEWEST_FOR_LOSS:
        return CallResult(Mark.UNKNOWN, f"{sent} probes are too few to measure loss")
    # A single lost probe may be chance, so it fails only a bound of 0%.
    if lost > sent * bound and (lost > 1 or not bound):
        return CallResult(Mark.FAILED, f"{text}, which is over {bound * 100:g}%", worst=lost / sent)
    return CallResult(Mark.PASSED, text, worst=lost / sent)


def _time(check: Check, result: Result) -> float:
    """A probe's latency: until the answer, if it sent a URL a request, and otherwise the kernel's round trip."""
    is_exchange = check.role is Role.TARGET and check.probe.protocol not in (Protocol.TCP, Protocol.UDP, Protocol.ICMP)
    if is_exchange or result.round_trip_ms is None:
        return sum(result.timings_ms.values())
    return result.round_trip_ms


def _lost(check: Check, result: Result) -> tuple[int, int]:
    if result.loss is not None:
        return round(result.loss * check.probe.count), check.probe.count
    if passed(check, result) is None:
        return 0, 0
    return int(not passed(check, result) or result.timings_ms.get(Phase.CONNECT, 0) >= RESENT_MS), 1
