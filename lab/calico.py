"""The real Calico: its image, its definitions and its DaemonSet."""

from pathlib import Path

from lab import binaries, layout
from lab.cnis import Cni
from lab.guest_files import FIREWALL_PROGRAMS, manifest, pack_guest

# confd reloads BIRD through runit's `sv`, and the lab runs no runit.
RELOAD_BIRD = '#!/bin/sh\n[ "$2" != bird ] || birdcl -s /var/run/calico/bird.ctl configure\n'
# Calico takes a node's subnet from its address's mask. With this one, only n2 and n3 share a subnet.
NARROW_SUBNET_BITS = 31


def pack_image(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "sv").write_text(RELOAD_BIRD)
    (folder / "sv").chmod(0o755)
    (folder / "empty").mkdir()
    programs = {f"usr/local/bin/{name}": name for name in ("calico-node", "bird", "birdcl")}
    others = {
        "bin/sh": Path("/bin/sh").resolve(),
        "usr/local/bin/sv": folder / "sv",
        "etc/calico/confd": binaries.program("calico-confd"),
        "etc/calico/confd/config": folder / "empty",
        "etc/protocols": Path("/etc/protocols"),
    }
    pack_guest(folder, "calico-node", programs, [*FIREWALL_PROGRAMS, "ipset", "ip", "nft", "conntrack"], others)


def api_version(network: Cni) -> str:
    """Calico keeps its objects in one of two groups. The lab tries the newer one with BGP."""
    return "projectcalico.org/v3" if network.routes_by_bgp else "crd.projectcalico.org/v1"


def api_group(network: Cni) -> str:
    return api_version(network).partition("/")[0]


def definitions(network: Cni) -> str:
    return binaries.program("calico-v3-crds.yaml" if network.routes_by_bgp else "calico-crds.yaml").read_text()


def daemon_set(network: Cni) -> str:
    return manifest(
        "calico",
        backend="bird" if network.routes_by_bgp else "vxlan",
        vxlan={"vxlan": "Always", "cross-subnet": "CrossSubnet", "bgp": "Never"}[network.backend],
        subnet_bits=str(NARROW_SUBNET_BITS if network.backend == "cross-subnet" else 24),
        readiness="-felix-ready" + ", -bird-ready" * network.routes_by_bgp,
        pods=layout.POD_RANGE,
    )


def plugin(state: Path, node: layout.Node) -> dict[str, object]:
    return {
        "type": "calico",
        "datastore_type": "kubernetes",
        "nodename": node.name,
        "ipam": {"type": "calico-ipam"},
        "policy": {"type": "k8s"},
        "kubernetes": {"kubeconfig": str(state / "kubeconfig")},
    }
