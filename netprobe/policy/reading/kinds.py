"""Every kind of object that has a say in who may reach whom: Kubernetes' own, and those of the platforms."""

from netprobe.parsing.policy_kinds import Kind, read_unevaluated
from netprobe.platforms import registry
from netprobe.policy.reading import network

STANDARD_GROUP, ADMIN_GROUP = "networking.k8s.io", "policy.networking.k8s.io"
KINDS = (
    Kind(STANDARD_GROUP, "NetworkPolicy", network.network_policy, other_group="extensions"),
    Kind(ADMIN_GROUP, "AdminNetworkPolicy", network.admin_policy, namespaced=False),
    Kind(ADMIN_GROUP, "BaselineAdminNetworkPolicy", network.baseline_policy, namespaced=False),
    Kind(ADMIN_GROUP, "ClusterNetworkPolicy", read_unevaluated, namespaced=False, qualified=True),
    *(kind for product in registry.PRODUCTS for kind in product.policy_kinds),
)
_BY_NAME = {(group, kind.name): kind for kind in KINDS for group in (kind.group, kind.other_group) if group}


def kind_of(api_version: str, name: str) -> Kind | None:
    return _BY_NAME.get((api_version.rpartition("/")[0], name))
