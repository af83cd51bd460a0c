"""What a probe's result says about the route that it took, and how it is shown."""

from collections.abc import Callable
from enum import StrEnum

from netprobe.model.probe import SLOW_MS, Outcome, Protocol, ProxyReply, Result
from netprobe.model.snapshot import SIDE_ROLES, SPARE_PORT_ROLES, Check, Network, Observation, Role
from netprobe.routes.ingress.replies import ERRORS, Reply, reply_of

# PERMISSION_DENIED, UNIMPLEMENTED and UNAUTHENTICATED: the server is there, and won't say how it is.
GRPC_WONT_SAY = {7, 12, 16}
GRPC_UNIMPLEMENTED = 12
NOT_LET_IN = {Protocol.HTTP: (401, 403), Protocol.GRPC: (7, 16)}
PROXY_FAILURES = (ProxyReply.UPSTREAM_DOWN, ProxyReply.BARE_FAILURE)
# These read a proxy or time a server, which may well hang up on them.
NO_TEST_OF_THE_PATH = (Role.COUNTERS, Role.GREETING)


def passed(check: Check, result: Result) -> bool | None:
    """Whether the probe got to its far end. None if the result says nothing either way."""
    if check.role in SIDE_ROLES or result.outcome is Outcome.NOT_SENT:
        return None
    if result.ok or (check.meshed and result.proxy in PROXY_FAILURES):
        return result.ok
    if check.role is Role.GATEWAY and result.outcome is Outcome.REFUSED:
        # From a pod, the refusal may have come from its own node's FORWARD chain.
        return check.source.network is Network.HOST or None
    if check.role is Role.SPARE_PORT:
        return result.outcome is Outcome.REFUSED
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


def _is_wrong_answer(check: Check, result: Result) -> bool:
    if not check.expects:
        return result.ok and bool(result.answers)
    # A truncated reply passes with no answers.
    return result.outcome is Outcome.NO_SUCH_NAME or check.expects not in (result.answers or (check.expects,))


AMISS: dict[Role, Callable[[Check, Result], bool]] = {
    Role.POD_AGENT: lambda _, result: (result.round_trip_ms or 0) > SLOW_MS,
    Role.ECHO: lambda _, result: 0 < (result.loss or 0) < 1,
    Role.CONNECTS: lambda _, result: result.outcome is Outcome.TIMEOUT,
    Role.FULL_SIZE: lambda _, result: result.outcome is Outcome.BLACKHOLE,
    Role.CERTIFICATE: lambda _, result: result.outcome is Outcome.TLS_INVALID,
    Role.SITE_CERTIFICATE: lambda _, result: result.outcome is Outcome.TLS_INVALID,
    Role.INGRESS: lambda check, result: reply_of(check.probe, result) in (*ERRORS, Reply.REFUSED),
    Role.NODE_PORT: lambda _, result: not result.ok and result.outcome is not Outcome.NOT_SENT,
    Role.HOST_PORT: lambda _, result: not result.ok and result.outcome is not Outcome.NOT_SENT,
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


class ProbeMark(StrEnum):
    """What to show of a probe: whether it got what it asked for. The gravest comes first.

    Localisation asks less. To it, a handshake that times out still shows that the network carried the connection.
    """

    FAILED = "failed"
    DENIED = "denied"
    UNCLEAR = "unclear"
    """It was answered, but not as asked. A gRPC port that wants TLS answers a plain probe so."""
    PASSED = "passed"
    NOT_SENT = "not-sent"


MARK_RANKS = {mark: rank for rank, mark in enumerate(ProbeMark)}


def mark_of(check: Check, result: Result) -> ProbeMark:
    if result.outcome is Outcome.NOT_SENT:
        return ProbeMark.NOT_SENT
    if result.ok:
        # A slow round trip is amiss too, but only beside other pairs', which is for a finding to say.
        is_wrong = result.loss or (check.role in SIDE_ROLES and is_amiss(check, result))
        return ProbeMark.FAILED if is_wrong else ProbeMark.PASSED
    if is_refusal(check, result):
        return ProbeMark.DENIED
    if result.outcome in (Outcome.TIMEOUT, Outcome.NOT_SERVING) or passed(check, result) is False:
        return ProbeMark.FAILED
    if _is_expected_error(check, result):
        return ProbeMark.PASSED
    is_a_test = check.role in SIDE_ROLES and check.role not in NO_TEST_OF_THE_PATH
    return ProbeMark.FAILED if is_a_test else ProbeMark.UNCLEAR


def marks_of(observation: Observation) -> list[ProbeMark]:
    return [mark_of(observation.check, result) for result in observation.results]


def _is_expected_error(check: Check, result: Result) -> bool:
    if check.role is Role.LOOKUP:
        return result.outcome is Outcome.NO_SUCH_NAME and not check.expects
    if check.role in SPARE_PORT_ROLES:
        return result.outcome is Outcome.REFUSED
    if check.role is Role.GATEWAY:
        return bool(passed(check, result))
    if result.outcome is not Outcome.STATUS or result.status is None:
        return False
    # netprobe sends no credentials, and doesn't know which paths a server has.
    return result.status < 500 if check.probe.protocol is Protocol.HTTP else result.status in GRPC_WONT_SAY
