"""Builds the lab's container images as plain archives, so that no registry or builder is needed."""

import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from lab.layout import CONDA, DEBS, IMAGES
from lab.shell import run

PYTHON = "3.11"
# Every node unpacks every image at each start, so leave out what nothing here runs.
UNUSED = re.compile(
    r"^usr/local/(include|share|man|conda-meta|compiler_compat|sbin|x86_64|aarch64)|\.a$"
    r"|/(test|idlelib|tkinter|ensurepip|lib2to3|pydoc_data|site-packages)$"
    r"|/lib/(tcl|tk|itcl|tdbc|libtcl|libtk|libicu|terminfo|libsqlite|libncurses|libtinfo)"
)
# glibc loads some of these at run time, so ldd doesn't list them.
LIBC_PARTS = ["libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libutil.so.1", "libresolv.so.2"]


def build_all(python_prefix: Path) -> None:
    IMAGES.mkdir(parents=True)
    pack(IMAGES, "pause", {"pause": DEBS / "usr/bin/catatonit"}, ["/pause", "-P"])
    pack(IMAGES, "coredns", {"coredns": (CONDA / "bin/coredns").resolve()}, ["/coredns"])
    python = python_prefix / "bin/python3"
    run([python, "-m", "compileall", "-q", "-x", "/(test|lib2to3)/", python_prefix / f"lib/python{PYTHON}"])
    with tempfile.TemporaryDirectory() as grpc:
        # Off the module path, so that to an agent this is a stock Python.
        wheels = ["--only-binary=:all:", "--python-version", PYTHON, "grpcio", "grpcio-health-checking"]
        run([sys.executable, "-m", "pip", "install", "--target", grpc, *wheels])
        Path(grpc).chmod(0o755)
        pack(IMAGES, "python", {"usr/local": python_prefix, "opt/grpc": Path(grpc), **libraries_of(python)}, [])


def libraries_of(*programs: Path) -> dict[str, Path]:
    """Those of this machine's that they expect to find, with the loader. A static program needs none."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    libraries = [Path(path) for path in re.findall(r"(?<!\S)(/(?:usr/)?lib\S+) \(", listing)]
    libraries += [path.parent / name for path in libraries if path.name == "libc.so.6" for name in LIBC_PARTS]
    return {str(path.relative_to("/")): path.resolve() for path in libraries}


def pack(folder: Path, name: str, files: dict[str, Path], entrypoint: list[str], user: str = "") -> None:
    """As the image localhost/NAME:lab."""
    folder.mkdir(exist_ok=True)
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for inside, source in files.items():
            archive.add(source, inside, filter=lambda entry: None if UNUSED.search(entry.name) else entry)
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin"], "Entrypoint": entrypoint, "User": user},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getbuffer()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [f"localhost/{name}:lab"], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(folder / f"{name}.tar", "w") as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
