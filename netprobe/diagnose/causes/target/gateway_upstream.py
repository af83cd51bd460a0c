"""Gateways that fail for want of what stands behind them."""

import shlex
from collections.abc import Iterator
from http import HTTPStatus

from netprobe.diagnose.case import Case
from netprobe.diagnose.causes.target.failing_url import name_failure
from netprobe.diagnose.definition import Definition
from netprobe.diagnose.draft import Draft, all_calls_to, effects
from netprobe.diagnose.evidence import Fails, Works, failed, found
from netprobe.diagnose.gateway_probes import ProbedGateway, probed_gateways
from netprobe.diagnose.wording import given
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.probe import Outcome, Protocol
from netprobe.model.report import Basis, Cause
from netprobe.model.snapshot import Check, Role
from netprobe.model.target import Hop
from netprobe.model.url import parse_url
from netprobe.routes.components import Part
from netprobe.routes.probe_route import ProbeRoute


def detect(case: Case) -> Iterator[Draft]:
    for gateway in probed_gateways(case):
        if gateway.failing_hops or gateway.erring or gateway.reported_status:
            yield _draft(case, gateway)
    for node in case.index.nodes.values():
        if node.gateway and not node.gateway.url and node.gateway.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            yield _by_its_own_word(case, node.name, node.gateway.status)


def gaps(case: Case, _: set[str]) -> Iterator[Gap]:
    hops = [hop for gateway in probed_gateways(case) for hop in gateway.hops]
    tried = {Hop(route.check.url, route.check.source.node) for route in case.probes.of_role(Role.TARGET)}
    for hop in hops:
        if hop not in tried and not any(gap.what == refs.url(hop.url) for gap in case.snapshot.gaps):
            advice = f"see that its agent runs, and: netprobe edge targets {hop.host} --config FILE"
            yield Gap(refs.url(hop.url), f"{refs.edge(hop.host)} hasn't probed it; {advice}")
    for node in case.index.nodes.values():
        if node.gateway and not node.gateway.url:
            yield Gap(refs.node(node.name), "it isn't well, and no pod's settings that could be read name its gateway")


def _draft(case: Case, gateway: ProbedGateway) -> Draft:
    url, erring, failing_hops, status = gateway.url, gateway.erring, gateway.failing_hops, gateway.reported_status
    answer = erring[0].failures[-1].detail if erring else f"HTTP {status}" if status else ""
    summary = f"{url} answers {answer}, so the network to it is fine and the fault lies behind it." if answer else ""
    cause, where, command = Cause.GATEWAY_UPSTREAM_DOWN, [refs.url(url)], case.commands.probe(url)
    if failing_hops:
        deepest = failing_hops[-1].check
        if gateway.is_well:
            cause, _ = name_failure(deepest, failing_hops[-1].failures[-1])
        behind = "" if answer else f" behind {url}"
        summary += f" The deepest hop that fails{behind} is on {deepest.source.node}: {_failure(failing_hops[-1])}."
        where, command = [refs.url(deepest.url), deepest.source.ref], _look_at(case, deepest)
    elif not gateway.hops:
        summary += " To name the hop, declare them with `behind:` in --config, and run an agent on its host."
    elif all(gateway.hops.values()):
        summary += " Every declared hop answers, so look at the gateway's own upstream setting."
    is_reached = answer or any(result.connected for route in gateway.routes for result in route.results)
    faults = case.faults_of(Part.TARGET, Part.EDGE_TARGET)
    return Draft(
        cause=cause,
        key=refs.url(url),
        where=where,
        summary=summary.strip(),
        basis=Basis.OBSERVED if erring or failing_hops else Basis.API,
        faults=[fault for fault in faults if not {*erring, *failing_hops}.isdisjoint(fault.explains)],
        evidence=[
            Fails(erring),
            found(*given(status, f"the virtual kubelet says that its own ping gets {answer}")),
            failed(*(f"edge host {route.check.source.node}: {_failure(route)}" for route in failing_hops)),
            Works([route for route in gateway.hops.values() if route and not route.failures]),
        ],
        ruled_out=given(is_reached, "the network from the cluster to the gateway, since it answers"),
        explains=[refs.url(url)],
        next=[command, *(case.commands.logs(node.gateway.client) for node in gateway.nodes[:1] if node.gateway)],
        effects=effects(breaks=all_calls_to(refs.url(parse_url(url).address))),
    )


def _by_its_own_word(case: Case, node: str, status: int) -> Draft:
    return Draft(
        cause=Cause.GATEWAY_UPSTREAM_DOWN,
        where=[refs.node(node)],
        summary=f"The virtual node {node} says that its gateway answers HTTP {status}, so the fault lies behind that. "
        "The gateway's address wasn't found; name it with --target.",
        basis=Basis.API,
        evidence=[found(f"a condition of the node quotes the status {status}")],
        ruled_out=["the network to the gateway, since it answers"],
        next=[case.commands.describe_node(node)],
    )


def _look_at(case: Case, hop: Check) -> str:
    if hop.probe.protocol is Protocol.UNIX:
        return case.commands.on_node(
            hop.source.node, shlex.join(["ls", "-l", hop.probe.host.rpartition("/")[0] or "/"])
        )
    return case.commands.on_node(hop.source.node, case.commands.probe(hop.url))


def _failure(route: ProbeRoute) -> str:
    probe, result = route.check.probe, route.failures[-1]
    if result.outcome is Outcome.NO_SUCH_SOCKET:
        return f"the socket {probe.host} doesn't exist"
    if probe.protocol is Protocol.UNIX and result.outcome is Outcome.REFUSED:
        return f"the socket {probe.host} exists, and nothing accepts connections on it"
    return f"{route.check.url} {'answers' if result.status else 'fails:'} {result.detail}"


CAUSES = [
    Definition(
        cause=Cause.GATEWAY_UPSTREAM_DOWN,
        means="A target answers 502, 503 or 504, or a virtual node's gateway any 5xx",
        detect=detect,
        gaps=gaps,
    )
]
