"""Other projects' programs, which no registry carries. Whoever wants them in the lab brings a folder of them."""

import os
from pathlib import Path

from lab.shell import LabError

SETTING = "NETPROBE_LAB_BINARIES"
PROGRAMS = {
    "flannel": ("flanneld", "flannel"),
    "kube-router": ("kube-router",),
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
}


def lacking(*products: str) -> str | None:
    """Why those can't run, if they can't."""
    wanted, folder = [name for product in products for name in PROGRAMS[product]], os.environ.get(SETTING)
    if wanted and not folder:
        return f"{SETTING} doesn't name a folder with {', '.join(wanted)}"
    missing = [name for name in wanted if not os.access(Path(folder or "", name), os.X_OK)]
    return f"{folder}, which {SETTING} names, has no program {', '.join(missing)}" if missing else None


def program(name: str) -> Path:
    if why := lacking(next(product for product, names in PROGRAMS.items() if name in names)):
        raise LabError(why)
    return Path(os.environ[SETTING], name).resolve()
