"""The route of one probe, with what came of it."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from netprobe.model import refs
from netprobe.model.flow import Ruling
from netprobe.model.probe import Outcome, Result
from netprobe.model.snapshot import SIDE_ROLES, Check, Observation
from netprobe.routes.components import Component
from netprobe.routes.results import is_refusal, passed, reached_application

FAILURES_IN_A_ROW = 3


class Excuse(Enum):
    """Why a probe's failure is held against nothing."""

    CHANGED = auto()
    """One of its ends changed during the survey."""
    INTENDED = auto()
    """An expectation demands that it fails."""
    CHURN = auto()
    """Its ClusterIP leads to an endpoint that is coming or going."""
    WANTS_TLS = auto()
    NEW_POD = auto()
    """The agent at one end is on a node whose CNI takes in no new pod."""


@dataclass(eq=False, slots=True)
class ProbeRoute:
    observation: Observation
    check: Check
    failures: tuple[Result, ...]
    attempts: int
    retested: bool
    blocked_by: Ruling | None = None
    """The policy or mesh that stopped the probe, or may have."""
    excuse: Excuse | None = None
    tests: tuple[Component, ...] = ()
    """Set on a measurement, whose failures are bad figures or wrong answers, and not lost connections."""

    @property
    def results(self) -> tuple[Result, ...]:
        return self.observation.results

    @property
    def passes(self) -> int:
        return self.attempts - len(self.failures)

    @property
    def outcome(self) -> Outcome:
        """The commonest way in which it failed."""
        return Counter(failure.outcome for failure in self.failures).most_common(1)[0][0]

    @property
    def ends(self) -> frozenset[str]:
        """The node that sent it, and the one that it was aimed at."""
        return frozenset((self.check.source.node, self.check.node))

    @property
    def always_fails(self) -> bool:
        return self.retested and not self.passes and self.attempts >= FAILURES_IN_A_ROW

    @property
    def was_refused_by_mesh(self) -> bool:
        return any(is_refusal(self.check, result) for result in self.results)

    @property
    def was_hung_up_on_by_mesh(self) -> bool:
        """Whether the server's proxy took the connection and closed it, as one that wants mutual TLS does."""
        is_denied = self.check.meshed and self.blocked_by is not None and self.blocked_by.denies
        # A client's own proxy takes any connection.
        return is_denied and not self.check.client and all(failure.connected for failure in self.failures)

    @property
    def was_kept_out(self) -> bool:
        return bool(self.blocked_by) or self.was_refused_by_mesh

    @property
    def reached_application(self) -> bool:
        return any(reached_application(self.check, result) for result in self.results)


def tally(observation: Observation) -> ProbeRoute:
    """Count the results that say whether the probe got through, and collect those that say it didn't."""
    check, failures, attempts = observation.check, [], 0
    for result in () if check.role in SIDE_ROLES else observation.results:
        has_passed = result.outcome is Outcome.OK or passed(check, result)
        attempts += has_passed is not None
        if has_passed is False:
            failures.append(result)
    return ProbeRoute(observation, check, tuple(failures), attempts, retested=bool(observation.again))


def has_failures(observation: Observation) -> bool:
    return not observation.is_clean and bool(tally(observation).failures)


def destination(check: Check) -> str:
    """The reference of what a probe is aimed at, as closely as it is known."""
    return check.pod or check.service or (refs.url(check.url) if check.url else refs.node(check.node))
