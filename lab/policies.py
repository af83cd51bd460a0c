"""Policy objects that a scenario adds. Without a real CNI or mesh, a firewall rule or a stand-in enforces them."""

import json
from dataclasses import dataclass

from lab import layout
from lab.extra import namespace
from lab.faults import Site

# Bare definitions, which let the real API server store and list these kinds. They validate nothing.
KINDS = {
    "policy.linkerd.io/v1beta3": {"Server": "servers"},
    "policy.linkerd.io/v1alpha1": {
        "AuthorizationPolicy": "authorizationpolicies",
        "NetworkAuthentication": "networkauthentications",
    },
    "crd.projectcalico.org/v1": {"NetworkPolicy": "networkpolicies"},
    "policy.networking.k8s.io/v1alpha1": {"AdminNetworkPolicy": "adminnetworkpolicies"},
}
CLUSTER_WIDE = ("AdminNetworkPolicy",)
# A definition in one of Kubernetes' own groups must say whether it has been approved.
UNAPPROVED = {"api-approved.kubernetes.io": "unapproved, for tests only"}


@dataclass(frozen=True)
class Policies:
    name: str
    """Of a file in manifests/policies."""

    def apply(self, site: Site) -> None:
        definitions = [_definition(group, *kind) for group, kinds in KINDS.items() for kind in kinds.items()]
        items = [namespace(site.lab), *([] if site.lab.shape.linkerd else definitions)]
        site.lab.kubectl("apply -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        site.lab.kubectl("wait --for=condition=Established customresourcedefinitions --all")
        site.lab.kubectl("-n extra apply -f -", self._text())

    def undo(self, site: Site) -> None:
        site.lab.kubectl("-n extra delete --ignore-not-found -f -", self._text())

    def _text(self) -> str:
        return (layout.SOURCE / f"manifests/policies/{self.name}.yaml").read_text()


def _definition(api_version: str, kind: str, plural: str) -> object:
    group, _, version = api_version.partition("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": UNAPPROVED},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind in CLUSTER_WIDE else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
