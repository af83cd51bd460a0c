"""Random NetworkPolicies for the pods of `traffic`."""

from lab import layout
from tests.compatibility.traffic import NAMESPACES


def selector(dice, values):
    key = dice.choice(list(values))
    expression = {"key": key, "operator": (operator := dice.choice(["In", "NotIn", "Exists", "DoesNotExist"]))}
    expression |= {"values": dice.sample(values[key], dice.randint(1, 2))} if "In" in operator else {}
    labels = {name: dice.choice(values[name]) for name in dice.sample(list(values), dice.choice([1, 1, 2]))}
    both = {"matchLabels": labels, "matchExpressions": [expression]}
    return dice.choices([{}, {"matchLabels": labels}, {"matchExpressions": [expression]}, both], [3, 4, 3, 1])[0]


def of_pods(dice):
    return selector(dice, {"app": ["web", "db"], "tier": ["front", "back"]})


def peer(dice):
    pods = {"podSelector": of_pods(dice)}
    homes = {
        "namespaceSelector": selector(
            dice, {"team": ["a", "b"], "env": ["prod", "dev"], "kubernetes.io/metadata.name": [*NAMESPACES]}
        )
    }
    blocks = [
        {"cidr": "10.77.0.0/24"},
        {"cidr": "10.77.0.0/24", "except": ["10.77.0.0/30"]},
        {"cidr": "0.0.0.0/0", "except": [layout.POD_RANGE]},
        {"cidr": "10.244.2.0/24"},
        {"cidr": "0.0.0.0/0"},
    ]
    return dice.choice([pods, homes, pods | homes, {"ipBlock": dice.choice(blocks)}])


def rule(dice, side):
    ports = [
        {"port": 8080},
        {"port": 8081, "protocol": "TCP"},
        {"port": 8080, "protocol": "UDP"},
        {"port": "api"},
        {"port": "stats", "protocol": "UDP"},
        {"port": "stats"},
        {"port": 8081, "endPort": 9000},
        {"protocol": "UDP"},
    ]
    parts = {
        side: [peer(dice) for _ in range(dice.choice([0, 1, 1, 2]))],
        "ports": dice.sample(ports, dice.choice([0, 1, 1, 2])),
    }
    return {key: value for key, value in parts.items() if value or dice.random() < 0.3}


def policy(dice, name):
    spec = {"podSelector": of_pods(dice)}
    for direction, side in dice.sample([("ingress", "from"), ("egress", "to")], dice.choice([1, 1, 2])):
        spec[direction] = [rule(dice, side) for _ in range(dice.choice([0, 1, 1, 2]))]
    if dice.random() < 0.6:
        spec["policyTypes"] = dice.choice([["Ingress"], ["Egress"], ["Ingress", "Egress"]])
    return wrapped(dice.choice(["red", "red", "green", "blue"]), name, spec)


def wrapped(home, name, spec):
    metadata = {"name": name, "namespace": home}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
