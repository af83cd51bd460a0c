"""A report's two maps, the application and the nodes' network: what the formats share of them, and which leads."""

from __future__ import annotations

from functools import cached_property

from netprobe.model import refs
from netprobe.model.analysis import Analysis
from netprobe.model.report import Finding, Severity
from netprobe.report.application.folding import view_of
from netprobe.report.application.graph import application_of, findings_of
from netprobe.report.application.placing import Drawing, place
from netprobe.routes.topology import topology

NODE_KINDS = ("node", "edge", "label")


class Maps:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.graph = topology(analysis)
        self.application = application_of(analysis, self.graph)
        self.overview = view_of(self.application)
        self._faults = [finding for finding in analysis.report.findings if finding.severity is not Severity.INFO]
        self._marked = set(findings_of(self.application.boxes, self.application.calls))

    @cached_property
    def overview_drawing(self) -> Drawing:
        return place(self.overview)

    def is_in_the_network(self, finding: Finding) -> bool:
        """Whether the finding is best seen on the nodes' map: it blames nodes, or a target that no workload calls."""
        kinds = set(map(refs.kind, finding.where))
        return not kinds.isdisjoint(NODE_KINDS) or ("url" in kinds and finding.id not in self._marked)

    @property
    def has_fault_in_the_network(self) -> bool:
        return any(map(self.is_in_the_network, self._faults))

    @property
    def leads_with_the_network(self) -> bool:
        """The gravest fault decides. With none, the application leads, unless it has no call to draw."""
        if self._faults:
            return self.is_in_the_network(self._faults[0])
        return not self.overview.arrows and self.analysis.report.cluster.nodes > 0
