"""Where pods are probed directly, what stands for their Service goes by kubectl's name for them. Reports don't."""

from collections.abc import Iterable
from dataclasses import replace

from netprobe.model import refs
from netprobe.model.analysis import Link
from netprobe.model.inventory import Inventory
from netprobe.model.report import Finding, Report


class StandIns:
    def __init__(self, inventory: Inventory) -> None:
        self._workloads = {
            service.ref: refs.namespaced("workload", service.namespace, service.name)
            for service in inventory.services
            if service.stands_for and refs.kind(service.ref) != "pod"
        }

    def in_report(self, report: Report) -> Report:
        untested = (replace(gap, what=self._named(gap.what)) for gap in report.untested)
        return replace(report, findings=tuple(map(self._in_finding, report.findings)), untested=tuple(untested))

    def in_links(self, links: Iterable[Link]) -> tuple[Link, ...]:
        return tuple(replace(link, source=self._named(link.source), target=self._named(link.target)) for link in links)

    def _in_finding(self, finding: Finding) -> Finding:
        where = tuple(dict.fromkeys(map(self._named, finding.where)))
        explains = (ref for ref in dict.fromkeys(map(self._named, finding.explains)) if ref not in where)
        return replace(finding, where=where, explains=tuple(explains)) if self._workloads else finding

    def _named(self, ref: str) -> str:
        return self._workloads.get(ref, ref)
