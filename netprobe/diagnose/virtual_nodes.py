"""Virtual nodes that aren't well: ties them to the finding that says why, or says that none does."""

from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, finding_id
from netprobe.diagnose.gates import NEEDS_TOKEN, Gate, gates
from netprobe.model import refs
from netprobe.model.inventory import Gap, Node
from netprobe.model.report import Basis, Cause, Finding, Severity


def drafts(case: Case) -> Iterator[Draft]:
    """For those whose gateway wasn't found, there is only their own word."""
    for node in case.index.nodes.values():
        if node.gateway and not node.gateway.url and node.gateway.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            yield Draft(
                Finding(
                    finding_id(Cause.GATEWAY_UPSTREAM_DOWN, refs.node(node.name)),
                    Cause.GATEWAY_UPSTREAM_DOWN,
                    Severity.ERROR,
                    Basis.API,
                    (refs.node(node.name),),
                    f"The virtual node {node.name} says that its gateway answers HTTP {node.gateway.status}, so the "
                    "fault lies behind that. The gateway's address wasn't found; name it with --target.",
                    tuple(
                        evidence.found(f"its InterlinkConnectivity condition quotes the status {node.gateway.status}")
                    ),
                    ("the network to the gateway, since it answers",),
                    next=(case.commands.describe_node(node.name),),
                )
            )


def gaps(case: Case) -> Iterator[Gap]:
    for node in case.index.nodes.values():
        if node.gateway and not node.gateway.url:
            yield Gap(refs.node(node.name), "it isn't well, and no pod's settings that could be read name its gateway")


def explained_by(case: Case, found: list[Draft]) -> list[Draft]:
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
            return f"{start} answers {answer.detail}, so see: {kubelets_log(case, node)[0]}"
    return ""


def kubelets_log(case: Case, node: Node) -> list[str]:
    return [case.commands.about("logs", node.gateway.client, "--all-containers", "--tail=50")] if node.gateway else []
