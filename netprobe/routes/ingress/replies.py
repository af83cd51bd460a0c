"""Sorts the results of HTTP and gRPC requests alike, by what a controller may mean by them."""

from enum import Enum, auto

from netprobe.model.ingress import BackendProtocol
from netprobe.model.probe import GATEWAY_STATUSES, Outcome, Phase, Probe, Protocol, Result
from netprobe.model.snapshot import Observation


class Reply(Enum):
    SUCCESS = auto()
    REDIRECT = auto()
    OTHER_STATUS = auto()
    """Such as a demand for credentials."""
    BAD_REQUEST = auto()
    NOT_FOUND = auto()
    SERVER_ERROR = auto()
    GATEWAY_ERROR = auto()
    NO_ANSWER = auto()
    """The request was sent, and nothing came back in time."""
    NOT_UNDERSTOOD = auto()
    """The server hung up, or spoke another protocol."""
    REFUSED = auto()
    UNREACHED = auto()


HTTP_REPLIES = {400: Reply.BAD_REQUEST, 404: Reply.NOT_FOUND} | dict.fromkeys(GATEWAY_STATUSES, Reply.GATEWAY_ERROR)
# UNKNOWN, INTERNAL, UNIMPLEMENTED and UNAVAILABLE, which is what a gRPC client makes of those HTTP statuses.
GRPC_REPLIES = {
    0: Reply.SUCCESS,
    2: Reply.SERVER_ERROR,
    13: Reply.SERVER_ERROR,
    12: Reply.NOT_FOUND,
    14: Reply.GATEWAY_ERROR,
}
ERRORS = (Reply.SERVER_ERROR, Reply.GATEWAY_ERROR, Reply.NO_ANSWER)
# A controller gives these when it can't route or pass on a request. So may an application.
AMBIGUOUS = (Reply.BAD_REQUEST, Reply.NOT_FOUND, *ERRORS)
# None of these shows that the listener has the rule.
UNROUTED = frozenset({Reply.NOT_FOUND, Reply.NOT_UNDERSTOOD, Reply.REFUSED, Reply.UNREACHED})


def reply_of(probe: Probe, result: Result) -> Reply:
    if result.status is None:
        if not result.connected or result.outcome is Outcome.NOT_SENT:
            return Reply.REFUSED if result.outcome is Outcome.REFUSED else Reply.UNREACHED
        is_waiting = result.outcome is Outcome.TIMEOUT and result.phase is Phase.RESPONSE
        return Reply.NO_ANSWER if is_waiting else Reply.NOT_UNDERSTOOD
    if probe.protocol is Protocol.GRPC:
        return GRPC_REPLIES.get(result.status, Reply.OTHER_STATUS)
    by_class = {2: Reply.SUCCESS, 3: Reply.REDIRECT, 5: Reply.SERVER_ERROR}
    return HTTP_REPLIES.get(result.status) or by_class.get(result.status // 100, Reply.OTHER_STATUS)


def replies_of(seen: Observation) -> set[Reply]:
    return {reply_of(seen.check.probe, result) for result in seen.results}


def protocol_of(probe: Probe) -> BackendProtocol:
    return BackendProtocol.of(has_tls=probe.tls, is_grpc=probe.protocol is Protocol.GRPC)
