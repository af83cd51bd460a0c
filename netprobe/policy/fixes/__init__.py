"""Writes the manifests that would end a denial. Each is tried on the judge before it is offered."""

from collections.abc import Iterable

from netprobe.model.flow import Flow
from netprobe.policy.fixes import network
from netprobe.policy.fixes.repair import MOST_ROUNDS, Repair
from netprobe.policy.fixes.side_effects import side_effects
from netprobe.policy.fixes.wording import as_yaml, full_name, some
from netprobe.policy.judge import Judge


def write_fix(judge: Judge, flows: Iterable[Flow], caveats: Iterable[str] = ()) -> str:
    """Write YAML that lets the calls through every layer that denies them. Empty if no manifest can help any."""
    flows, repair = list(flows), Repair(judge)
    denied = flows
    for _ in range(MOST_ROUNDS):
        repair.open_network(denied, network.with_dns_for_all)
        repair.open_mesh(denied)
        if not (denied := [flow for flow in flows if repair.judge.judge(flow).ruling.denies]):
            break
    if len(denied) == len(flows):
        return ""
    comments = [*side_effects(judge, repair.judge, flows), *caveats]
    if denied:
        calls = some(f"{full_name(flow.client)} to {full_name(flow.server)} on port {flow.port}" for flow in denied)
        comments.insert(0, f"No manifest can allow these calls, so edit the policy for them: {calls}.")
    return as_yaml(comments, repair.manifests.values())
