"""Calico. Of its own policies, only the pods and directions that they may apply to are read."""

import re

from netprobe.model.network_policy import Direction, Unevaluated
from netprobe.parsing.fields import Fields
from netprobe.parsing.policy_kinds import Heading, Kind, unevaluated
from netprobe.platforms.base import PodNetwork

# Files name its objects by the group of its API server, which stores them under the other.
GROUP, API_GROUP = "crd.projectcalico.org", "projectcalico.org"
EQUALITY = re.compile(r"""\s*(?P<key>[\w./-]+)\s*==\s*(['"])(?P<value>[^'"]*)\2\s*""")
# Selectors may use these, but pods don't carry them.
SYNTHETIC_LABELS = ("projectcalico.org/", "pcns.", "pcsa.")


def read_policy(heading: Heading, spec: Fields) -> Unevaluated:
    """A selector that is more than a list of equalities is taken to match every pod."""
    spec.expect("selector", "types")
    terms = [EQUALITY.fullmatch(term) for term in spec.text("selector").split("&&")]
    labels = {term["key"]: term["value"] for term in terms if term} if all(terms) else {}
    carried = {key: value for key, value in labels.items() if not key.startswith(SYNTHETIC_LABELS)}
    types = spec.texts("types")
    if wrong := set(types) - {"Ingress", "Egress"}:
        raise spec.wrong("types", f"may hold Ingress and Egress, not {min(wrong)!r}")
    directions = tuple(direction for direction in Direction if not types or direction.title() in types)
    return unevaluated(heading, carried, directions)


CALICO = PodNetwork(
    name="Calico",
    daemon_sets=("calico-node",),
    node_annotation="projectcalico.org/IPv4Address",
    can_proxy_services=True,
    public_names="calico calico-system",
    public_interfaces=r"vxlan(-v6)?\.calico wireguard\.cali",
    policy_kinds=(
        Kind(GROUP, "NetworkPolicy", read_policy, qualified=True, other_group=API_GROUP),
        Kind(GROUP, "GlobalNetworkPolicy", read_policy, qualified=True, other_group=API_GROUP, namespaced=False),
    ),
)
