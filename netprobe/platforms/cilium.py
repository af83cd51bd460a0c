"""Cilium. Of its own policies, only the pods and directions that they may apply to are read."""

from netprobe.model.network_policy import Direction, Unevaluated
from netprobe.parsing.fields import Fields
from netprobe.parsing.policy_kinds import Heading, Kind, read_unevaluated, unevaluated
from netprobe.platforms.base import PodNetwork

GROUP = "cilium.io"
BESIDE_SPEC = ("specs", "description")
# Selectors may use these, but pods don't carry them.
SYNTHETIC_LABELS = ("io.kubernetes.", "io.cilium.")


def read_policy(heading: Heading, spec: Fields) -> Unevaluated:
    if heading.document.parts("specs"):
        return read_unevaluated(heading, spec)
    spec.expect("endpointSelector", "ingress", "ingressDeny", "egress", "egressDeny")
    labels = {}
    for written, value in spec.part("endpointSelector").labels("matchLabels").items():
        key = written.removeprefix("k8s:").removeprefix("any:")
        if ":" not in key and not key.startswith(SYNTHETIC_LABELS):
            labels[key] = value
    directions = tuple(direction for direction in Direction if direction in spec or f"{direction}Deny" in spec)
    return unevaluated(heading, labels, directions or tuple(Direction))


CILIUM = PodNetwork(
    name="Cilium",
    daemon_sets=("cilium",),
    node_annotation="network.cilium.io/ipv4-cilium-host",
    can_proxy_services=True,
    public_interfaces="cilium_(host|net|vxlan|geneve|wg0)",
    policy_kinds=(
        Kind(GROUP, "CiliumNetworkPolicy", read_policy, qualified=True, beside_spec=BESIDE_SPEC),
        Kind(
            GROUP,
            "CiliumClusterwideNetworkPolicy",
            read_policy,
            qualified=True,
            beside_spec=BESIDE_SPEC,
            namespaced=False,
        ),
    ),
)
