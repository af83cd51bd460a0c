"""Compares the answers of a backend's pods to one request. Through the controller, that would reach only one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus

from netprobe.model.probe import Result
from netprobe.model.snapshot import Check, Observation
from netprobe.routes.ingress.replies import ERRORS, Reply, replies_of, reply_of

# Of three retests, how many more a pod must fail than the one beside it. All of them may fail now and then.
LEAST_DIFFERENCE = 2
# A page that takes the other pods nearly as long as netprobe waits may simply be slow.
PROMPT_SHARE_OF_TIMEOUT = 0.5
# A rate limit or a proxy gives these in front of an application that may be failing too.
TURNED_AWAY = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class PodAnswers:
    each: Sequence[Observation]
    strangers: Collection[str] = ()
    """The pods that run another program than the Service's own."""

    @cached_property
    def erring(self) -> list[Observation]:
        """Of the pods that accepted the first request, and failed it."""
        return [seen for seen in self.each if any(_is_failure(seen.check, result) for result in seen.first)]

    @cached_property
    def control(self) -> Observation | None:
        """Of the pod that the others are compared with: the quickest of those that served the first request."""
        own = (seen for seen in self.each if seen.check.pod not in self.strangers and seen.first)
        return min((seen for seen in own if _is_served(seen.first[0])), key=_first_seconds, default=None)

    @cached_property
    def failing(self) -> list[Observation]:
        """Of those whose retests bear that out."""
        if not (control := self.control) or not control.again:
            return []
        is_slow = _first_seconds(control) > control.check.probe.timeout * PROMPT_SHARE_OF_TIMEOUT
        worse = (seen for seen in self.erring if _failures(seen) - _failures(control) >= LEAST_DIFFERENCE)
        return [seen for seen in worse if not (is_slow and Reply.NO_ANSWER in replies_of(seen))]


def _is_failure(check: Check, result: Result) -> bool:
    reply = reply_of(check.probe, result)
    # A mesh's proxy hangs up on a stranger, and the Service's other pods may have none.
    return reply in ERRORS or (reply is Reply.NOT_UNDERSTOOD and not check.meshed)


def _failures(seen: Observation) -> int:
    """Connects that time out count here, since the accept queue of a hung pod fills up."""
    return sum(
        _is_failure(seen.check, result) or reply_of(seen.check.probe, result) is Reply.UNREACHED
        for result in seen.again
    )


def _is_served(result: Result) -> bool:
    status = result.status
    return (
        status is not None
        and status < HTTPStatus.INTERNAL_SERVER_ERROR
        and status not in TURNED_AWAY
        and not result.proxy
    )


def _first_seconds(seen: Observation) -> float:
    return sum(seen.first[0].timings_ms.values()) / 1000
