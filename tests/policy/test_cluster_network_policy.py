"""ClusterNetworkPolicy, which has both of the admin policies' tiers in one kind."""

import pytest
import yaml

from tests.policy.world import World, app, pod, thing

PODS = (pod("web"), pod("db"))
OPEN = thing("NetworkPolicy", "open", {"podSelector": app("db"), "ingress": [{}]})
CLOSED = thing("NetworkPolicy", "closed", {"podSelector": app("db")})


def policy(tier, action, priority=10, direction="ingress", peer=None, **rule):
    rule = {"action": action, "from" if direction == "ingress" else "to": [peer or {"namespaces": {}}], **rule}
    spec = {"tier": tier, "priority": priority, "subject": {"namespaces": {}}, direction: [rule]}
    return thing("ClusterNetworkPolicy", f"{tier}-{priority}".lower(), spec, "policy.networking.k8s.io/v1alpha2")


@pytest.mark.parametrize(
    ("things", "answer"),
    [
        ([policy("Admin", "Deny"), OPEN], "deny"),
        ([policy("Admin", "Accept"), CLOSED], "allow"),
        ([policy("Admin", "Pass"), policy("Admin", "Accept", 20), CLOSED], "deny"),
        ([policy("Admin", "Accept", 5), policy("Admin", "Deny")], "allow"),
        ([policy("Baseline", "Deny")], "deny"),
        ([policy("Baseline", "Deny"), OPEN], "allow"),
        ([policy("Baseline", "Accept"), CLOSED], "deny"),
        ([policy("Baseline", "Pass", 5), policy("Baseline", "Deny")], "allow"),
        ([policy("Admin", "Deny", direction="egress", peer={"networks": ["10.1.0.0/16"]})], "deny"),
        ([policy("Admin", "Deny", direction="egress", peer={"networks": ["10.2.0.0/16"]})], "allow"),
    ],
)
def test_the_tiers_come_before_and_after_network_policies(things, answer):
    assert World(*PODS, *things).answer() == answer


@pytest.mark.parametrize(
    ("protocol", "denied"),
    [
        ({"tcp": {"destinationPort": {"number": 80}}}, {80}),
        ({"tcp": {"destinationPort": {"range": {"start": 8000, "end": 9090}}}}, {8080, 9090}),
        ({"udp": {"destinationPort": {"number": 80}}}, set()),
        ({"destinationNamedPort": "api"}, {8080}),
    ],
)
def test_protocols(protocol, denied):
    world = World(*PODS, policy("Admin", "Deny", protocols=[protocol]))
    assert {port for port in (80, 8080, 9090) if world.answer(port=port) == "deny"} == denied


def test_the_fix_is_of_the_same_kind():
    [fix] = yaml.safe_load_all(World(*PODS, policy("Admin", "Deny")).fix())
    assert (fix["kind"], fix["spec"]["tier"], fix["spec"]["priority"]) == ("ClusterNetworkPolicy", "Admin", 9)
