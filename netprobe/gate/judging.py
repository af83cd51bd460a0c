"""Whether each expectation holds. Where the evidence doesn't say, the answer is unknown, which is no pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from netprobe.diagnose.case import Case
from netprobe.errors import NetprobeError
from netprobe.gate.evidence import Evidence, Reading
from netprobe.gate.legs import Receiver, Resolved, Sender, nodes_matching
from netprobe.gate.must_not_reach import must_not_reach
from netprobe.gate.must_reach import must_reach
from netprobe.model import refs
from netprobe.model.analysis import Link, LinkKind, State
from netprobe.model.gate import HOSTS, NODES, PODS, URL, Expectation, Side
from netprobe.model.report import Basis, Cause, Checked, Finding, Mark, Severity
from netprobe.model.snapshot import Check

MOST_LINES = 6
RANKS = {Mark.FAILED: 0, Mark.UNKNOWN: 1, Mark.PASSED: 2}
Leg = tuple[Sender, Receiver, Reading]


@dataclass(frozen=True)
class Outcome:
    checked: Checked
    finding: Finding | None = None
    """Its own, if it failed in a way that no other finding accounts for."""
    breaches: tuple[Link, ...] = ()
    """The links that this finding is about."""


class Judging:
    def __init__(self, case: Case, findings: tuple[Finding, ...], accounted: dict[Check, Finding]) -> None:
        self._case = case
        self._evidence = Evidence(case, findings, accounted)

    def outcome(self, resolved: Resolved) -> Outcome:
        expectation = resolved.expectation
        if resolved.unmatched:
            return self._unmatched(expectation, resolved.unmatched, resolved.problem)
        judge = must_reach if expectation.reach else must_not_reach
        legs = [(*ends, judge(self._evidence, expectation, *ends)) for ends in resolved.legs()]
        if not legs:
            return self._unmatched(expectation, expectation.target, "both ends match the same thing, and nothing else")
        counted = self._counted(legs, expectation)
        counted.sort(key=lambda leg: (RANKS[leg[2].mark], leg[2].basis is Basis.OBSERVED, -leg[2].worst))
        first = counted[0][2]
        alike = [leg for leg in counted if leg[2].mark is first.mark]
        sampled = ", as a sample" if first.mark is Mark.PASSED and len(alike) < len(legs) else ""
        share = f" ({len(alike)} of {len(legs)} paths{sampled})" if len(legs) > 1 else ""
        causes = tuple(dict.fromkeys(key for leg in alike for key in leg[2].findings))
        checked = Checked(expectation.id, expectation.name, first.mark, first.basis, first.detail + share, causes)
        own = [leg for leg in alike if not leg[2].findings] if first.mark is Mark.FAILED else []
        if not own:
            return Outcome(checked)
        breaches = tuple(
            Link(sender.ref, receiver.key[0], _kind(sender), State.BROKEN, (expectation.id,), reading.detail)
            for sender, receiver, reading in own
        )
        return Outcome(replace(checked, findings=(*causes, expectation.id)), self._failed(expectation, own), breaches)

    def _counted(self, legs: list[Leg], expectation: Expectation) -> list[Leg]:
        """Nodes are sampled, as in any survey. But one left out of a must-not-reach may be the one that leaks."""
        reached = {receiver for _, receiver, reading in legs if reading.was_probed}
        senders = {sender for sender, _, reading in legs if reading.was_probed}

        def counts(sender: Sender, receiver: Receiver) -> bool:
            if sender.is_workload or not (reached if receiver.node else receiver in reached):
                return True
            return not (expectation.reach or sender in senders or self._case.index.nodes[refs.short(sender.ref)].unfit)

        return [leg for leg in legs if leg[2].was_probed or counts(*leg[:2])]

    def of_origins(self) -> Iterator[Outcome]:
        """A target's `from` is a selector too."""
        for url, selector in self._case.snapshot.gate.origins.items():
            try:
                nodes_matching(self._case.index, selector)
            except NetprobeError as error:
                side = Side(NODES, selector=selector)
                expectation = Expectation(f"nodes {selector} must reach {url}", side, Side(URL, url))
                yield self._unmatched(expectation, side, str(error))

    def _unmatched(self, expectation: Expectation, side: Side, problem: str) -> Outcome:
        if self._case.snapshot.redacted:
            # Aliases all look alike.
            problem = problem.partition(". Did you mean")[0]
        checked = Checked(expectation.id, expectation.name, Mark.FAILED, Basis.API, problem, (expectation.id,))
        inventory, kubectl = self._case.index.inventory, self._case.commands.kubectl
        kind = (
            "nodes" if side.kind in (NODES, HOSTS, "node") else "services" if side.kind in ("service", URL) else "pods"
        )
        if not inventory.taken or kind in inventory.unlisted:
            return Outcome(replace(checked, result=Mark.UNKNOWN, detail=f"the {kind} weren't listed", findings=()))
        finding = Finding(
            expectation.id,
            Cause.EXPECTATION_FAILED,
            Severity.ERROR,
            Basis.API,
            tuple(filter(None, map(_ref, (expectation.source, expectation.target)))),
            f"“{expectation.name}” names what isn't there: {problem}{'' if problem.endswith('?') else '.'}",
            next=(kubectl(*(["-n", side.namespace] if side.namespace else []), "get", kind, "--show-labels"),),
        )
        return Outcome(checked, finding)

    def _failed(self, expectation: Expectation, legs: list[Leg]) -> Finding:
        sender, receiver, first = legs[0]
        return Finding(
            expectation.id,
            Cause.EXPECTATION_FAILED,
            Severity.ERROR,
            first.basis,
            tuple(dict.fromkeys((*(leg[0].ref for leg in legs), *(leg[1].key[0] for leg in legs)))),
            f"“{expectation.name}” doesn't hold: {first.detail}.",
            tuple(dict.fromkeys(line for leg in legs for line in leg[2].lines or [f"found: {leg[2].detail}"]))[
                :MOST_LINES
            ],
            next=(self._case.commands.why(sender.ref, _as_why_takes_it(receiver)),),
        )


def _kind(sender: Sender) -> LinkKind:
    return LinkKind.CALLS if sender.is_workload else LinkKind.PROBES


def _as_why_takes_it(receiver: Receiver) -> str:
    port = f":{receiver.port.port}" if receiver.port else ""
    return receiver.url or receiver.key[0] + port


def _ref(side: Side) -> str:
    if side.kind == PODS:
        return f"namespace/{side.namespace}"
    if side.kind in (NODES, HOSTS):
        return f"label/{side.selector}" if side.selector.requirements else ""
    kind = side.kind if side.kind in ("service", "pod", "node", URL) else "workload"
    return refs.namespaced(kind, side.namespace, side.name)
