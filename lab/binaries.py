"""Other projects' programs, which no registry carries. Whoever wants them in the lab brings a folder of them."""

import os
from pathlib import Path

from lab.shell import LabError

SETTING = "NETPROBE_LAB_BINARIES"
FILES = {
    "flannel": ("flanneld", "flannel"),
    "kube-router": ("kube-router",),
    "calico": ("calico-node", "calico", "bird", "birdcl", "calico-confd", "calico-crds.yaml", "calico-v3-crds.yaml"),
    "goldpinger": ("goldpinger",),
    "linkerd": (
        "linkerd",
        "linkerd-controller",
        "linkerd-policy-controller",
        "linkerd2-proxy",
        "linkerd2-proxy-identity",
        "linkerd2-proxy-init",
        "linkerd-await",
    ),
    "istio-ambient": ("istioctl", "pilot-discovery", "install-cni", "istio-cni", "ztunnel"),
    "istio-sidecars": ("istioctl", "pilot-discovery", "pilot-agent", "envoy", "envoy_bootstrap.json"),
}


def lacking(*products: str) -> str | None:
    """Why those can't run, if they can't."""
    return _lacking([name for product in products for name in FILES[product]])


def program(name: str) -> Path:
    """Or a file that a program needs."""
    if why := _lacking([name]):
        raise LabError(why)
    return Path(os.environ[SETTING], name).resolve()


def _lacking(wanted: list[str]) -> str | None:
    folder = os.environ.get(SETTING)
    if wanted and not folder:
        return f"{SETTING} doesn't name a folder with {', '.join(wanted)}"
    missing = [name for name in wanted if not Path(folder or "", name).exists()]
    return f"{folder}, which {SETTING} names, has no {', '.join(missing)}" if missing else None
