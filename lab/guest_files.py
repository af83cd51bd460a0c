"""Makes the image and the manifest of another project's programs."""

import shutil
import sysconfig
from pathlib import Path
from string import Template

from lab import binaries, layout
from lab.images import libraries_of, pack

FIREWALL_PROGRAMS = [
    f"{name}{kind}"
    for name in ("iptables", "iptables-nft", "ip6tables", "ip6tables-nft")
    for kind in ("", "-save", "-restore")
]


def manifest(product: str, **values: str) -> str:
    return Template((layout.SOURCE / f"manifests/guests/{product}.yaml").read_text()).substitute(values)


def pack_guest(
    folder: Path,
    name: str,
    programs: dict[str, str],
    tools: list[str],
    others: dict[str, Path] | None = None,
    user: str = "",
) -> None:
    """The first program is the entry point. `tools` are this machine's. `others` are any more files."""
    files = {inside: binaries.program(program) for inside, program in programs.items()}
    files |= {
        f"usr/sbin/{each}": Path(shutil.which(each, path=layout.search_path()) or each).resolve() for each in tools
    }
    loaded = list(files.values())
    if tools:
        extensions = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "xtables")
        files[str(extensions.relative_to("/"))] = extensions
        loaded += extensions.iterdir()
    pack(folder, name, files | (others or {}) | libraries_of(*loaded), [f"/{next(iter(programs))}"], user)
