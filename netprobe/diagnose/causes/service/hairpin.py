"""Pods that can't reach themselves through their own Service."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import Works, found
from netprobe.diagnose.failing_calls import could_stop
from netprobe.diagnose.wording import given, listed
from netprobe.localise.search import victims_of
from netprobe.model import refs
from netprobe.model.report import Cause
from netprobe.model.snapshot import Network, Role
from netprobe.routes.components import Part

SHOW_MODES = "grep . /sys/class/net/*/brif/*/hairpin_mode; grep -rs hairpinMode /etc/cni/net.d"


def detect(case: Case) -> Iterator[Draft]:
    if not (faults := case.faults_of(Part.HAIRPIN)):
        return
    routes = victims_of(faults)
    nodes, services = {route.check.source.node for route in routes}, sorted({route.check.service for route in routes})
    place = case.place(nodes, by_label=False)
    is_off = [node for node in sorted(nodes) if (facts := case.index.facts(node, Network.HOST)) and facts.hairpin_off]
    passing = case.passing(Role.CLUSTER_IP, network=Network.POD, touching=nodes)
    from_neighbours = [route for route in passing if route.check.service in services]
    yield Draft(
        cause=Cause.HAIRPIN_BROKEN,
        key=place.key,
        where=[*services, *place.where],
        summary=f"The pods of {listed(map(refs.short, services), 2)} on {place.text} can't reach themselves through "
        "their own Service. Turn on hairpinMode in the CNI's configuration, and replace the pods.",
        faults=faults,
        evidence=[
            found(*given(is_off, f"the pods' bridge has hairpin mode off on {listed(is_off)}")),
            Works(from_neighbours),
        ],
        ruled_out=given(from_neighbours, "the Service proxy and the server, since other pods there get through"),
        next=[case.commands.on_node(min(nodes), SHOW_MODES)],
        effects=effects(troubles=[route.check.client for route in routes]),
        follows_from=[could_stop(case, route) for route in routes],
    )


CAUSES = [
    Definition(
        cause=Cause.HAIRPIN_BROKEN,
        means="A pod can't reach itself through its Service",
        detect=detect,
        parts=(Part.HAIRPIN,),
    )
]
