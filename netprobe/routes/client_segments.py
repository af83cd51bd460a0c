"""What a client's own connection crosses.

It takes the same way as an agent's probe from beside it. But it can't be repeated or varied, so it accuses only what a
policy can hide from the agents, and it may be some seconds old, so it clears nothing but its own pod.
"""

from collections.abc import Iterator

from netprobe.model.addresses import family
from netprobe.model.index import Index
from netprobe.routes.clients import calls_itself
from netprobe.routes.components import Component, Part
from netprobe.routes.probe_route import ProbeRoute
from netprobe.routes.segments import Focus, Segment, segments_of

HIDDEN_FROM_AGENTS = (Part.SERVICE_PROXY, Part.HOST_INPUT)


def client_segments(route: ProbeRoute, index: Index, focus: Focus) -> Iterator[Segment]:
    check = route.check
    node, version = check.source.node, family(check.probe.host)
    pod = frozenset([Component(Part.CLIENT, node, check.client, family=version)])
    if calls_itself(route, index):
        yield Segment(frozenset([Component(Part.HAIRPIN, node, family=version)] * bool(route.failures)), optional=pod)
    else:
        yield Segment(pod)
    for segment in segments_of(route, index, focus) if route.failures else ():
        accused = frozenset(each for each in segment.required if each.part in HIDDEN_FROM_AGENTS and not route.passes)
        yield Segment(accused, segment.optional | (segment.required - accused))
