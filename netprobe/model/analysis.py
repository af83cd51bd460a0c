"""All that is made of one snapshot: the report, and the state of each link."""

from dataclasses import dataclass
from enum import StrEnum

from netprobe.model.question import StepKind, WhyStep
from netprobe.model.report import KnownCall, Report
from netprobe.model.snapshot import Observation, Snapshot


class LinkKind(StrEnum):
    PROBES = "probes"
    """From a node or an edge host, to what its agents probed."""
    CALLS = "calls"
    """From a workload, or the API server, to what it depends on."""
    SERVED_BY = "served-by"
    """From a Service to a workload."""


class State(StrEnum):
    """The gravest comes first."""

    BROKEN = "broken"
    DENIED = "denied"
    """A policy or a mesh was seen to stop it."""
    PREDICTED = "predicted"
    """The policies or settings say that the call would fail. Nothing shows that it is made and fails."""
    OK = "ok"
    UNTESTED = "untested"
    """No probe shows anything, or some failed and no finding says that it is broken."""


STATE_RANKS = {state: rank for rank, state in enumerate(State)}


def gravity(state: State, has_failed: bool) -> tuple[int, bool]:
    """Sorts the gravest first. What works hides what wasn't probed, but never a probe that failed."""
    if state is State.UNTESTED and has_failed:
        return STATE_RANKS[State.OK], False
    return STATE_RANKS[state], True


@dataclass(frozen=True, slots=True)
class Link:
    source: str
    target: str
    kind: LinkKind
    state: State
    findings: tuple[str, ...] = ()
    """The ids of those that account for it."""
    why: str = ""
    observations: tuple[Observation, ...] = ()
    """Those that give it its state come first."""
    is_denial: bool = False
    """Of a call that is predicted to fail: whether a policy or a mesh is what stops it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TracedCall:
    """One of the report's calls, with what a map shows of it."""

    summary: KnownCall
    source: str
    target: str
    """With `source`, the ends of its link."""
    port: int
    steps: tuple[WhyStep, ...]
    failing_step: StepKind | None


@dataclass(frozen=True, slots=True)
class Analysis:
    snapshot: Snapshot
    report: Report
    links: tuple[Link, ...]
    calls: tuple[TracedCall, ...]
