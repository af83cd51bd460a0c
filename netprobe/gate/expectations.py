"""Whether each expectation holds. Where the evidence doesn't say, the answer is unknown, which is no pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from netprobe.diagnose.case import Case
from netprobe.diagnose.diagnosis import Diagnosis
from netprobe.errors import NetprobeError
from netprobe.gate.ends import Receiver, Resolved, Sender, nodes_matching
from netprobe.gate.must_not_reach import must_not_reach
from netprobe.gate.must_reach import must_reach
from netprobe.gate.results import CallResult, not_probed
from netprobe.model import refs
from netprobe.model.analysis import Link, LinkKind, State
from netprobe.model.gate import HOSTS, NODES, PODS, URL, Expectation
from netprobe.model.question import End
from netprobe.model.report import Basis, Cause, Checked, Finding, Mark, Severity

MOST_LINES = 6
RANKS = {Mark.FAILED: 0, Mark.UNKNOWN: 1, Mark.PASSED: 2}


class _Pair(NamedTuple):
    sender: Sender
    receiver: Receiver
    result: CallResult


@dataclass(frozen=True)
class ExpectationResult:
    checked: Checked
    finding: Finding | None = None
    """Its own, if it failed in a way that no other finding accounts for."""
    breaches: tuple[Link, ...] = ()
    """The links that this finding is about."""


def result_of(diagnosis: Diagnosis, resolved: Resolved) -> ExpectationResult:
    return _once_confirmed(diagnosis.case, _result_of(diagnosis, resolved))


def _once_confirmed(case: Case, result: ExpectationResult) -> ExpectationResult:
    """The aggregator counts a failure only once it has lasted, and goes on counting it until its incident closes."""
    watch, checked = case.snapshot.watch, result.checked
    if watch and checked.result is Mark.FAILED and checked.id in watch.unconfirmed:
        detail = f"{checked.detail}; that is not confirmed yet"
        return ExpectationResult(replace(checked, result=Mark.UNKNOWN, detail=detail, findings=()))
    if watch and any(finding.id == checked.id for finding in watch.held):
        detail = f"it failed moments ago, and its incident is still open. Now {checked.detail}"
        return ExpectationResult(replace(checked, result=Mark.FAILED, detail=detail))
    return result


def _result_of(diagnosis: Diagnosis, resolved: Resolved) -> ExpectationResult:
    case, expectation = diagnosis.case, resolved.expectation
    if resolved.unmatched and resolved.error:
        return _unmatched(case, expectation, resolved.unmatched, resolved.error)
    pairs = [_Pair(*ends, _result(diagnosis, expectation, *ends)) for ends in resolved.pairs()]
    if not pairs:
        error = NetprobeError("both ends match the same thing, and nothing else")
        return _unmatched(case, expectation, expectation.target, error)
    counted = _counted(case, pairs, expectation)
    counted.sort(key=lambda pair: _rank(pair.result))
    worst = counted[0].result
    alike = [pair for pair in counted if pair.result.mark is worst.mark]
    sampled = ", as a sample" if worst.mark is Mark.PASSED and len(alike) < len(pairs) else ""
    share = f" ({len(alike)} of {len(pairs)} paths{sampled})" if len(pairs) > 1 else ""
    causes = tuple(dict.fromkeys(finding for pair in alike for finding in pair.result.findings))
    checked = Checked(expectation.id, expectation.name, worst.mark, worst.basis, worst.detail + share, causes)
    unexplained = [pair for pair in alike if worst.mark is Mark.FAILED and not pair.result.findings]
    if not unexplained:
        return ExpectationResult(checked)
    return ExpectationResult(
        replace(checked, findings=(*causes, expectation.id)),
        _finding(case, expectation, unexplained),
        tuple(_breach(expectation, pair) for pair in unexplained),
    )


def results_of_origins(case: Case) -> Iterator[ExpectationResult]:
    """A target's `from` is a selector too, and fails if it matches no node."""
    for url, selector in case.snapshot.gate.origins.items():
        try:
            nodes_matching(case.index, selector)
        except NetprobeError as error:
            side = End(NODES, selector=selector)
            expectation = Expectation(f"nodes {selector} must reach {url}", side, End(URL, url))
            yield _once_confirmed(case, _unmatched(case, expectation, side, error))


def _result(diagnosis: Diagnosis, expectation: Expectation, sender: Sender, receiver: Receiver) -> CallResult:
    # On a large cluster, most pairs of nodes are left out of the sample.
    if receiver.is_portless or (receiver.node and not diagnosis.case.probes.between(sender.vantages, receiver.aim)):
        return not_probed(sender, receiver)
    if expectation.reach:
        return must_reach(diagnosis, expectation, sender, receiver)
    return must_not_reach(diagnosis, sender, receiver)


def _counted(case: Case, pairs: list[_Pair], expectation: Expectation) -> list[_Pair]:
    """Nodes are sampled, as in any survey. But one left out of a must-not-reach may be the one that leaks."""
    reached = {pair.receiver for pair in pairs if pair.result.was_probed}
    probed_from = {pair.sender for pair in pairs if pair.result.was_probed}

    def counts_unprobed(sender: Sender, receiver: Receiver) -> bool:
        if sender.is_workload or not (reached if receiver.node else receiver in reached):
            return True
        can_run_agents = not case.index.nodes[refs.short(sender.ref)].unfit
        return not expectation.reach and sender not in probed_from and can_run_agents

    return [pair for pair in pairs if pair.result.was_probed or counts_unprobed(pair.sender, pair.receiver)]


def _unmatched(case: Case, expectation: Expectation, side: End, error: NetprobeError) -> ExpectationResult:
    # Aliases all look alike, so a near name among them means nothing.
    problem = (error.message if case.snapshot.redacted else str(error)).removesuffix(".")
    checked = Checked(expectation.id, expectation.name, Mark.FAILED, Basis.API, problem, (expectation.id,))
    inventory = case.index.inventory
    if side.kind in (NODES, HOSTS, "node"):
        kind = "nodes"
    elif side.kind in ("service", URL):
        kind = "services"
    else:
        kind = "pods"
    if not inventory.taken or kind in inventory.unlisted:
        return ExpectationResult(
            replace(checked, result=Mark.UNKNOWN, detail=f"the {kind} weren't listed", findings=())
        )
    if inventory.confined_to and side.namespace and side.namespace not in inventory.confined_to:
        detail = f"the namespace {side.namespace} wasn't read"
        return ExpectationResult(replace(checked, result=Mark.UNKNOWN, detail=detail, findings=()))
    namespace = ["-n", side.namespace] if side.namespace else []
    finding = Finding(
        id=expectation.id,
        cause=Cause.EXPECTATION_FAILED,
        severity=Severity.ERROR,
        basis=Basis.API,
        where=tuple(filter(None, map(_ref, (expectation.source, expectation.target)))),
        summary=f"“{expectation.name}” names what isn't there: {problem}{'' if problem.endswith('?') else '.'}",
        next=(case.commands.kubectl(*namespace, "get", kind, "--show-labels"),),
    )
    return ExpectationResult(checked, finding)


def _finding(case: Case, expectation: Expectation, pairs: list[_Pair]) -> Finding:
    sender, receiver, first = pairs[0]
    ends = (*(pair.sender.ref for pair in pairs), *(pair.receiver.ref for pair in pairs))
    lines = (line for pair in pairs for line in pair.result.evidence or [f"found: {pair.result.detail}"])
    target = receiver.url or receiver.ref + (f":{receiver.port.port}" if receiver.port else "")
    return Finding(
        id=expectation.id,
        cause=Cause.EXPECTATION_FAILED,
        severity=Severity.ERROR,
        basis=first.basis,
        where=tuple(dict.fromkeys(ends)),
        summary=f"“{expectation.name}” doesn't hold: {first.detail}.",
        evidence=tuple(dict.fromkeys(lines))[:MOST_LINES],
        next=(case.commands.why(sender.ref, target),),
    )


def _rank(result: CallResult) -> tuple[int, bool, float]:
    """The worst comes first, and of those that fare alike, the least certain."""
    return RANKS[result.mark], result.basis is Basis.OBSERVED, -result.worst


def _breach(expectation: Expectation, pair: _Pair) -> Link:
    kind = LinkKind.CALLS if pair.sender.is_workload else LinkKind.PROBES
    return Link(pair.sender.ref, pair.receiver.ref, kind, State.BROKEN, (expectation.id,), pair.result.detail)


def _ref(side: End) -> str:
    if side.kind == PODS:
        return f"namespace/{side.namespace}"
    if side.kind in (NODES, HOSTS):
        return f"label/{side.selector}" if side.selector.requirements else ""
    kind = side.kind if side.kind in ("service", "pod", "node", URL) else "workload"
    return refs.namespaced(kind, side.namespace, side.name)
