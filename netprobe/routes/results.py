"""What a probe's result says about the route that it took."""

from collections.abc import Callable
from typing import NamedTuple

from netprobe.model.probe import Outcome, Protocol, ProxyReply, Result
from netprobe.model.snapshot import SIDE_ROLES, Check, Network, Observation, Role

# PERMISSION_DENIED, UNIMPLEMENTED and UNAUTHENTICATED: the server is there, and won't say how it is.
GRPC_WONT_SAY = {7, 12, 16}
GRPC_UNIMPLEMENTED = 12
NOT_LET_IN = {Protocol.HTTP: (401, 403), Protocol.GRPC: (7, 16)}
# Within one region, a round trip takes a few milliseconds at most.
SLOW_MS = 30
PROXY_FAILURES = (ProxyReply.UPSTREAM_DOWN, ProxyReply.BARE_FAILURE)


class Tally(NamedTuple):
    failures: tuple[Result, ...]
    attempts: int

    @property
    def passes(self) -> int:
        return self.attempts - len(self.failures)


def passed(check: Check, result: Result) -> bool | None:
    """Whether the probe got to its far end. None if the result says nothing either way."""
    if check.role in SIDE_ROLES or result.outcome is Outcome.NOT_SENT:
        return None
    if result.ok or (check.meshed and result.proxy in PROXY_FAILURES):
        return result.ok
    if check.role is Role.GATEWAY and result.outcome is Outcome.REFUSED:
        # From a pod, the refusal may have come from its own node's FORWARD chain.
        return check.source.network is Network.HOST or None
    if check.role is Role.TARGET:
        status = result.status or 0
        is_http = check.probe.protocol is Protocol.HTTP
        return result.outcome is Outcome.STATUS and (status < 500 if is_http else status in GRPC_WONT_SAY)
    match check.probe.protocol:
        case Protocol.GRPC:
            return result.connected and result.outcome is not Outcome.TIMEOUT
        case Protocol.HTTP:
            return result.connected and result.outcome not in (Outcome.TIMEOUT, Outcome.RESET)
        case Protocol.TLS:
            return result.connected
        case _:
            return False


def tally(observation: Observation) -> Tally:
    """Count the results that say whether the probe got through, and collect those that say it didn't."""
    check, failures, attempts = observation.check, [], 0
    for result in () if check.role in SIDE_ROLES else observation.results:
        has_passed = result.outcome is Outcome.OK or passed(check, result)
        attempts += has_passed is not None
        if has_passed is False:
            failures.append(result)
    return Tally(tuple(failures), attempts)


def _is_wrong_answer(check: Check, result: Result) -> bool:
    if not check.expects:
        return result.ok and bool(result.answers)
    # A truncated reply passes with no answers.
    return result.outcome is Outcome.NO_SUCH_NAME or check.expects not in (result.answers or (check.expects,))


AMISS: dict[Role, Callable[[Check, Result], bool]] = {
    Role.POD_AGENT: lambda _, result: (result.round_trip_ms or 0) > SLOW_MS,
    Role.ECHO: lambda _, result: 0 < (result.loss or 0) < 1,
    Role.FULL_SIZE: lambda _, result: result.outcome is Outcome.BLACKHOLE,
    Role.CERTIFICATE: lambda _, result: result.outcome is Outcome.TLS_INVALID,
    Role.NODE_PORT: lambda _, result: not result.ok and result.outcome is not Outcome.NOT_SENT,
    Role.HUB: lambda _, result: any(answer.endswith(" down") for answer in result.answers),
    Role.LOOKUP: _is_wrong_answer,
}


def is_amiss(check: Check, result: Result) -> bool:
    """Whether a result calls for a retest although `passed` doesn't count it as a failure."""
    return check.role in AMISS and AMISS[check.role](check, result)


def is_refusal(check: Check, result: Result) -> bool:
    """Whether a mesh's proxy refused the probe, as far as the wire tells."""
    is_bare_denial = check.meshed and result.proxy is ProxyReply.BARE_DENIAL
    return is_bare_denial or result.proxy in (ProxyReply.DENIED, ProxyReply.NO_ROUTE)


def wants_credentials(check: Check, result: Result) -> bool:
    return result.status in NOT_LET_IN.get(check.probe.protocol, ()) and not is_refusal(check, result)


def reached_application(check: Check, result: Result) -> bool:
    """Whether the answer can only have been the server's own. A proxy makes up errors, and accepts any connection."""
    if check.probe.protocol is Protocol.TCP:
        return result.ok and (not check.meshed or result.greeted)
    unimplemented = check.probe.protocol is Protocol.GRPC and result.status == GRPC_UNIMPLEMENTED and not result.proxy
    return result.ok or result.outcome is Outcome.NOT_SERVING or unimplemented
