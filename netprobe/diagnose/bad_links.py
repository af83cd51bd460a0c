"""What the causes of links that work badly share: the pairs of nodes that measured badly, beside those that didn't."""

from collections.abc import Iterable, Sequence

from netprobe.diagnose.case import Case
from netprobe.diagnose.draft import Draft, calls_of, effects
from netprobe.diagnose.evidence import Evidence, Fails
from netprobe.diagnose.wording import EITHER_END, given, listed
from netprobe.localise.faults import nodes_of
from netprobe.localise.search import explained
from netprobe.model.report import Cause
from netprobe.routes.components import Part
from netprobe.routes.probe_route import ProbeRoute


class BadLinks:
    def __init__(self, case: Case, part: Part) -> None:
        self._case, self._faults = case, case.faults_of(part)
        measured = case.localised.measurements[part]
        self.nodes = nodes_of(self._faults)
        self.bad = [route for route in measured if route.failures]
        self.good = [route for route in measured if not route.ends & self.nodes]
        pairs, bad_pairs = {route.ends for route in measured}, {route.ends for route in self.bad}
        has_pair = any(fault.component.what for fault in self._faults)
        self._is_uncertain = has_pair and (bad_pairs < pairs or len(pairs) == 1)
        """Whether some of the nodes may only be the other end of a bad pair."""
        self._place = case.place(self.nodes, by_label=not self._is_uncertain)

    @property
    def way(self) -> str:
        """Where the fault lies, as in `on the way to or from n1`."""
        is_closed = all(route.ends <= self.nodes for route in self.bad)
        return f"{'between' if is_closed else 'on the way to or from'} {self._place.text}"

    def ends(self, routes: Iterable[ProbeRoute]) -> str:
        nodes = {node for route in routes for node in route.ends}
        if nodes & self.nodes and nodes - self.nodes:
            return f"pods on {listed(nodes & self.nodes)} <-> pods on {listed(nodes - self.nodes)}"
        return f"pods on {listed(nodes)} -> each other"

    def draft(
        self,
        cause: Cause,
        *,
        summary: str,
        evidence: Sequence[Evidence],
        ruled_out: Sequence[str],
        command: str,
        disturbs_pods: bool = True,
    ) -> Draft:
        connections = [route for route in explained(self._faults) if not route.tests]
        suspects = sorted(self.nodes)[: 2 if self._is_uncertain else 1]
        return Draft(
            cause=cause,
            key=self._place.key,
            where=self._place.where,
            summary=summary + (EITHER_END if self._is_uncertain else ""),
            faults=self._faults,
            evidence=[*evidence, Fails(connections, self.nodes, most=2)],
            ruled_out=[*ruled_out, *given(self.good, "the links between the other nodes")],
            next=[self._case.commands.on_node(node, command) for node in suspects],
            effects=effects(breaks=calls_of(connections), disturbs=self.nodes if disturbs_pods else ()),
        )
