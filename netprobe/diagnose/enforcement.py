"""Prediction against observation: probes that a policy forbids, and whether they got through."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from netprobe.diagnose import evidence
from netprobe.diagnose.case import Case, Draft, finding_id, listed
from netprobe.graph.paths import Path
from netprobe.graph.reachability import destination
from netprobe.graph.readings import is_refusal, reached_application
from netprobe.model import refs
from netprobe.model.flow import Party, Ruling, Stage
from netprobe.model.mesh import Mesh
from netprobe.model.report import Basis, Cause, Finding, Severity
from netprobe.model.snapshot import Network, Role

CNIS_WITHOUT = {
    "flannel": "flannel enforces no policy unless its chart's netpol.enabled is set",
    "AWS VPC CNI": "the AWS VPC CNI enforces none unless its node agent has --enable-network-policy=true",
    "Azure CNI": "Azure CNI enforces none without a policy engine",
}
ONCE_IS_NO_PROOF = 2


@dataclass
class Record:
    """Of the probes that one policy denies."""

    stage: Stage
    ruling: Ruling
    passed: list[Path] = field(default_factory=list)
    stopped: list[Path] = field(default_factory=list)

    @property
    def leaks(self) -> bool:
        return sum(path.passes for path in self.passed) >= ONCE_IS_NO_PROOF


def records(case: Case) -> dict[str, Record]:
    """By the chief deciding object."""
    found: dict[str, Record] = {}
    if not case.has_rules:
        return found
    pod = case.attached_pod
    sent: list[tuple[Path, Party | None]] = [
        (path, None) for path in (*case.paths, *case.guarded) if _tells(case, path) and case.agents.may_deny(path.check)
    ]
    sent += [(path, Party.of(pod)) for path in case.attached if pod and path.check.role is Role.ENDPOINT]
    for path, client in sent:
        for judgement in case.agents.of(path.check, client):
            # Behind a network policy that stopped the probe, nothing is learned of the mesh.
            for stage, ruling in judgement.rulings.items():
                through = _got_through(path, stage, client) if ruling.denies else None
                if through and stage is Stage.MESH and _may_be_first(case, path):
                    continue
                if through is not None:
                    record = found.setdefault(ruling.by[0], Record(stage, ruling))
                    (record.passed if through else record.stopped).append(path)
    return found


def is_void(stage: Stage, ruling: Ruling, known: dict[str, Record]) -> bool:
    """Whether the policy was seen to have no effect. If it wasn't tried, the others of its kind speak for it."""
    kind = refs.kind(ruling.by[0])
    alike = [record for ref, record in known.items() if refs.kind(ref) == kind and stage is not Stage.MESH]
    tried = [known[ruling.by[0]]] if ruling.by[0] in known else alike
    return any(record.leaks for record in tried) and not any(record.stopped for record in tried)


def drafts(case: Case, known: dict[str, Record]) -> Iterator[Draft]:
    """One engine enforces all the network policies, so they make one finding. Each mesh object makes its own."""
    groups: dict[str, dict[str, Record]] = defaultdict(dict)
    for ref, record in sorted(known.items()):
        if record.leaks:
            groups[ref if record.stage is Stage.MESH else ""][ref] = record
    for key, group in groups.items():
        yield _draft(case, group, in_mesh=bool(key), partly=any(one.stopped for one in known.values()))


def _tells(case: Case, path: Path) -> bool:
    """Traffic within one node may never meet the rules that guard it against all the others."""
    check = path.check
    apart = check.source.node != check.node or len(case.index.nodes) == 1
    settled = destination(check) not in case.snapshot.changed
    return check.source.network is Network.POD and check.role in (Role.ENDPOINT, Role.POD_AGENT) and apart and settled


def _may_be_first(case: Case, path: Path) -> bool:
    """Linkerd's proxy asks for an undeclared port's policy when someone connects, and goes by its default meanwhile."""
    pod = case.index.pods.get(path.check.pod)
    is_linkerd = pod and pod.proxy and pod.proxy.mesh is Mesh.LINKERD
    return bool(pod and is_linkerd and path.check.probe.port not in pod.ports.values())


def _got_through(path: Path, stage: Stage, client: Party | None) -> bool | None:
    answered = any(reached_application(path.check, result) for result in path.results)
    if stage is Stage.MESH:
        refused = any(is_refusal(path.check, result) for result in path.results)
        return True if answered and not refused else False if refused else None
    # A meshed client's own proxy accepts any connection.
    if client and client.proxy:
        return answered or None
    return any(result.connected for result in path.results)


def _draft(case: Case, group: dict[str, Record], in_mesh: bool, partly: bool) -> Draft:
    paths = list(dict.fromkeys(path for record in group.values() for path in record.passed))
    first = next(iter(group.values()))
    policies = tuple(dict.fromkeys(ref for record in group.values() for ref in record.ruling.by))
    nodes = sorted({path.check.source.node if first.stage is Stage.EGRESS else path.check.node for path in paths})
    cni = case.index.inventory.platform.cni
    if in_mesh:
        reason, commands = "", [case.commands.about("describe", path.check.pod) for path in paths[:1]]
    else:
        reason = next((why for name, why in CNIS_WITHOUT.items() if cni.startswith(name)), "")
        commands = case.commands.cni_logs(nodes[0]) or [case.commands.kubectl("get", "daemonsets", "-A")]
    where = f" on {listed(nodes)}" if partly and not in_mesh else ""
    finding = Finding(
        finding_id(Cause.POLICY_NOT_ENFORCED, policies[0] if in_mesh else "network-policies"),
        Cause.POLICY_NOT_ENFORCED,
        Severity.WARNING,
        Basis.OBSERVED,
        policies,
        f"{listed(policies, 2)} {'is' if len(policies) == 1 else 'are'} not enforced{where}: "
        "traffic got through that should have been denied.",
        (
            *evidence.works([path for path in paths if path not in case.attached]),
            *evidence.given([path for path in paths if path in case.attached], "works: the same from inside the pod"),
            *evidence.found(first.ruling.why, *evidence.given(reason, reason)),
        ),
        next=tuple(commands),
    )
    return Draft(finding)
