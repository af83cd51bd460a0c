"""The pod networks that a lab can have: its own, which is laid by hand, or a real CNI's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cni:
    product: str = ""
    """Empty for the lab's own."""
    daemon: str = ""
    """Its process on each node."""
    backend: str = ""
    tunnel: str = ""
    """The device that carries pod traffic between nodes, unless that is plainly routed."""
    bridge: str = "cni0"
    enforces_policies: bool = False


OWN = "own"
CNIS = {
    OWN: Cni(tunnel="flannel.1"),
    "flannel-vxlan": Cni("flannel", "flanneld", "vxlan", "flannel.1"),
    "flannel-host-gw": Cni("flannel", "flanneld", "host-gw"),
    "kube-router": Cni("kube-router", "kube-router", bridge="kube-bridge", enforces_policies=True),
}
