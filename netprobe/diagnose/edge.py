"""Edge hosts: those that have gone silent, and what fails from those that haven't."""

import shlex
from collections.abc import Iterator

from netprobe.diagnose import evidence, gateways
from netprobe.diagnose.case import Case, Draft, finding_id, listed
from netprobe.diagnose.leftovers import is_repeated
from netprobe.diagnose.naming import LINKS, name_failure
from netprobe.graph.components import Part
from netprobe.graph.paths import Path
from netprobe.model import refs
from netprobe.model.inventory import Gap
from netprobe.model.probe import Outcome
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import AgentState, Network, Role, Vantage


def drafts(case: Case) -> Iterator[Draft]:
    hops = gateways.told_of(case)
    yield from (_failing(case, path) for path in case.edge_paths if is_repeated(path) and path not in hops)
    silent = [vantage for vantage, agent in case.index.edge_hosts.items() if agent.state is AgentState.SILENT]
    # The way in crosses the cluster's own nodes, and a fault there would silence an edge host just the same.
    if silent and not case.faults_of(*LINKS, Part.PROXY):
        yield _silent(case, sorted(silent))


def gaps(case: Case) -> Iterator[Gap]:
    for vantage, agent in case.index.edge_hosts.items():
        if agent.state is not AgentState.ANSWERED:
            yield Gap(vantage.ref, f"its agent didn't answer: {agent.detail}")
    for observation in case.snapshot.observations:
        check, results = observation.check, observation.results
        if check.source.network is Network.EDGE and all(result.outcome is Outcome.NOT_SENT for result in results):
            yield Gap(refs.url(check.url), f"{check.source.ref} didn't probe it: {results[0].detail}")
    for path in case.edge_paths:
        if path.failures and not is_repeated(path):
            yield Gap(refs.url(path.check.url), f"some probes from {path.check.source.ref} failed, and others passed")


def _failing(case: Case, path: Path) -> Draft:
    check, host = path.check, path.check.source
    cause, summary = name_failure(check, path.failures[-1], f"the edge host {host.node}")
    finding = Finding(
        finding_id(cause, f"{host.ref},{refs.url(check.url)}"),
        cause,
        Severity.ERROR,
        Basis.OBSERVED,
        (refs.url(check.url), host.ref),
        summary,
        (
            *evidence.fails([path]),
            *evidence.works(one for one in case.passing(Role.TARGET) if one.check.url == check.url),
        ),
        ("the network, since it answers",) if path.failures[-1].connected else (),
        next=(case.commands.on_node(host.node, shlex.join(["netprobe", "probe", check.url])),),
    )
    return Draft(finding)


def _silent(case: Case, hosts: list[Vantage]) -> Draft:
    where, names = tuple(host.ref for host in hosts), listed(host.node for host in hosts)
    finding = Finding(
        finding_id(Cause.NODE_UNREACHABLE, ",".join(where)),
        Cause.NODE_UNREACHABLE,
        # Edge sites come and go, and nothing in the cluster is known to depend on this one.
        Severity.WARNING,
        Basis.OBSERVED,
        where,
        f"The aggregator has stopped hearing from the edge host{'s' if hosts[1:] else ''} {names}. "
        "A dead host, a hung agent and a cut link all look like this.",
        tuple(evidence.found(f"the connection from {names} went silent without being closed")),
        ("a stopped agent, which would have closed its connection",),
        next=(case.commands.on_node(hosts[0].node, "journalctl -u netprobe-agent -n 50"),),
    )
    return Draft(finding)
