"""What a pod's egress policies say of a server whose labels and ports aren't known."""

from collections.abc import Iterator

from netprobe.model.cluster_dns import DNS_PORT
from netprobe.model.flow import Flow, FlowEnd, Ruling, Stage
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Action, Direction, Rule
from netprobe.policy.judge import Judge

# Where a cluster's DNS pods may listen, behind their Service's port 53.
DNS_PORTS = (DNS_PORT, 5353)
# No namespace can have this name, so no rule names it.
STRANGER = Pod("another namespace", "any", "workload/another namespace/any")


def allowing_rules(judge: Judge, direction: Direction, pod: Pod) -> Iterator[Rule]:
    for tier in judge.network.selecting(direction, pod).values():
        yield from (rule for policy, _ in tier for rule in policy.rules[direction] if rule.action is Action.ALLOW)


def kept_in_its_namespace(judge: Judge, pod: Pod, port: int) -> Ruling | None:
    """Return the denial, if the pod's policies let nothing but DNS leave its namespace."""
    if port in DNS_PORTS:
        return None
    for rule in allowing_rules(judge, Direction.EGRESS, pod):
        is_for_dns = rule.ports and all(ports.first == ports.last in DNS_PORTS for ports in rule.ports)
        stays_home = rule.peers and all(peer.pods and peer.pods.home == pod.namespace for peer in rule.peers)
        if not is_for_dns and not stays_home:
            return None
    ruling = judge.judge(Flow(FlowEnd.of(pod), FlowEnd.of(STRANGER), port or 1, "TCP")).rulings[Stage.EGRESS]
    return ruling if ruling.denies else None
