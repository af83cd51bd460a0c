"""Policies that let through probes which they forbid."""

from collections.abc import Iterator

from netprobe.diagnose.case import Case
from netprobe.diagnose.definition import Definition, SeverityRule
from netprobe.diagnose.draft import Draft
from netprobe.diagnose.evidence import Works, found, worked
from netprobe.diagnose.wording import given, listed
from netprobe.model.flow import Stage
from netprobe.model.report import Cause
from netprobe.platforms import registry
from netprobe.routes.enforcement import Enforcement


def detect(case: Case) -> Iterator[Draft]:
    """One engine enforces all the network policies, so they make one finding. Each mesh object makes its own."""
    leaking = [seen for _, seen in sorted(case.policies.enforcement.items()) if seen.leaks]
    if of_network := [seen for seen in leaking if seen.stage is not Stage.MESH]:
        yield _draft(case, of_network)
    yield from (_draft(case, [seen]) for seen in leaking if seen.stage is Stage.MESH)


def why_cni_may_not_enforce(case: Case) -> str:
    return registry.pod_network(case.index.inventory.platform).why_policies_may_be_ignored


def _draft(case: Case, leaking: list[Enforcement]) -> Draft:
    first, routes = leaking[0], list(dict.fromkeys(route for seen in leaking for route in seen.passed))
    policies = list(dict.fromkeys(ref for seen in leaking for ref in seen.ruling.by))
    nodes = sorted({route.check.source.node if first.stage is Stage.EGRESS else route.check.node for route in routes})
    if first.stage is Stage.MESH:
        key, reason, on_nodes = policies[0], "", ""
        commands = [case.commands.about("describe", routes[0].check.pod)]
    else:
        key, reason = "network-policies", why_cni_may_not_enforce(case)
        is_partly_enforced = any(seen.stopped for seen in case.policies.enforcement.values())
        on_nodes = f" on {listed(nodes)}" if is_partly_enforced else ""
        commands = case.commands.cni_logs(nodes[0]) or [case.commands.kubectl("get", "daemonsets", "-A")]
    from_agents = [route for route in routes if route not in case.probes.attached]
    return Draft(
        cause=Cause.POLICY_NOT_ENFORCED,
        key=key,
        where=policies,
        summary=f"{listed(policies, 2)} {'is' if len(policies) == 1 else 'are'} not enforced{on_nodes}: "
        "traffic got through that should have been denied.",
        evidence=[
            Works(from_agents),
            worked(*given(from_agents != routes, "the same from inside the pod")),
            found(first.ruling.why, *given(reason, reason)),
        ],
        next=commands,
    )


CAUSES = [
    Definition(
        cause=Cause.POLICY_NOT_ENFORCED,
        means="Traffic passes that a policy forbids",
        severity=SeverityRule.WARNING,
        detect=detect,
    )
]
