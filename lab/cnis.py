"""The pod networks that a lab can have: its own, which is laid by hand, or a real CNI's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cni:
    product: str = ""
    """Empty for the lab's own."""
    daemons: tuple[str, ...] = ()
    """Its processes on each node that would mend a fault."""
    backend: str = ""
    tunnel: str = ""
    """The device that carries pod traffic between nodes, unless that is plainly routed."""
    tunnel_port: int = 8472
    bridge: str = "cni0"
    """Empty if each pod has a route of its own."""
    plugins: tuple[tuple[str, str], ...] = ()
    """The CNI plugins that it brings, each with the program that is it."""
    enforces_policies: bool = False
    routes_by_bgp: bool = False


def _calico(backend: str) -> Cni:
    has_bird = backend == "bgp"
    return Cni(
        "calico",
        # Felix is left running, since a new pod has no network without it. The lab turns its periodic repairs off.
        ("bird",) if has_bird else (),
        backend,
        tunnel="" if has_bird else "vxlan.calico",
        tunnel_port=4789,
        bridge="",
        plugins=(("calico", "calico"), ("calico-ipam", "calico")),
        enforces_policies=True,
        routes_by_bgp=has_bird,
    )


OWN = "own"
FLANNEL_PLUGINS = (("flannel", "flannel"),)
CNIS = {
    OWN: Cni(tunnel="flannel.1"),
    "flannel-vxlan": Cni("flannel", ("flanneld",), "vxlan", "flannel.1", plugins=FLANNEL_PLUGINS),
    "flannel-host-gw": Cni("flannel", ("flanneld",), "host-gw", plugins=FLANNEL_PLUGINS),
    "kube-router": Cni(
        "kube-router", ("kube-router",), bridge="kube-bridge", enforces_policies=True, routes_by_bgp=True
    ),
    "calico-vxlan": _calico("vxlan"),
    "calico-cross-subnet": _calico("cross-subnet"),
    "calico-bgp": _calico("bgp"),
}
