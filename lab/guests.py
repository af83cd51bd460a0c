"""Runs other projects' ready programs in the lab: a real CNI, a mesh, Traefik and Goldpinger."""

import json
import shlex
from pathlib import Path

from lab import binaries, calico, istio, layout, packages
from lab.guest_files import FIREWALL_PROGRAMS, manifest, pack_guest
from lab.images import libraries_of, pack
from lab.settings import Shape
from lab.tools import tool

LINKERD_SETTINGS = {
    "controllerImage": "localhost/linkerd-controller",
    "controllerImageVersion": "lab",
    "proxy.image.name": "localhost/linkerd-proxy",
    "proxy.image.version": "lab",
    # The API server's own address is then outside the cluster, for the policies that ask.
    "clusterNetworks": f"{layout.POD_RANGE}\\,{layout.SERVICE_RANGE}",
    # The image's iptables has no file capabilities.
    "proxyInit.runAsRoot": "true",
    "disableHeartBeat": "true",
    # A pod that missed its proxy would pass for an unmeshed one.
    "webhookFailurePolicy": "Fail",
}


def pack_images(folder: Path, shape: Shape) -> None:
    if shape.network.product:
        packages.install_debs({"ipset": "ipset"})
    if shape.network.product == "calico":
        calico.pack_image(folder)
    elif shape.network.product:
        [daemon] = shape.network.daemons
        pack_guest(folder, daemon, {daemon: daemon}, [*FIREWALL_PROGRAMS, "ipset", "ip"])
    if shape.istio:
        istio.pack_images(folder, shape.istio)
    if shape.traefik:
        program = tool("traefik").resolve()
        # It links to nothing, but still asks for the loader, which ldd doesn't list for such a program.
        pack(folder, "traefik", {"traefik": program} | libraries_of(Path("/bin/sh")), ["/traefik"])
    if shape.linkerd:
        controllers = {"controller": "linkerd-controller", "linkerd-policy-controller": "linkerd-policy-controller"}
        pack_guest(folder, "linkerd-controller", controllers, [])
        names = ("linkerd2-proxy-identity", "linkerd2-proxy", "linkerd2-proxy-init", "linkerd-await")
        pack_guest(folder, "linkerd-proxy", {f"usr/lib/linkerd/{name}": name for name in names}, FIREWALL_PROGRAMS)


def pack_goldpinger(folder: Path) -> Path:
    pack_guest(folder, "goldpinger", {"goldpinger": "goldpinger"}, [])
    return folder / "goldpinger.tar"


def cni_manifest(shape: Shape) -> str:
    if shape.network.product == "calico":
        return calico.daemon_set(shape.network)
    network = json.dumps({"Network": layout.POD_RANGE, "Backend": {"Type": shape.network.backend}})
    return manifest(shape.network.product, network=network, cni_config=layout.CNI_CONFIG)


def linkerd_command(part: str) -> str:
    """Prints the manifests of its `definitions` or its `control plane`."""
    settings = {"installGatewayAPI": "true"} if part == "definitions" else LINKERD_SETTINGS
    flags = [f"--set={key}={value}" for key, value in settings.items()] + ["--crds"] * (part == "definitions")
    return shlex.join([str(binaries.program("linkerd")), "install", *flags])
