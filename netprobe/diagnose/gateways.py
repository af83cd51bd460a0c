"""Gateways that fail for want of what stands behind them."""

import shlex
from collections.abc import Iterator
from http import HTTPStatus

from netprobe.diagnose import evidence
from netprobe.diagnose.case import ANYWHERE, Case, Draft, finding_id
from netprobe.diagnose.gates import NEEDS_TOKEN, Gate, gates
from netprobe.diagnose.naming import name_failure
from netprobe.diagnose.virtual_nodes import kubelets_log
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.probe import Outcome, Protocol
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Role
from netprobe.model.url import parse_url


def drafts(case: Case) -> Iterator[Draft]:
    yield from (_draft(case, gate) for gate in gates(case) if gate.failing_hops or gate.erring or gate.reported)


def told_of(case: Case) -> set[Path]:
    return {path for gate in gates(case) for path in (*gate.erring, *gate.failing_hops)}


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
        had_none = path.check.url not in case.snapshot.with_credentials
        if is_http and had_none and last.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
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
        next=(*steps, *(line for node in gate.nodes[:1] for line in kubelets_log(case, node))),
    )
    return Draft(finding, {(refs.url(parse_url(gate.url).address), ANYWHERE)})


def _hop(path: Path) -> str:
    probe, result = path.check.probe, path.failures[-1]
    if result.outcome is Outcome.NO_SUCH_SOCKET:
        return f"the socket {probe.host} doesn't exist"
    if probe.protocol is Protocol.UNIX and result.outcome is Outcome.REFUSED:
        return f"the socket {probe.host} exists, and nothing accepts connections on it"
    return f"{path.check.url} {'answers' if result.status else 'fails:'} {result.detail}"
