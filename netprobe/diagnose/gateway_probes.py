"""The probes of gateways with something known behind or before them: declared hops, or a virtual node that is down."""

from dataclasses import dataclass, field
from http import HTTPStatus

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft, effects
from netprobe.diagnose.evidence import found
from netprobe.model import refs
from netprobe.model.inventory import Node
from netprobe.model.probe import Outcome, Result
from netprobe.model.report import Severity
from netprobe.model.snapshot import Role
from netprobe.model.target import Hop
from netprobe.model.url import parse_url
from netprobe.routes.probe_route import ProbeRoute

NEEDS_TOKEN = "which proves only that it is reachable; give it a valid tokenFile with --config"


@dataclass
class ProbedGateway:
    url: str
    routes: list[ProbeRoute]
    hops: dict[Hop, ProbeRoute | None] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    """The virtual nodes that hand their pods to it."""

    @property
    def failing_hops(self) -> list[ProbeRoute]:
        return [route for route in self.hops.values() if route and route.always_fails]

    @property
    def erring(self) -> list[ProbeRoute]:
        """The routes on which it answers with a server's error."""
        return [route for route in self.routes if route.always_fails and all(map(_is_server_error, route.failures))]

    @property
    def is_well(self) -> bool:
        return any(_is_success(result) for route in self.routes for result in route.results)

    @property
    def reported_status(self) -> int:
        """The server's error that a virtual kubelet says it gets, unless netprobe's own probes know better."""
        if self.is_well or any(not route.passes for route in self.routes):
            return 0
        statuses = (node.gateway.status for node in self.nodes if node.gateway)
        return next((status for status in statuses if status >= HTTPStatus.INTERNAL_SERVER_ERROR), 0)


def probed_gateways(case: Case) -> list[ProbedGateway]:
    gateways: dict[str, ProbedGateway] = {}

    def gateway(url: str, key: str) -> ProbedGateway:
        targets = [route for route in case.routes if route.check.role is Role.TARGET]
        own = [route for route in targets if route.check.url == url]
        own = own or [route for route in targets if route.check.probe.address == parse_url(url).address]
        return gateways.setdefault(key, ProbedGateway(own[0].check.url if own else url, own))

    from_edge = {Hop(route.check.url, route.check.source.node): route for route in case.probes.from_edge}
    for chain in case.snapshot.chains:
        gateway(chain.url, chain.url).hops |= {hop: from_edge.get(hop) for hop in chain.hops}
    for node in case.index.nodes.values():
        if node.gateway and (url := node.gateway.url):
            same = (key for key in gateways if parse_url(key).address == parse_url(url).address)
            gateway(url, next(same, url)).nodes.append(node)
    return list(gateways.values())


def tie_to_virtual_nodes(case: Case, drafts: list[Draft]) -> None:
    """A fault of a virtual node's gateway or kubelet, whatever its cause, is why the node isn't well."""
    for gateway in probed_gateways(case):
        for node in gateway.nodes:
            for draft in drafts:
                _tie(case, draft, gateway.url, node)


def unexplained_virtual_node(case: Case, explained: set[str]) -> str:
    """A sentence on a virtual node that isn't well, for no reason that was found."""
    for gateway in probed_gateways(case):
        for node in gateway.nodes:
            if not node.gateway or refs.node(node.name) in explained:
                continue
            answer = next((result for route in gateway.routes for result in route.results if result.status), None)
            start = f"The virtual node {node.name} isn't well. Its gateway {gateway.url}"
            if not answer:
                return f"{start} could not be probed."
            if not gateway.is_well:
                return f"{start} answers {answer.detail}, {NEEDS_TOKEN}."
            return f"{start} answers {answer.detail}, so see: {case.commands.logs(node.gateway.client)}"
    return ""


def _tie(case: Case, draft: Draft, url: str, node: Node) -> None:
    if not node.gateway or not (kubelet := case.index.pods.get(node.gateway.client)):
        return
    is_of_gateway = refs.url(url) in (*draft.where, *draft.explains)
    if is_of_gateway or kubelet.workload in draft.where:
        state = "says that its ping fails" if node.ready == "True" else "is NotReady"
        fact = f"the virtual node {node.name} {state}; {node.gateway.seen_in} names its gateway, {node.gateway.url}"
        draft.severity = Severity.ERROR
        draft.evidence = (found(fact), *draft.evidence)
        draft.explains = (*draft.explains, refs.node(node.name))
    if is_of_gateway and kubelet.trouble and kubelet.trouble.may_be_network:
        draft.effects |= effects(troubles=[kubelet.ref])


def _is_server_error(result: Result) -> bool:
    return result.outcome is Outcome.STATUS and (result.status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR


def _is_success(result: Result) -> bool:
    """A redirect is to a login page, and a bare connection shows as little."""
    return result.ok and HTTPStatus.OK <= (result.status or 0) < HTTPStatus.MULTIPLE_CHOICES
