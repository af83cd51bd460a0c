"""What the user expects of the cluster, and which of its faults they have accepted."""

from dataclasses import dataclass, field

from netprobe.model import texts
from netprobe.model.call_changes import ComparedCall
from netprobe.model.inventory import Inventory
from netprobe.model.question import End
from netprobe.model.report import Cause, Severity
from netprobe.model.selectors import Selector

PODS, NODES, HOSTS, URL = "pods", "nodes", "hosts", "url"


@dataclass(frozen=True, slots=True)
class Expectation:
    name: texts.Expectation
    source: End
    target: End
    reach: bool = True
    max_ms: float | None = None
    max_loss: float | None = None
    """From 0 to 1."""
    alive_here: bool = False
    """Whether an answer to the machine that runs netprobe shows the target to be alive."""

    @property
    def id(self) -> str:
        return expectation_id(self.name)

    @property
    def has_bound(self) -> bool:
        return self.max_ms is not None or self.max_loss is not None


@dataclass(frozen=True, slots=True)
class Waiver:
    id: texts.FindingId
    reason: texts.Opaque
    expires: texts.Term
    """Its last day, as YYYY-MM-DD."""


@dataclass(frozen=True, slots=True)
class Known:
    """A finding of the baseline."""

    id: texts.FindingId
    severity: Severity
    where: tuple[texts.Ref, ...]
    breaks: tuple[texts.FindingId, ...] = ()
    """The ids of the expectations that it fails."""


@dataclass(frozen=True, slots=True)
class Earlier:
    """What the baseline had beside its findings, so that a replay needs no other file."""

    calls: tuple[ComparedCall, ...] | None = None
    """None if its report doesn't list them."""
    policies: Inventory | None = None
    """Its policies, and one pod of each kind. None if its snapshot wasn't at hand."""


@dataclass(frozen=True, slots=True)
class Gate:
    expectations: tuple[Expectation, ...] = ()
    origins: dict[texts.Url, Selector] = field(default_factory=dict)
    """By URL, the nodes that a target is probed from, if not all."""
    waivers: tuple[Waiver, ...] = ()
    today: texts.Term = ""
    """The day in UTC that waivers are judged by, so that a replay doesn't change when one expires."""
    baseline: tuple[Known, ...] | None = None
    earlier: Earlier | None = None


def expectation_id(name: str) -> str:
    """That of the finding which it gives when it fails with no deeper cause."""
    return f"{Cause.EXPECTATION_FAILED}:{'-'.join(name.split())}"
