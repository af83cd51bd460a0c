"""What a survey knows of one leg: the probes of the agents that stand in for its sender, and the policies' rulings."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from netprobe.diagnose import enforcement
from netprobe.diagnose.case import Case
from netprobe.gate.legs import Key, Receiver, Sender, key_of
from netprobe.graph.paths import Path
from netprobe.graph.readings import is_refusal
from netprobe.model import addresses, refs
from netprobe.model.probe import host_port
from netprobe.model.report import Basis, Finding, Mark
from netprobe.model.snapshot import Check, Network, Observation, Vantage
from netprobe.policy.flows import judge_dependency
from netprobe.policy.judge import Judgement


@dataclass(frozen=True)
class Reading:
    mark: Mark
    detail: str
    basis: Basis = Basis.OBSERVED
    findings: tuple[str, ...] = ()
    """The ids of those that say why it failed."""
    lines: tuple[str, ...] = ()
    """Of evidence, as a finding has them."""
    was_probed: bool = True
    worst: float = 0
    """Among legs that fare alike, the one with the highest is quoted."""


class Evidence:
    def __init__(self, case: Case, findings: tuple[Finding, ...], accounted: dict[Check, Finding]) -> None:
        self.case, self.findings, self.accounted = case, findings, accounted

    @cached_property
    def records(self) -> dict[str, enforcement.Record]:
        return enforcement.records(self.case)

    @cached_property
    def _paths(self) -> dict[Key, dict[Vantage, list[Path]]]:
        found: dict[Key, dict[Vantage, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in self.case.every_path:
            found[key_of(path.check)][path.check.source].append(path)
        return found

    @cached_property
    def _observations(self) -> dict[tuple[Vantage, Key], list[Observation]]:
        found = defaultdict(list)
        for one in self.case.snapshot.observations:
            found[one.check.source, key_of(one.check)].append(one)
        return found

    def paths(self, sender: Sender, receiver: Receiver) -> list[Path]:
        return [path for vantage in sender.vantages for path in self._paths[receiver.key].get(vantage, ())]

    def observations(self, vantage: Vantage, receiver: Receiver) -> list[Observation]:
        return self._observations.get((vantage, receiver.key), [])

    def keeps_out(self, path: Path) -> str:
        """Why a policy or a mesh stops this probe, or may. Empty if none does."""
        if guard := self.case.guarded.get(path):
            return guard.why
        return "its mesh proxy refuses them" if any(is_refusal(path.check, one) for one in path.results) else ""

    def witness(self, receiver: Receiver) -> str:
        """Who has heard from it. Empty if no one has."""
        if receiver.node:
            return "its own agent" if self.case.index.answers_on(receiver.node) else ""
        keys = [receiver.key, replace(receiver, url="").key] if receiver.service else [receiver.key]
        paths = [path for key in keys for group in self._paths[key].values() for path in group]
        if heard := next((path for path in paths if path.passes and not self.keeps_out(path)), None):
            return _vantage_text(heard.check.source)
        # In a mesh nothing else may ever answer an agent. Only ready pods are probed, and a refusal comes from the pod.
        if refused := next((path for path in paths if any(is_refusal(path.check, one) for one in path.results)), None):
            return f"{_vantage_text(refused.check.source)}, with its proxy's refusal"
        return "the machine that ran netprobe" if receiver.url in self.case.snapshot.alive else ""

    def judgements(self, sender: Sender, receiver: Receiver) -> list[Judgement] | None:
        """One for each sort of pod at either end. None if there are policies, and they can't be applied."""
        case = self.case
        if not case.has_rules or not sender.is_workload:
            return []
        if not (edge := receiver.called_by(sender.ref)):
            return None
        edges = [edge]
        if not receiver.service:
            # A policy knows addresses, and the agents have looked the name up.
            found = {
                one.address for paths in self._paths[receiver.key].values() for path in paths for one in path.results
            }
            edges = [
                replace(edge, server=refs.url(host_port(one, edge.port)))
                for one in sorted(found)
                if addresses.parse(one)
            ] or edges
        judged = [judge_dependency(case.index, case.agents.judge, one) for one in edges]
        return [judgement for one in judged if one for _, judgement in one.flows] or None

    def naming(self, *wanted: str) -> list[Finding]:
        return [one for one in self.findings if all(ref in one.where or ref in one.explains for ref in wanted)]


def sender_text(sender: Sender) -> str:
    if sender.is_workload:
        return refs.short(sender.ref)
    return _vantage_text(sender.vantages[0])


def _vantage_text(vantage: Vantage) -> str:
    return f"{'pods on' if vantage.network is Network.POD else 'the host'} {vantage.node}"


def not_probed(sender: Sender, receiver: Receiver) -> Reading:
    if receiver.is_portless:
        detail = f"{receiver.text} declares no port, so none was tried; give `port`, or leave it out"
        return Reading(Mark.UNKNOWN, detail, Basis.API)
    skip = (receiver.service.skip or receiver.port.skip) if receiver.service and receiver.port else ""
    where = f"a node of {refs.short(sender.ref)}" if sender.is_workload else sender_text(sender)
    detail = f"{receiver.text} wasn't probed" + (f": {skip}" if skip else f" from {where}")
    return Reading(Mark.UNKNOWN, detail, was_probed=False)
