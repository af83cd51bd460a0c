"""What the search needs to know of the clients' own connections, and what becomes of those that it can't place."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from netprobe.localise.search import Fault
from netprobe.model.index import Index
from netprobe.routes.clients import calls_itself, is_failing
from netprobe.routes.components import Component, Part
from netprobe.routes.probe_route import ProbeRoute


def pods_that_stand_out(of_clients: list[ProbeRoute], of_agents: list[ProbeRoute]) -> set[str]:
    """The pods that may be at fault themselves: an agent beside one succeeds where it fails, or it fails twice over."""
    failing = [route for route in of_clients if route.failures]
    reached = _reached(of_agents) if failing else set()
    services: dict[str, set[str]] = defaultdict(set)
    for route in failing:
        services[route.check.client].update(filter(None, [route.check.service]))
    beside = {route.check.client for route in failing if _way(route) in reached}
    return beside | {pod for pod, failed in services.items() if len(failed) > 1}


def with_victims(fault: Fault) -> Fault:
    """Set the clients' routes apart from the agents'. They stay in `explains` only if nothing else shows the fault."""
    victims = tuple(route for route in fault.explains if route.check.client)
    of_agents = tuple(route for route in fault.explains if not route.check.client)
    return replace(fault, explains=of_agents or victims, victims=victims) if victims else fault


def unplaced(of_clients: list[ProbeRoute], of_agents: list[ProbeRoute], index: Index) -> Iterator[Fault]:
    """Put each failing route down to what sets it apart, or else to the call itself. None is ever dropped."""
    failing = list(filter(is_failing, of_clients))
    reached = _reached(of_agents) if failing else set()
    for route in failing:
        check = route.check
        if route.blocked_by:
            part = Part.CALL
        elif calls_itself(route, index):
            part = Part.HAIRPIN
        else:
            part = Part.CLIENT if _way(route) in reached else Part.CALL
        yield Fault(Component(part, check.source.node, check.client), explains=(route,), victims=(route,))


def _reached(of_agents: list[ProbeRoute]) -> set[object]:
    return {_way(route) for route in of_agents if not route.failures}


def _way(route: ProbeRoute) -> object:
    return route.check.source, route.check.probe.address
