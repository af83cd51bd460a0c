"""What there is to declare about a cause. Its module in `causes/` declares all of it, once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft
from netprobe.model.inventory import Gap
from netprobe.model.report import Cause
from netprobe.routes.components import Part


class SeverityRule(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    ERROR_IF_HARMFUL = "error if it does harm"
    """A warning, unless the draft says that something calls what is broken, or suffers from it."""
    INFO_UNLESS_HARMFUL = "error if it does harm, or else info"
    """For a suspect setting, which may never be used."""


@dataclass(frozen=True, kw_only=True)
class Definition:
    cause: Cause
    means: str
    """As docs/causes.md has it."""
    severity: SeverityRule = SeverityRule.ERROR
    detect: Callable[[Case], Iterable[Draft]] = lambda _: ()
    """Left out where a sibling's detector finds this cause too."""
    gaps: Callable[[Case, set[str]], Iterable[Gap]] = lambda *_: ()
    """What couldn't be tested for this cause, given the references that findings name."""
    parts: tuple[Part, ...] = ()
    """The components whose fault it stands for. It is an alternative wherever one of them fits as well as another."""
    lossy_parts: tuple[Part, ...] = ()
    """The same, for a fault that fails only some of the probes."""

    is_denial: bool = False
    """A policy or a mesh stops the call, as it was written to."""
    hits_any_packet: bool = False
    """It breaks calls over its links even where a probe connects."""
    hits_any_connection: bool = False
    """The same for all the calls of its nodes, even those that cross no link."""
    only_degrades: bool = False
    """Calls still get through, so an expectation's bounds decide whether it fails one."""
    is_expected_in_maintenance: bool = False
    """On a drained node it is only `info`."""
    spreads_to_services: bool = False
    """The Services that it explains are its extent, so one more makes it new to a baseline."""
    needs_no_inventory: bool = False
    """Probes between agents show it, however old the aggregator's copy of the cluster is."""
