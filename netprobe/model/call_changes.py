"""How the calls differ between two runs, or two versions of some manifests."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict

from netprobe.model import texts


class Fate(StrEnum):
    """A call's state in one of the two."""

    OPEN = "open"
    BROKEN = "broken"
    DENIED = "denied"
    UNKNOWN = "unknown"
    ABSENT = "absent"
    """No such call is known."""


@dataclass(frozen=True, slots=True)
class ComparedCall:
    """A known call, cut down to what is compared. A snapshot stores those of its baseline."""

    source: texts.Ref
    to: texts.Ref
    dials: texts.Host
    protocol: texts.Term
    fate: Fate
    findings: tuple[texts.FindingId, ...] = ()
    is_declared: bool = True
    """False if its coming and going is no news, as when only sockets or a log show it and a run may just miss it."""
    setting: texts.Name = ""
    """The variable, flag or key that holds its address. Only manifests tell this, and the next two."""
    why: texts.Dropped = ""
    may_be_elsewhere: bool = False
    """Whether it is broken only for want of a Service or a workload, which other manifests may hold."""


# Declared by a call, since `from` can't be the name of a field.
CallChange = TypedDict(
    "CallChange",
    {
        "from": str,
        "to": str,
        "dials": str,
        "protocol": str,
        "was": Fate,
        "now": Fate,
        "findings": tuple[str, ...],
        "why": str,
    },
)
# Each of `from` to each of `to` but itself. `pairs` counts them all, even where the lists are cut short.
PairChange = TypedDict(
    "PairChange",
    {
        "from": tuple[str, ...],
        "to": tuple[str, ...],
        "ports": dict[str, tuple[tuple[int, int], ...]],
        "certain": bool,
        "pairs": int,
    },
)


@dataclass(frozen=True, slots=True)
class CallChanges:
    broke: tuple[CallChange, ...] = ()
    healed: tuple[CallChange, ...] = ()
    opened: tuple[CallChange, ...] = ()
    closed: tuple[CallChange, ...] = ()
    added: tuple[CallChange, ...] = ()
    gone: tuple[CallChange, ...] = ()
    untested: tuple[CallChange, ...] = ()
    """Judged only in the old one."""

    @property
    def in_doubt(self) -> list[CallChange]:
        """Those that worked, and now can't be judged or are denied, perhaps on purpose."""
        return [change for change in (*self.untested, *self.closed) if change["was"] is Fate.OPEN]


@dataclass(frozen=True, slots=True)
class PairChanges:
    """What the policies newly allow, and no longer allow, whether or not such a call is made."""

    opened: tuple[PairChange, ...] = ()
    closed: tuple[PairChange, ...] = ()
    left_out: int = 0
    """How many more entries there are."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A part is None if it couldn't be compared: calls need reports that list them, and pairs need snapshots."""

    calls: CallChanges | None = None
    pairs: PairChanges | None = None
