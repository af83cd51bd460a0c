"""Small random sets of manifests, with every kind of policy and many workloads that differ in one thing."""

from random import Random

from tests.policy.world import AMBIENT, LINKERD, SIDECAR, namespace, thing

HOMES, APPS, ACCOUNTS = ("shop", "ops", "bare"), ("web", "db", "job"), ("a", "b", "default")
CIDRS = ("0.0.0.0/0", "10.0.0.0/8", "192.0.2.0/24", "2001:db8::/32")
CALICO, CILIUM, ISTIO = "projectcalico.org/v3", "cilium.io/v2", "security.istio.io/v1"
FLAVOURS = ("plain", "admin", "calico", "cilium", "linkerd", "istio")


class Generator(Random):
    def __init__(self, flavour, seed):
        super().__init__(f"{flavour} {seed}")
        self.flavour = flavour

    def workloads(self):
        found = [namespace("shop", team="a"), namespace("ops", team="b")]
        found.append(thing("ServiceAccount", "shop/a", None, "v1", labels={"role": "x"}))
        meshes = {"linkerd": [LINKERD] * 3, "istio": [SIDECAR, SIDECAR, SIDECAR, AMBIENT]}.get(self.flavour, [])
        for number in range(7):
            home = self.choice(HOMES)
            owner = [{"kind": "StatefulSet", "name": f"w{number}", "controller": True}]
            for copy in range(self.choice((1, 1, 1, 2))):
                meta = self.choice([{}, *meshes])
                labels = {"app": self.choice(APPS), "hash": f"h{copy}"} | self.choice([{}, {"tier": "front"}])
                ports = [{"name": "api", "containerPort": self.choice((80, 8080))}] * (self.random() < 0.8)
                spec = {
                    "serviceAccountName": self.choice(ACCOUNTS),
                    "hostNetwork": self.random() < 0.08,
                    "containers": [{"name": "app", "ports": ports}],
                }
                notes = meta.get("annotations", {}) | self.choice(
                    [{}] * 5 + [{"config.linkerd.io/skip-outbound-ports": "80"}]
                )
                labels |= meta.get("labels", {})
                name = f"{home}/w{number}-{copy}"
                found.append(thing("Pod", name, spec, labels=labels, annotations=notes, ownerReferences=owner))
        for name in APPS[:2]:
            ports = [{"port": 80, "targetPort": self.choice(("api", 9000))}]
            found.append(thing("Service", name, {"selector": {"app": name}, "ports": ports}, "v1"))
        return found

    def policies(self):
        found = [self.plain(number) for number in range(self.randint(0, 3))]
        for number in range(3 * (self.flavour != "plain")):
            made = getattr(self, self.flavour)(number)
            found += made if isinstance(made, list) else [made]
        if self.random() < 0.08:
            found.append(thing("NetworkPolicy", "ops/theirs", {}, "crd.antrea.io/v1beta1"))
        return found

    def some(self, make, least=0):
        return [make() for _ in range(self.randint(least, 2))]

    def selector(self):
        others = {"key": "app", "operator": self.choice(("In", "NotIn")), "values": self.sample(APPS, 2)}
        tiered = {"key": "tier", "operator": self.choice(("Exists", "DoesNotExist"))}
        by_name = {"matchLabels": {"app": self.choice(APPS)}}
        return self.choice([{}, by_name, by_name, {"matchExpressions": [others]}, {"matchExpressions": [tiered]}])

    def homes(self):
        by_name = {"kubernetes.io/metadata.name": self.choice(HOMES)}
        return self.choice([{}, {"matchLabels": {"team": "a"}}, {"matchLabels": by_name}])

    def plain(self, number):
        def peer():
            both = {"podSelector": self.selector(), "namespaceSelector": self.homes()}
            return self.choice(
                [{"podSelector": self.selector()}, both, both, {"ipBlock": {"cidr": self.choice(CIDRS)}}]
            )

        def port():
            meshes = {"port": self.choice((4143, 15008))}
            return self.choice(
                [{"port": 80}, {"port": "api"}, {"port": 80, "endPort": 8080}, {"protocol": "UDP"}, meshes]
            )

        spec = {
            "podSelector": self.selector(),
            "policyTypes": self.choice([["Ingress"], ["Egress"], ["Ingress", "Egress"]]),
            "ingress": self.some(lambda: {"from": self.some(peer), "ports": self.some(port)}),
            "egress": self.some(lambda: {"to": self.some(peer), "ports": self.some(port)}),
        }
        return thing("NetworkPolicy", f"{self.choice(HOMES)}/p{number}", spec)

    def admin(self, number):
        def rule(side):
            peers = [{"pods": {"namespaceSelector": self.homes(), "podSelector": self.selector()}}]
            peers += [{"namespaces": self.homes()}, *[{"networks": [self.choice(CIDRS)]}] * (side == "to")]
            peer = self.choice(peers)
            named = [[{"namedPort": "api"}]] * ("networks" not in peer)
            ports = self.choice([None, [{"portRange": {"start": 80, "end": 8080}}], *named])
            return {"action": self.choice(("Allow", "Deny", "Pass")), side: [peer], "ports": ports}

        sides = {"ingress": self.some(lambda: rule("from")), "egress": self.some(lambda: rule("to"))}
        spec = {"priority": self.choice((1, 2)), "subject": {"namespaces": self.homes()}, **sides}
        return thing("AdminNetworkPolicy", f"a{number}", spec)

    def calico(self, number):
        def selector():
            one, other = self.sample(APPS, 2)
            forms = ("all()", f"app == '{one}'", f"app == '{one}' || has(tier)", f"!(app starts with '{other[0]}')")
            return self.choice(forms)

        def end():
            return self.choice(
                [
                    {},
                    {"selector": selector()},
                    {"notSelector": selector()},
                    {"selector": selector(), "namespaceSelector": "team == 'a' || team == 'c'"},
                    {"nets": [self.choice(CIDRS[:3])]},
                    {"serviceAccounts": self.choice([{"names": ["a"]}, {"selector": "role == 'x'"}])},
                ]
            )

        def rule(is_egress):
            action = {"action": self.choice(("Allow", "Allow", "Deny", "Pass"))}
            if is_egress and self.random() < 0.2:
                return action | {"destination": {"services": {"name": self.choice(APPS), "namespace": "shop"}}}
            ports = self.choice([{}, {"ports": [80]}, {"ports": ["api"]}, {"notPorts": ["80:8080"]}])
            return action | {"source": end(), "destination": end() | ports} | ({"protocol": "TCP"} if ports else {})

        sides = {"ingress": self.some(lambda: rule(False), 1), "egress": self.some(lambda: rule(True), 1)}
        spec = {"selector": selector(), "order": self.choice((10, 2000)), **sides}
        kind = self.choice(("NetworkPolicy", "GlobalNetworkPolicy"))
        addresses = thing("NetworkSet", "set", {"nets": [self.choice(CIDRS)]}, CALICO, labels={"app": "db"})
        extra = self.choice([[], [addresses], [addresses, self.admin(number)]])
        return [thing(kind, f"{self.choice(HOMES)}/c{number}", spec, CALICO), *extra]

    def cilium(self, number):
        def rule(side, may_inspect):
            elsewhere = {"k8s:io.kubernetes.pod.namespace": self.choice(HOMES), "app": self.choice(APPS)}
            by_account = {"io.cilium.k8s.policy.serviceaccount": "a"}
            endpoints = self.choice([self.selector(), {"matchLabels": elsewhere}, {"matchLabels": by_account}])
            peers = [{f"{side}Endpoints": [endpoints]}] * 3
            peers += [{f"{side}Entities": [self.choice(("world", "cluster", "host", "all"))]}]
            peers += [{f"{side}CIDR": [self.choice(CIDRS)]}]
            peers += [{"toServices": [{"k8sService": {"serviceName": "db", "namespace": "shop"}}]}] * (side == "to")
            ports = {"ports": [{"port": self.choice(("80", "api")), "protocol": self.choice(("TCP", "ANY"))}]}
            inspected = {"ports": [{"port": "80", "protocol": "TCP"}], "rules": {"http": [{"method": "GET"}]}}
            return self.choice(peers) | self.choice(
                [{}, {"toPorts": [ports]}, *[{"toPorts": [inspected]}] * may_inspect]
            )

        spec = {
            "endpointSelector": self.selector(),
            "ingress": self.some(lambda: rule("from", True), 1),
            "egress": self.some(lambda: rule("to", True)),
            "ingressDeny": self.some(lambda: rule("from", False))[:1],
        }
        kind = self.choice(("CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"))
        return thing(kind, f"{self.choice(HOMES)}/c{number}", spec, CILIUM)

    def linkerd(self, number):
        home, server = self.choice(HOMES), {"podSelector": self.selector(), "port": self.choice((80, "api", 9000))}
        domain = f"{self.choice(HOMES)}.serviceaccount.identity.linkerd.cluster.local"
        identities = {"identities": [self.choice(("*", f"*.{domain}", f"a.{domain}"))]}
        whole = {"identityRefs": [{"kind": "Namespace", "name": self.choice(HOMES)}]}
        by_object = {"kind": "MeshTLSAuthentication", "name": f"m{number}", "group": "policy.linkerd.io"}
        grant = {
            "targetRef": self.choice([{"kind": "Server", "name": f"s{number}"}, {"kind": "Namespace", "name": home}]),
            "requiredAuthenticationRefs": [self.choice([{"kind": "ServiceAccount", "name": "b"}, by_object])],
        }
        return [
            thing("Server", f"{home}/s{number}", server),
            thing("MeshTLSAuthentication", f"{home}/m{number}", self.choice([identities, whole])),
            thing("AuthorizationPolicy", f"{home}/g{number}", grant),
        ]

    def istio(self, number):
        def rule():
            principal = self.choice(("*/sa/a", "cluster.local/ns/shop/*", "cluster.local/ns/ops/sa/b", "*"))
            sources = [{"principals": [principal]}, {"notNamespaces": [self.choice(HOMES)]}, {"namespaces": ["sh*"]}]
            sources += [{"serviceAccounts": [self.choice(("a", "ops/b"))]}, {"ipBlocks": ["10.0.0.0/8"]}]
            operation = self.choice([{"ports": ["80"]}, {"methods": ["GET"]}])
            return {"from": [{"source": self.choice(sources)}]} | self.choice(
                [{}, {}, {"to": [{"operation": operation}]}]
            )

        home = self.choice((*HOMES, "istio-system"))
        spec = {"action": self.choice(("ALLOW", "ALLOW", "DENY")), "rules": self.some(rule)}
        spec |= self.choice([{}, {"selector": {"matchLabels": {"app": self.choice(APPS)}}}])
        mode = {"mtls": {"mode": self.choice(("STRICT", "PERMISSIVE", "DISABLE"))}}
        return [
            thing("AuthorizationPolicy", f"{home}/i{number}", spec, ISTIO),
            thing("PeerAuthentication", f"{home}/m", mode),
        ]
