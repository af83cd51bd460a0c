"""Recognises one fault from one diagnosis to the next. A finding's id won't do, since it names the nodes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from netprobe.model import refs
from netprobe.model.report import Finding

HOST_KINDS = ("node", "edge")


@dataclass
class FaultHistory:
    """Where and when one fault has been seen."""

    latest: Finding
    first_seen: dict[str, float] = field(default_factory=dict)
    """When the fault was first seen on each host, and under each finding id."""
    changed: float = 0
    """When its id last changed."""
    roams: bool = False
    """Whether it has left some hosts altogether and come back to them. It may then turn up anywhere."""

    @classmethod
    def starting_with(cls, finding: Finding, now: float) -> "FaultHistory":
        return cls(latest=finding, first_seen=dict.fromkeys(_id_and_hosts(finding), now), changed=now)

    def add(self, finding: Finding, now: float) -> None:
        if finding.id != self.latest.id:
            self.changed = now
            self.roams |= self.since(finding) is not None and hosts_of(finding).isdisjoint(hosts_of(self.latest))
        self.latest = finding
        self.first_seen = dict.fromkeys(_id_and_hosts(finding), now) | self.first_seen

    def since(self, finding: Finding) -> float | None:
        """When the fault was first seen under this finding's id or on any of its hosts, if it was."""
        return min((self.first_seen[mark] for mark in _id_and_hosts(finding) if mark in self.first_seen), default=None)

    def new_hosts(self, finding: Finding) -> set[str]:
        return hosts_of(finding) - self.first_seen.keys()

    def includes(self, finding: Finding) -> bool:
        if finding.id == self.latest.id:
            return True
        return differ_only_in_hosts(finding, self.latest) and (self.roams or self.since(finding) is not None)


def hosts_of(finding: Finding) -> set[str]:
    return {ref for ref in finding.where if refs.kind(ref) in HOST_KINDS}


def differ_only_in_hosts(first: Finding, second: Finding) -> bool:
    """Whether two findings are one cause on different hosts. One that names no Service or URL matches any."""
    if first.cause is not second.cause or not hosts_of(first) or not hosts_of(second):
        return False
    subjects = _subjects(first), _subjects(second)
    return not all(subjects) or subjects[0] == subjects[1]


def are_related(first: Finding, second: Finding) -> bool:
    """Whether two findings, of any causes, share a place or a victim, and so may be two readings of one fault."""
    return not {*first.where, *first.explains}.isdisjoint((*second.where, *second.explains))


def pair_up(findings: Iterable[Finding], faults: Mapping[str, FaultHistory]) -> dict[str, str]:
    """Maps the id of each finding to the key of the fault that it most resembles. No fault is taken twice."""
    by_id = {finding.id: finding for finding in findings}
    pairs = {fault.latest.id: key for key, fault in faults.items() if fault.latest.id in by_id}
    free = {key: fault for key, fault in faults.items() if fault.latest.id not in by_id}
    ranked = [
        (_resemblance(finding, fault), finding.id, key)
        for finding in by_id.values()
        if finding.id not in pairs
        for key, fault in free.items()
        if differ_only_in_hosts(finding, fault.latest)
    ]
    for _, finding_id, key in sorted(ranked, reverse=True):
        if finding_id not in pairs and key in free:
            pairs[finding_id] = key
            del free[key]
    return pairs


def _resemblance(finding: Finding, fault: FaultHistory) -> tuple[int, int]:
    hosts = hosts_of(finding)
    return len(hosts & hosts_of(fault.latest)), len(hosts & fault.first_seen.keys())


def _subjects(finding: Finding) -> set[str]:
    return {ref for ref in finding.where if refs.kind(ref) not in (*HOST_KINDS, "label")}


def _id_and_hosts(finding: Finding) -> set[str]:
    return {finding.id, *hosts_of(finding)}
