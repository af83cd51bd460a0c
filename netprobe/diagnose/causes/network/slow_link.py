"""Nodes whose round trips take far longer than those of their neighbours."""

import statistics
from collections.abc import Iterator

from netprobe.diagnose.bad_links import BadLinks
from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.evidence import failed, worked
from netprobe.diagnose.wording import given
from netprobe.model.report import Cause
from netprobe.routes.components import Part
from netprobe.routes.measurements import round_trip


def detect(case: Case) -> Iterator[Draft]:
    if not case.faults_of(Part.DELAY):
        return
    links = BadLinks(case, Part.DELAY)
    slow = statistics.median(map(round_trip, links.bad))
    usual = f"{statistics.median(map(round_trip, links.good)):.2g} ms" if links.good else ""
    against = f", against {usual} between other nodes" if usual else ""
    yield links.draft(
        Cause.SLOW_LINK,
        summary=f"A round trip takes {slow:.0f} ms {links.way}{against}.",
        evidence=[
            failed(f"{links.ends(links.bad)}: {slow:.0f} ms at best"),
            worked(*given(usual, f"{links.ends(links.good)}: {usual}")),
        ],
        ruled_out=["a busy program, since the kernel answers and times these handshakes"],
        command="tc -s qdisc; ip -s link; ip route",
        disturbs_pods=False,
    )


CAUSES = [
    Definition(
        cause=Cause.SLOW_LINK,
        means="A node's round trips are slow",
        detect=detect,
        hits_any_packet=True,
        only_degrades=True,
        needs_no_inventory=True,
    )
]
