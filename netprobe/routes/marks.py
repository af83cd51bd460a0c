"""What to show of a probe: whether it got what it asked for.

Localisation asks less of one. To it, a handshake that times out still shows that the network carried the connection.
"""

from enum import StrEnum

from netprobe.model.probe import Outcome, Protocol, Result
from netprobe.model.snapshot import SIDE_ROLES, Check, Observation, Role
from netprobe.routes.results import GRPC_WONT_SAY, is_amiss, is_refusal, passed

# These read a proxy or time a server, which may well hang up on them.
NO_TEST_OF_THE_PATH = (Role.COUNTERS, Role.GREETING)


class ProbeMark(StrEnum):
    """The gravest comes first."""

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
    if check.role is Role.GATEWAY:
        return bool(passed(check, result))
    if result.outcome is not Outcome.STATUS or result.status is None:
        return False
    # netprobe sends no credentials, and doesn't know which paths a server has.
    return result.status < 500 if check.probe.protocol is Protocol.HTTP else result.status in GRPC_WONT_SAY
