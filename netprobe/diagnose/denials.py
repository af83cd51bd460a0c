"""The denied flows of the known calls, grouped by the policy whose edit most likely denied them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from netprobe.diagnose.case import Case
from netprobe.model import refs
from netprobe.model.flow import Flow, Ruling, Stage
from netprobe.model.inventory import Dependency
from netprobe.model.network_policy import Direction
from netprobe.model.report import Cause
from netprobe.policy.judge import Judgement
from netprobe.policy.near_misses import NearMiss, NearMissFinder


class Denial(NamedTuple):
    call: Dependency
    flow: Flow
    judgement: Judgement
    stage: Stage
    is_partial: bool
    """Whether some of the client's pods are let through."""
    near_misses: list[NearMiss]

    @property
    def ruling(self) -> Ruling:
        return self.judgement.rulings[self.stage]

    @property
    def cause(self) -> Cause:
        if self.stage is not Stage.MESH:
            return Cause.POLICY_DENIED
        return Cause.MESH_MTLS_REQUIRED if self.ruling.wants_identity else Cause.MESH_DENIED

    @property
    def is_by_default_policy(self) -> bool:
        """Whether a setting of the mesh denies it, and no policy object."""
        return refs.kind(self.ruling.by[0]) in ("workload", "configmap") and not self.ruling.by_client

    @property
    def slips(self) -> list[NearMiss]:
        return [miss for miss in self.near_misses if miss.is_likely_slip]

    @property
    def suspects(self) -> list[str]:
        """The policies that it points to, the likeliest first."""
        if self.stage is Stage.MESH:
            return [self.ruling.by[0]]
        return list(dict.fromkeys(miss.policy.ref for miss in self.slips or self.near_misses)) or list(self.ruling.by)

    @property
    def fits(self) -> list[str]:
        """The policies whose edit could account for it. With no slip to go by, that is any that selects its pod."""
        return self.suspects if self.slips or self.stage is Stage.MESH else list(self.ruling.by)


def denials_by_policy(case: Case) -> list[tuple[str, list[Denial]]]:
    """Group the denials, and name for each group the policy to look at."""
    by_cause: dict[Cause, list[Denial]] = defaultdict(list)
    for denial in _denials(case):
        by_cause[denial.cause].append(denial)
    joined: dict[object, tuple[str, list[Denial]]] = {}
    for cause, denials in by_cause.items():
        for policy, group in _fewest_policies(denials):
            joined.setdefault((cause, _shared_lack(group) or policy), (policy, []))[1].extend(group)
    return list(joined.values())


def _denials(case: Case) -> Iterator[Denial]:
    finder = NearMissFinder(case.index)
    for call, judged in case.policies.judged.items():
        denied = judged.denied
        for flow, judgement in denied:
            stage = next((stage for stage in Stage if case.policies.denies(call, flow, judgement, stage)), None)
            if not stage:
                continue
            lacks_a_rule = judgement.rulings[stage].lacks_a_rule
            # A mesh may carry the call on a port of its own.
            on_the_wire = flow.port in case.policies.agents.judge.wire_ports(flow)
            misses = finder.find(flow, Direction(stage)) if lacks_a_rule and on_the_wire else []
            yield Denial(call, flow, judgement, stage, len(denied) < len(judged.flows), misses)


def _fewest_policies(denials: list[Denial]) -> Iterator[tuple[str, list[Denial]]]:
    """Take the suspect that accounts for the most denials, and repeat with those that are left."""
    left = [(denial, denial.suspects, denial.fits) for denial in denials]
    while left:
        counts = Counter(policy for _, _, fits in left for policy in fits)
        chosen = max((policy for _, suspects, _ in left for policy in suspects), key=counts.__getitem__)
        yield chosen, [denial for denial, _, fits in left if chosen in fits]
        left = [(denial, suspects, fits) for denial, suspects, fits in left if chosen not in fits]


def _shared_lack(group: list[Denial]) -> object:
    """Return what all the denials lack, if it is one thing that can be missing from many policies at once.

    That is a label which a pod or a namespace has lost, or the way to one server that had its own policy, as DNS.
    """
    lacks: set[object] = set()
    for denial in group:
        if denial.slips and denial.slips[0].peer and denial.slips[0].unmet:
            lacks.add(denial.slips[0].unmet)
        elif denial.stage is Stage.EGRESS and not denial.slips:
            lacks.add((refs.split(denial.call.client)[0], denial.call.server))
        else:
            return None
    return lacks.pop() if len(lacks) == 1 else None
