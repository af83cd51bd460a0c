"""Hosts that can't connect to some others, though each still reaches the rest."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.commands import FIREWALL
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.network_faults import NetworkFault, dead
from netprobe.diagnose.wording import listed
from netprobe.model.report import Cause
from netprobe.model.snapshot import HOST_ROLES
from netprobe.routes.components import Part

PARTS = (Part.LINK,)


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := dead(case, *PARTS)):
        return
    fault = NetworkFault(case, faults, PARTS)
    works = fault.between_hosts()
    if fault.sides:
        failing_senders = {route.check.source.node for route in fault.routes if route.check.role in HOST_ROLES}
        near, far = reversed(fault.sides) if failing_senders <= fault.sides[1] else fault.sides
        # From one side only, or the lines would read as if the sides did reach each other.
        works = [route for route in works if route.check.source.node in far]
        if failing_senders & near and failing_senders & far:
            summary = f"The hosts {case.place(near).text} and {case.place(far).text} can't connect to each other."
        else:
            summary = f"{case.place(near).text} can't connect to {case.place(far).text}."
    else:
        pairs = (f"{each.component.node} and {each.component.what}" for each in faults)
        summary = f"These pairs of hosts can't connect: {listed(pairs)}."
    first_pair = sorted((faults[0].component.node, faults[0].component.what))
    yield fault.draft(
        Cause.NETWORK_PARTITION,
        summary=summary,
        works=works,
        ruled_out=["a dead host", "the overlay, which traffic between hosts doesn't use"],
        commands=[case.commands.on_node(node, f"ip route; {FIREWALL}") for node in first_pair],
    )


CAUSES = [
    Definition(
        cause=Cause.NETWORK_PARTITION,
        means="Two groups of hosts, or one pair, can't connect",
        detect=detect,
        parts=PARTS,
        needs_no_inventory=True,
    )
]
