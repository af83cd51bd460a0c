"""What the network policies make of every port between two ends."""

from functools import lru_cache
from typing import NamedTuple

from netprobe.model.flow import Ruling
from netprobe.policy.matrix.port_sets import PortSet, merged, shared


class Passage(NamedTuple):
    """By the policies of one end alone: the client's egress, or the server's ingress."""

    as_written: PortSet
    """Allowed if pods on the host network were like any other."""
    allowed: PortSet
    doubts: tuple[tuple[PortSet, Ruling], ...]

    @property
    def not_denied(self) -> PortSet:
        return merged((*self.allowed, *(span for ports, _ in self.doubts for span in ports)))


class Outcome(NamedTuple):
    """A pod on the host network is allowed as the policies are written, and is in doubt too where CNIs differ on it."""

    allowed: PortSet = ()
    unknown: PortSet = ()
    doubt: Ruling | None = None
    """Why the first of the unknown ports is."""


CLOSED = Outcome()


@lru_cache(maxsize=16384)
def through(egress: Passage, ingress: Passage) -> Outcome:
    doubts = [(shared(ports, egress.not_denied), ruling) for ports, ruling in ingress.doubts]
    doubts += [(shared(ports, ingress.allowed), ruling) for ports, ruling in egress.doubts]
    doubts = sorted((doubt for doubt in doubts if doubt[0]), key=lambda doubt: doubt[0])
    unknown = merged(span for ports, _ in doubts for span in ports)
    return Outcome(shared(egress.as_written, ingress.as_written), unknown, doubts[0][1] if doubts else None)


def either(one: Outcome, other: Outcome | None) -> Outcome:
    """A workload is listed with what any of its pods may do."""
    if other is None or other == one:
        return one
    return Outcome(merged(one.allowed + other.allowed), merged(one.unknown + other.unknown), one.doubt or other.doubt)
