"""Gateways with something known behind them or before them: declared hops, or a virtual node that isn't well."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from netprobe.diagnose import evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, finding_id
from netprobe.diagnose.leftovers import is_repeated
from netprobe.diagnose.naming import name_failure
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.inventory import Gap, Node
from netprobe.model.probe import Outcome, Protocol, Result
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.survey import Role
from netprobe.model.target import Hop
from netprobe.model.url import parse_url

NEEDS_TOKEN = "which proves only that it is reachable; give it a valid tokenFile with --config"


@dataclass
class Gate:
    url: str
    paths: list[Path]
    hops: dict[Hop, Path | None] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)

    @property
    def failing_hops(self) -> list[Path]:
        return [path for path in self.hops.values() if path and is_repeated(path)]

    @property
    def erring(self) -> list[Path]:
        """The paths on which it answers with a server's error."""
        return [path for path in self.paths if is_repeated(path) and all(map(_is_server_error, path.failures))]

    @property
    def is_well(self) -> bool:
        return any(_is_success(result) for path in self.paths for result in path.results)

    @property
    def reported(self) -> int:
        """The server's error that a virtual kubelet says it gets, unless netprobe's own probes know better."""
        if self.is_well or any(not path.passes for path in self.paths):
            return 0
        statuses = (node.gateway.status for node in self.nodes if node.gateway)
        return next((status for status in statuses if status >= HTTPStatus.INTERNAL_SERVER_ERROR), 0)


def gates(case: Case) -> list[Gate]:
    found: dict[str, Gate] = {}

    def gate(url: str, key: str) -> Gate:
        paths = [path for path in case.paths if path.check.role is Role.TARGET]
        ours = [path for path in paths if path.check.url == url]
        ours = ours or [path for path in paths if path.check.probe.address == parse_url(url).address]
        return found.setdefault(key, Gate(ours[0].check.url if ours else url, ours))

    from_edge = {Hop(path.check.url, path.check.source.node): path for path in case.edge_paths}
    for chain in case.snapshot.chains:
        gate(chain.url, chain.url).hops |= {hop: from_edge.get(hop) for hop in chain.hops}
    for node in case.index.nodes.values():
        if node.gateway and (url := node.gateway.url):
            same = (key for key in found if parse_url(key).address == parse_url(url).address)
            gate(url, next(same, url)).nodes.append(node)
    return list(found.values())


def drafts(case: Case) -> Iterator[Draft]:
    yield from (_draft(case, gate) for gate in gates(case) if gate.failing_hops or gate.erring or gate.reported)


def told_of(case: Case) -> set[Path]:
    return {path for gate in gates(case) for path in (*gate.erring, *gate.failing_hops)}


def with_virtual_nodes(case: Case, found: list[Draft]) -> list[Draft]:
    """A fault of a virtual node's gateway or kubelet, whatever it is, is why the node isn't well."""
    for gate in gates(case):
        for node in gate.nodes:
            for draft in found:
                _explain(case, draft, gate, node)
    return found


def _explain(case: Case, draft: Draft, gate: Gate, node: Node) -> None:
    finding = draft.finding
    if not node.gateway or not (kubelet := case.index.pods.get(node.gateway.client)):
        return
    of_gateway = refs.url(gate.url) in (*finding.where, *finding.explains)
    if of_gateway or kubelet.workload in finding.where:
        state = "says that its ping fails" if node.ready == "True" else "is NotReady"
        fact = f"the virtual node {node.name} {state}; {node.gateway.seen_in} names its gateway, {node.gateway.url}"
        lines, explains = (*evidence.found(fact), *finding.evidence), (*finding.explains, refs.node(node.name))
        draft.finding = replace(finding, severity=Severity.ERROR, evidence=lines, explains=explains)
    if of_gateway and kubelet.trouble and kubelet.trouble.may_be_network:
        draft.replaces = draft.replaces | {kubelet.ref}


def doubt(case: Case, blamed: set[str]) -> str:
    """A virtual node that isn't well, for no reason that was found."""
    for gate in gates(case):
        for node in (node for node in gate.nodes if refs.node(node.name) not in blamed and node.gateway):
            answer = next((one for path in gate.paths for one in path.results if one.status), None)
            start = f"The virtual node {node.name} isn't well. Its gateway {gate.url}"
            if not answer:
                return f"{start} could not be probed."
            if not gate.is_well:
                return f"{start} answers {answer.detail}, {NEEDS_TOKEN}."
            return f"{start} answers {answer.detail}, so see: {_kubelets_log(case, node)[0]}"
    return ""


def gaps(case: Case) -> Iterator[Gap]:
    for gate in gates(case):
        for hop in (hop for hop, path in gate.hops.items() if not path):
            if not any(gap.what == refs.url(hop.url) for gap in case.snapshot.gaps) and not any(
                (one.check.source.node, one.check.url) == (hop.host, hop.url) for one in case.snapshot.observations
            ):
                tell = f"netprobe edge targets {hop.host} --config FILE"
                yield Gap(
                    refs.url(hop.url), f"{refs.edge(hop.host)} hasn't probed it; see that its agent runs, and: {tell}"
                )
    for path in case.paths:
        last = path.results[-1]
        is_http = path.check.role is Role.TARGET and path.check.probe.protocol is Protocol.HTTP
        if is_http and last.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            yield Gap(refs.url(path.check.url), f"it answers {last.detail}, {NEEDS_TOKEN}")


def _draft(case: Case, gate: Gate) -> Draft:
    answer = gate.erring[0].failures[-1].detail if gate.erring else f"HTTP {gate.reported}" if gate.reported else ""
    reached = [path for path in gate.paths if any(result.connected for result in path.results)]
    summary = (
        f"{gate.url} answers {answer}, so the network to it is fine and the fault lies behind it." if answer else ""
    )
    lines = evidence.fails(gate.erring)
    lines += evidence.found(f"the virtual kubelet says that its own ping gets {answer}") if gate.reported else []
    cause, where, steps = (
        Cause.GATEWAY_UPSTREAM_DOWN,
        [refs.url(gate.url)],
        [shlex.join(["netprobe", "probe", gate.url])],
    )
    if failing := gate.failing_hops:
        deepest = failing[-1].check
        own_cause, _ = name_failure(deepest, failing[-1].failures[-1])
        cause = own_cause if gate.is_well else cause
        behind = "" if answer else f" behind {gate.url}"
        summary += f" The deepest hop that fails{behind} is on {deepest.source.node}: {_hop(failing[-1])}."
        lines += [f"fails: edge host {path.check.source.node}: {_hop(path)}" for path in failing]
        where = [refs.url(deepest.url), deepest.source.ref]
        look = (
            ["ls", "-l", deepest.probe.host.rpartition("/")[0] or "/"]
            if deepest.probe.protocol is Protocol.UNIX
            else ["netprobe", "probe", deepest.url]
        )
        steps = [case.commands.on_node(deepest.source.node, shlex.join(look))]
    elif gate.hops and all(gate.hops.values()):
        summary += " Every declared hop answers, so look at the gateway's own upstream setting."
    elif not gate.hops:
        summary += " To name the hop, declare them with `behind:` in --config, and run an agent on its host."
    finding = Finding(
        finding_id(cause, refs.url(gate.url)),
        cause,
        Severity.ERROR,
        Basis.OBSERVED if gate.erring or failing else Basis.API,
        tuple(where),
        summary.strip(),
        (*lines, *evidence.works(path for path in gate.hops.values() if path and not path.failures)),
        tuple(evidence.given(reached or answer, "the network from the cluster to the gateway, since it answers")),
        explains=(refs.url(gate.url), *(refs.url(path.check.url) for path in failing)),
        next=(*steps, *(line for node in gate.nodes[:1] for line in _kubelets_log(case, node))),
    )
    return Draft(finding, {(refs.url(parse_url(gate.url).address), ANYWHERE)})


def _hop(path: Path) -> str:
    probe, result = path.check.probe, path.failures[-1]
    if result.outcome is Outcome.NO_SUCH_SOCKET:
        return f"the socket {probe.host} doesn't exist"
    if probe.protocol is Protocol.UNIX and result.outcome is Outcome.REFUSED:
        return f"the socket {probe.host} exists, and nothing accepts connections on it"
    return f"{path.check.url} {'answers' if result.status else 'fails:'} {result.detail}"


def _kubelets_log(case: Case, node: Node) -> list[str]:
    return [case.commands.about("logs", node.gateway.client, "--all-containers", "--tail=50")] if node.gateway else []


def _is_server_error(result: Result) -> bool:
    return result.outcome is Outcome.STATUS and (result.status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR


def _is_success(result: Result) -> bool:
    """A redirect is to a login page, and a bare connection shows as little."""
    return result.ok and HTTPStatus.OK <= (result.status or 0) < HTTPStatus.MULTIPLE_CHOICES
