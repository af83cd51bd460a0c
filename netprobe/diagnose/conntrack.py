"""Nodes whose connection table is full."""

from collections.abc import Iterator

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, calls_of, finding_id, victims_of
from netprobe.model.report import Basis, Cause, Finding, Severity

COUNTERS = "sysctl net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max; sudo conntrack -S"


def drafts(case: Case) -> Iterator[Draft]:
    if not (full := case.conditions.full):
        return
    paths, place = case.conditions.explains[Cause.CONNTRACK_FULL], case.place(full)
    facts = [
        f"net.netfilter.nf_conntrack_count={count} and nf_conntrack_max={limit} on {node}"
        for node, (count, limit) in sorted(full.items())
    ]
    finding = Finding(
        finding_id(Cause.CONNTRACK_FULL, place.key),
        Cause.CONNTRACK_FULL,
        Severity.ERROR,
        Basis.OBSERVED,
        place.where,
        f"The connection table is at its limit on {place.text}, so the kernel drops new connections at random.",
        (*evidence.found(*facts[:3]), *evidence.fails(paths, full)[:3]),
        ("a dead host, since its own agent read this",),
        explains=victims_of(paths),
        next=(case.commands.on_node(min(full), COUNTERS),),
    )
    yield Draft(finding, calls_of(paths), impairs=set(full))
