"""Policy objects that a scenario adds. Without a real CNI or mesh, a firewall rule or a stand-in enforces them."""

import json
from dataclasses import dataclass

from lab import layout
from lab.definitions import definition
from lab.extra import namespace
from lab.faults import Site

KINDS = {
    "policy.linkerd.io/v1beta3": {"Server": "servers"},
    "policy.linkerd.io/v1alpha1": {
        "AuthorizationPolicy": "authorizationpolicies",
        "NetworkAuthentication": "networkauthentications",
    },
    "crd.antrea.io/v1beta1": {"NetworkPolicy": "networkpolicies"},
    "policy.networking.k8s.io/v1alpha1": {"AdminNetworkPolicy": "adminnetworkpolicies"},
}


@dataclass(frozen=True)
class Policies:
    name: str
    """Of a file in manifests/policies."""
    namespace: str = "extra"
    """For the objects that name none."""

    def apply(self, site: Site) -> None:
        definitions = []
        for api_version, kinds in KINDS.items():
            group, _, version = api_version.partition("/")
            definitions += [definition(group, [version], *kind) for kind in kinds.items()]
        items = [
            namespace(site.lab),
            *([] if site.lab.shape.has_mesh or site.lab.shape.network.product == "calico" else definitions),
        ]
        site.lab.kubectl("apply -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        site.lab.kubectl("wait --for=condition=Established customresourcedefinitions --all")
        site.lab.kubectl(f"--namespace={self.namespace} apply -f -", self._text(site))

    def undo(self, site: Site) -> None:
        site.lab.kubectl(f"--namespace={self.namespace} delete --ignore-not-found -f -", self._text(site))

    def _text(self, site: Site) -> str:
        return site.fill((layout.SOURCE / f"manifests/policies/{self.name}.yaml").read_text())
