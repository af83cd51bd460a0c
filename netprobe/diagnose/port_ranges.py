"""Says how far a port filter's range goes, from the spare ports that were tried around a filtered one."""

from itertools import groupby

from netprobe.diagnose.case import Case
from netprobe.model.probe import POD_ECHO_PORT, Outcome
from netprobe.model.snapshot import Role
from netprobe.routes.probe_route import ProbeRoute

MOST_RANGES = 3


def describe_ranges(case: Case, filtered: list[ProbeRoute]) -> str:
    """Make a sentence on the runs of failing ports that hold a filtered one. Empty if no others were tried."""
    ways, wanted = {(route.check.source, route.check.node) for route in filtered}, _ports(filtered)
    is_open: dict[int, bool] = {}
    for route in case.probes.of_role(Role.NEARBY_PORT):
        outcomes = {result.outcome for result in route.results} - {Outcome.NOT_SENT}
        if outcomes and (route.check.source, route.check.node) in ways:
            is_open[route.check.probe.port] = bool(outcomes & {Outcome.OK, Outcome.REFUSED})
    if not is_open:
        return ""
    is_open |= {POD_ECHO_PORT: True} | dict.fromkeys(wanted, False)
    runs = [list(run) for _, run in groupby(sorted(is_open), key=is_open.__getitem__)]
    sentences = []
    for place, run in enumerate(runs):
        if wanted.intersection(run):
            below = runs[place - 1][-1:] if place else []
            above = runs[place + 1][:1] if place + 1 < len(runs) else []
            sentences.append(_describe(run, neighbours=[*below, *above]))
    return " ".join(sentences[:MOST_RANGES])


def _describe(failing: list[int], neighbours: list[int]) -> str:
    passing = f"{' and '.join(map(str, neighbours))} {'pass' if len(neighbours) > 1 else 'passes'}"
    if len(failing) == 1:
        return f"Beside {failing[0]}, {passing}."
    return f"All {len(failing)} TCP ports that were tried from {failing[0]} to {failing[-1]} fail, and {passing}."


def _ports(routes: list[ProbeRoute]) -> set[int]:
    return {route.check.probe.port for route in routes}
