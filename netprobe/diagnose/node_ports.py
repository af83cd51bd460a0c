"""NodePorts that fail on some nodes. If they fail on all, or a firewall closes other ports too, that may be meant."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, explained, finding_id, listed
from netprobe.diagnose.naming import LINKS
from netprobe.diagnose.proxy import RULES, proxy_health
from netprobe.graph.components import Part
from netprobe.graph.paths import Path
from netprobe.model import addresses, refs
from netprobe.model.flow import Answer
from netprobe.model.inventory import Gap
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Check, Network, Observation, Role, Vantage


def drafts(case: Case) -> Iterator[Draft]:
    if not (broken := [one for one in _failing(case) if _is_news(case, one.check)]):
        return
    nodes, services = {one.check.node for one in broken}, sorted({one.check.service for one in broken})
    place, first = case.place(nodes), min(broken, key=lambda one: (one.check.node, one.check.service))
    ports = listed(str(one.check.probe.port) for one in broken)
    others = {node for one in broken for node in _open_on(case, one.check)}
    finding = Finding(
        finding_id(Cause.SERVICE_PROXY_BROKEN, place.key),
        Cause.SERVICE_PROXY_BROKEN,
        Severity.ERROR,
        Basis.OBSERVED,
        (*place.where, *(services if len(services) == 1 else ())),
        f"The NodePort {ports} of {listed(map(refs.short, services), 3)} fails on {place.text}, and works elsewhere.",
        (
            *evidence.found(*proxy_health(case, nodes)),
            f"fails: host {first.check.source.node} -> {first.check.probe.address}: {first.again[-1].outcome} "
            f"{len(first.again)}/{len(first.again)}",
            f"works: the same port on {listed(others)}",
        ),
        ("the endpoints and the way to them", "a firewall on all spare ports, since netprobe's own is open"),
        explains=tuple(services),
        next=(
            *case.commands.proxy_logs(first.check.node),
            case.commands.on_node(first.check.node, f"{RULES} | grep -w {first.check.probe.port}"),
        ),
    )
    yield Draft(finding)


def gaps(case: Case, blamed: set[str]) -> Iterator[Gap]:
    for one in _failing(case):
        if one.check.service not in blamed:
            yield Gap(
                one.check.service, f"its NodePort {one.check.probe.port} is closed to other nodes, perhaps on purpose"
            )


def _failing(case: Case) -> list[Observation]:
    """Those that no fault already found accounts for."""
    paths = explained(case.faults_of(*LINKS, Part.PROXY, Part.PORT, Part.ENDPOINT))
    nodes = case.conditions.nodes | {fault.component.node for fault in case.faults_of(*LINKS, Part.PROXY)}
    services = {path.check.service for path in (*paths, *case.conditions.by_design) if path.check.role is Role.ENDPOINT}
    return [
        one
        for one in case.amiss(Role.NODE_PORT)
        if one.check.service not in services and nodes.isdisjoint((one.check.source.node, one.check.node))
    ]


def _is_news(case: Case, check: Check) -> bool:
    def is_spare_port(path: Path) -> bool:
        return (path.check.source, path.check.node) == (check.source, check.node)

    backends = case.index.backends(check.service, check.service_port, check.node, addresses.family(check.probe.host))
    # The node sends the connection on as its own, which a policy may refuse.
    onward = (
        replace(
            check,
            source=Vantage(check.node, Network.HOST),
            role=Role.ENDPOINT,
            node=one.node,
            pod=one.pod,
            probe=replace(check.probe, host=one.address, port=one.port),
        )
        for one in backends
    )
    return (
        bool(_open_on(case, check))
        and any(map(is_spare_port, case.passing(Role.HOST_AGENT)))
        and all(one.of_network().ruling.answer is Answer.ALLOW for hop in onward for one in case.agents.of(hop))
    )


def _open_on(case: Case, check: Check) -> set[str]:
    return {
        one.check.node
        for one in case.observed(Role.NODE_PORT)
        if one.check.probe.port == check.probe.port and all(result.ok for result in one.results)
    }
