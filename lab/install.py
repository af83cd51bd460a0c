"""Installs, once, the programs and images that the lab runs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from lab import images, packages
from lab.layout import CACHE, CONDA, DEBS, IMAGES, other_kubernetes
from lab.settings import NEWEST
from lab.shell import say

PARTS = ("server", "node", "client")
CONDA_PACKAGES = [*(f"kubernetes-{part} {NEWEST}.*" for part in PARTS), "coredns", "etcd"]
IMAGE_PACKAGES = [f"python {images.PYTHON}.*", "libstdcxx"]
# Unpacked into the cache: installing them would start a service and displace Docker's own containerd.
UNPACKED_DEBS = ["containerd", "runc", "containernetworking-plugins", "catatonit"]
INSTALLED_DEBS = {"ip": "iproute2", "nft": "nftables", "iptables": "iptables", "conntrack": "conntrack"}


def obstacle() -> str | None:
    """Why the lab can't run on this machine, if it can't."""
    if sys.platform != "linux":
        return "it needs Linux"
    if os.geteuid() != 0:
        return "it needs root"
    if not shutil.which("apt-get"):
        return "it needs apt-get"
    trial = subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True)
    return "it may not create namespaces here" if trial.returncode else None


def install() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        packages.install_debs(INSTALLED_DEBS)
        recipe = hashlib.sha256(Path(__file__).read_bytes() + Path(images.__file__).read_bytes()).hexdigest()
        stamp = CACHE / "installed"
        if stamp.exists() and stamp.read_text() == recipe:
            return
        stamp.unlink(missing_ok=True)
        packages.unpack_debs(UNPACKED_DEBS, DEBS)
        say(f"installing Kubernetes {NEWEST}, etcd, CoreDNS and Python from conda-forge into {CACHE}")
        packages.install_conda(CONDA_PACKAGES, CONDA)
        packages.install_conda(IMAGE_PACKAGES, CACHE / "python")
        say("building the lab's container images, with grpcio from PyPI for its gRPC server")
        shutil.rmtree(IMAGES, ignore_errors=True)
        images.build_all(CACHE / "python")
        stamp.write_text(recipe)


def install_kubernetes(version: str) -> None:
    prefix = other_kubernetes(version)
    if version != NEWEST and not (prefix / "bin/kube-apiserver").exists():
        say(f"installing Kubernetes {version} from conda-forge into {prefix}")
        packages.install_conda([f"kubernetes-{part} {version}.*" for part in PARTS], prefix)
