"""Reads policy objects of every kind, Kubernetes' own and the platforms', from the API server or from files."""

from netprobe.model.rules import Item
from netprobe.parsing.fields import Fields
from netprobe.parsing.policy_kinds import Kind
from netprobe.platforms import registry
from netprobe.policy.reading import network

STANDARD_GROUP, ADMIN_GROUP = "networking.k8s.io", "policy.networking.k8s.io"
KINDS = (
    Kind(STANDARD_GROUP, "NetworkPolicy", network.network_policy, other_group="extensions"),
    Kind(ADMIN_GROUP, "AdminNetworkPolicy", network.admin_policy, namespaced=False),
    Kind(ADMIN_GROUP, "BaselineAdminNetworkPolicy", network.baseline_policy, namespaced=False),
    Kind(ADMIN_GROUP, "ClusterNetworkPolicy", network.cluster_policy, namespaced=False, qualified=True),
    *(kind for product in registry.PRODUCTS for kind in product.policy_kinds),
)
_BY_NAME = {(group, kind.name): kind for kind in KINDS for group in (kind.group, kind.other_group) if group}


def kind_of(api_version: str, name: str) -> Kind | None:
    return _BY_NAME.get((api_version.rpartition("/")[0], name))


def read_item(fields: Fields, namespace: str = "default") -> Item | None:
    """Read one object. None if it has no say. `namespace` is for one that names none. Raises Malformed."""
    if fields.text("kind") == "ConfigMap":
        meta = fields.part("metadata")
        name, namespace = meta.text("name"), meta.text("namespace") or namespace
        readers = (
            *(mesh.read_settings for mesh in registry.MESHES),
            *(cni.read_settings for cni in registry.POD_NETWORKS),
        )
        return next(filter(None, (read(namespace, name, fields) for read in readers)), None)
    kind = kind_of(fields.text("apiVersion"), fields.text("kind"))
    return kind.read(kind.heading(fields, namespace), fields.part("spec")) if kind else None
