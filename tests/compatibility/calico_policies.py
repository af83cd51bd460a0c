"""Random sets of Calico's policies, tiers and network sets, mixed with Kubernetes' own, for the pods of `traffic`."""

from tests.compatibility import network_policies
from tests.compatibility.traffic import NAMESPACES, PODS

POD_LABELS = {"app": ["web", "db"], "tier": ["front", "back"], "projectcalico.org/namespace": [*NAMESPACES]}
NAMESPACE_LABELS = {"team": ["a", "b"], "env": ["prod", "dev"], "projectcalico.org/name": [*NAMESPACES]}
ACCOUNT_LABELS = {"role": ["admin", "reader"], "projectcalico.org/name": [*PODS]}
ACCOUNTS = {"red-web": {"role": "admin"}, "green-db": {"role": "reader"}, "blue-web": {"role": "reader"}}
# Each has its namespace, its selector and the port that it leads to.
SERVICES = {"web": ("red", {"app": "web"}, "api"), "db": ("green", {"app": "db"}, 9000)}
ADDED_LABELS = ["projectcalico.org/orchestrator == 'k8s'", "pcns.team == 'a'", "has(projectcalico.org/serviceaccount)"]


def standing():
    found = []
    for name, (home, *_) in PODS.items():
        metadata = {"name": name, "namespace": home, "labels": ACCOUNTS.get(name, {})}
        found.append({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    for name, (home, selector, target) in SERVICES.items():
        spec = {"selector": selector, "ports": [{"port": 80, "targetPort": target}]}
        found.append(
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": home}, "spec": spec}
        )
    return found


def selector(dice, labels, depth=0):
    key = dice.choice(list(labels))
    one, two = dice.sample(labels[key], 2)
    if depth < 2 and dice.random() < 0.3:
        left, right = (selector(dice, labels, depth + 1) for _ in range(2))
        return dice.choice(
            [f"{left} && {right}", f"{left} || {right}", f"!({left} || {right})", f"({left}) && !({right})"]
        )
    terms = [
        *[f"{key} == '{one}'"] * 4,
        f'{key} != "{one}"',
        f"has({key})",
        f"!has({key})",
        f"{key} in {{'{one}', '{two}'}}",
        f"{key} not in {{ '{one}' }}",
        f"{key} contains '{one[1:3]}'",
        f"{key} starts with '{one[:2]}'",
        f"!{key} ends with '{one[-1]}'",
        *["all()"] * 2,
        *(ADDED_LABELS if labels is POD_LABELS else ()),
    ]
    return dice.choice(terms)


class Generator:
    def __init__(self, dice, api_version, ranges):
        """`ranges` are those that nets and network sets are drawn from."""
        self.dice, self.api_version, self.ranges = dice, api_version, ranges

    def policy_set(self, number):
        dice = self.dice
        tiers = {
            f"t{number}-{at}": order
            for at, order in enumerate(dice.sample([10, 500, 2000, 5e6, 2e7], dice.randint(0, 2)))
        }
        found = [
            self.thing("Tier", name, {"order": order, "defaultAction": dice.choice(["Deny", "Pass"])})
            for name, order in tiers.items()
        ]
        found += [self.network_set(f"s{number}-{at}") for at in range(dice.randint(0, 2))]
        priorities = dice.sample(range(1000), 5)
        for at in range(dice.randint(1, 5)):
            name, draw = f"{dice.choice('abz')}{number}-{at}", dice.random()
            if draw < 0.15:
                found.append(network_policies.policy(dice, name))
            elif draw < 0.3:
                found.append(self.cluster_policy(name, priorities[at]))
            else:
                found.append(self.policy(name, dice.choice(["", "default", *tiers])))
        return found

    def thing(self, kind, name, spec, **metadata):
        return {"apiVersion": self.api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}

    def network_set(self, name):
        labels, spec = {"app": self.dice.choice(["web", "db", "feed"])}, {"nets": self.nets()}
        if self.dice.random() < 0.5:
            return self.thing("GlobalNetworkSet", name, spec, labels=labels)
        return self.thing("NetworkSet", name, spec, labels=labels, namespace=self.dice.choice([*NAMESPACES]))

    def nets(self):
        return self.dice.sample(self.ranges, self.dice.randint(1, 2))

    def maybe(self, chance, **fields):
        return fields if self.dice.random() < chance else {}

    def policy(self, name, tier):
        dice, is_global = self.dice, self.dice.random() < 0.5
        spec = self.maybe(0.8, selector=selector(dice, POD_LABELS)) | self.maybe(
            0.7, order=dice.choice([5, 999.5, 1000, 1500])
        )
        spec |= self.maybe(0.15, serviceAccountSelector=selector(dice, ACCOUNT_LABELS))
        spec |= self.maybe(0.3 * is_global, namespaceSelector=selector(dice, NAMESPACE_LABELS))
        spec |= {"tier": tier} if tier else {}
        sides = dice.sample(["ingress", "egress"], dice.choice([1, 1, 2]))
        spec |= {side: [self.rule(side) for _ in range(dice.randint(0, 4))] for side in sides}
        # Without Calico's admission policy, nothing fills in the types of the newer group.
        spec |= self.maybe(0.8 if self.api_version.startswith("crd.") else 1, types=[side.title() for side in sides])
        name = name if tier in ("", "default") else f"{tier}.{name}"
        if is_global:
            return self.thing("GlobalNetworkPolicy", name, spec)
        return self.thing("NetworkPolicy", name, spec, namespace=dice.choice(["red", *NAMESPACES]))

    def rule(self, side):
        dice = self.dice
        rule = {"action": dice.choices(["Allow", "Deny", "Pass", "Log"], [8, 3, 3, 1])[0]} | self.maybe(
            0.05, ipVersion=4
        )
        source, destination = (
            self.end(0.8 if (side == "ingress") == is_source else 0.15) for is_source in (True, False)
        )
        if dice.random() < 0.08:
            name = dice.choice([*SERVICES])
            named = {"services": {"name": name, "namespace": SERVICES[name][0]}}
            return rule | {"source" if side == "ingress" else "destination": named}
        if dice.random() < 0.5:
            rule["protocol"] = dice.choice(["TCP", "TCP", "UDP", "ICMP"])
            ports = [8080, 8081, "8081:9000", "api", "stats", 9125]
            if rule["protocol"] != "ICMP":
                destination |= self.maybe(0.6, ports=dice.sample(ports, 2)) | self.maybe(
                    0.2, notPorts=dice.sample(ports, 1)
                )
                source |= self.maybe(0.05, ports=[dice.choice(["1:1023", "1024:65535"])])
        else:
            rule |= self.maybe(0.1, notProtocol="UDP")
        return rule | {key: end for key, end in (("source", source), ("destination", destination)) if end}

    def end(self, chance):
        dice = self.dice
        if dice.random() > chance:
            return {}
        accounts = [{"names": dice.sample([*PODS], 2)}, {"selector": selector(dice, ACCOUNT_LABELS)}]
        namespaces = dice.choice([*[selector(dice, NAMESPACE_LABELS)] * 5, "global()"])
        return (
            self.maybe(0.5, selector=selector(dice, POD_LABELS))
            | self.maybe(0.15, notSelector=selector(dice, POD_LABELS))
            | self.maybe(0.3, namespaceSelector=namespaces)
            | self.maybe(0.15, serviceAccounts=dice.choice(accounts))
            | self.maybe(0.2, nets=self.nets())
            | self.maybe(0.1, notNets=self.nets())
        )

    def cluster_policy(self, name, priority):
        dice = self.dice

        def pods():
            homes = network_policies.selector(dice, {"team": ["a", "b"], "env": ["prod", "dev"]})
            both = {"namespaceSelector": homes, "podSelector": network_policies.of_pods(dice)}
            return dice.choice([{"namespaces": homes}, {"pods": both}])

        protocols = [
            {"tcp": {"destinationPort": {"number": 8080}}},
            {"tcp": {"destinationPort": {"range": {"start": 8081, "end": 9000}}}},
            {"udp": {"destinationPort": {"number": 9125}}},
            {"destinationNamedPort": "api"},
        ]
        spec = {"tier": dice.choice(["Admin", "Baseline"]), "priority": priority, "subject": pods()}
        for side, key in dice.sample([("ingress", "from"), ("egress", "to")], dice.choice([1, 1, 2])):
            spec[side] = [
                {
                    "action": dice.choice(["Accept", "Deny", "Deny", "Pass"]),
                    key: [{"networks": self.nets()} if side == "egress" and dice.random() < 0.3 else pods()],
                }
                | self.maybe(0.5, protocols=dice.sample(protocols, 2))
                for _ in range(dice.randint(1, 3))
            ]
        version = "policy.networking.k8s.io/v1alpha2"
        return {"apiVersion": version, "kind": "ClusterNetworkPolicy", "metadata": {"name": name}, "spec": spec}
