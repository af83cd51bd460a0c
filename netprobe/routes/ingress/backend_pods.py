"""Compares the answers of a backend's pods to one request. Through the controller, that would reach only one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from netprobe.model.snapshot import Observation
from netprobe.routes.ingress.replies import ERRORS, Reply, is_failure_of_pod, replies_of
from netprobe.routes.probe_route import FAILURES_IN_A_ROW

# A page that takes the other pods nearly as long as netprobe waits may simply be slow.
PROMPT_SHARE_OF_TIMEOUT = 0.5
NO_SERVICE = frozenset({*ERRORS, Reply.NOT_UNDERSTOOD, Reply.BAD_REQUEST, Reply.REFUSED, Reply.UNREACHED})


@dataclass(frozen=True)
class PodAnswers:
    each: Sequence[Observation]

    @cached_property
    def erring(self) -> list[Observation]:
        """Of the pods that have accepted every connection, and failed every request."""
        return [seen for seen in self.each if all(is_failure_of_pod(seen.check, each) for each in seen.results)]

    @cached_property
    def serving(self) -> list[Observation]:
        """Of those that answer promptly. One answer may be luck, so if some have been asked again, only they count."""
        others = [seen for seen in self.each if seen not in self.erring]
        asked_again = [seen for seen in others if seen.again]
        return [seen for seen in asked_again or others if replies_of(seen).isdisjoint(NO_SERVICE) and _is_prompt(seen)]

    @property
    def failing(self) -> list[Observation]:
        """Of those that fail every retest, beside one that serves."""
        return [seen for seen in self.erring if len(seen.again) >= FAILURES_IN_A_ROW] if self.serving else []


def _is_prompt(seen: Observation) -> bool:
    quickest = min(sum(result.timings_ms.values()) for result in seen.results)
    return quickest < seen.check.probe.timeout * 1000 * PROMPT_SHARE_OF_TIMEOUT
