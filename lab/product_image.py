"""Builds the project's Dockerfile with buildah, on the lab's own Python image, and gives the result to each node."""

import ast
import os
import ssl
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from lab import images, layout, packages
from lab.cluster import Lab
from lab.shell import run, say

CHART = layout.SOURCE.parent / "daemonset"
# The name that the manifests give by default, so that they apply as they are.
IMAGE = f"localhost/netprobe:{yaml.safe_load((CHART / 'Chart.yaml').read_text())['appVersion']}"
BASE = "localhost/python-with-pip:lab"
STORE = layout.CACHE / "buildah"
PIP_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy")


def load_image(lab: Lab, checkout: Path = layout.SOURCE.parent, image: str = IMAGE) -> str:
    """Returns its name."""
    packages.install_debs({"buildah": "buildah"})
    say(f"building {image} from the Dockerfile")
    archive = lab.state / "netprobe.tar"
    with tempfile.TemporaryDirectory() as folder:
        _make_base(Path(folder))
        flags = ["--layers", "--isolation=chroot", "--pull-never", f"--build-arg=BASE_IMAGE={BASE}", f"--tag={image}"]
        _buildah("build", *flags, *_secrets(Path(folder)), checkout)
    _buildah("push", "--disable-compression", image, f"docker-archive:{archive}:{image}")
    import_image(lab, archive)
    return image


def import_image(lab: Lab, archive: Path) -> None:
    with ThreadPoolExecutor() as pool:
        commands = (
            [*lab.enter(node), "ctr", "--namespace=k8s.io", "images", "import", str(archive)] for node in lab.nodes
        )
        list(pool.map(run, commands))
    archive.unlink()


def _buildah(*words: str | Path) -> str:
    places = [f"--root={STORE}/storage", f"--runroot={STORE}/run"]
    return run(["buildah", *places, *words], timeout=1200).strip()


def _make_base(folder: Path) -> None:
    """Once for each build of the lab's Python image, so that buildah's cache of layers holds."""
    python, stamp = layout.IMAGES / "python.tar", STORE / "base"
    if stamp.exists() and stamp.read_text() == str(python.stat().st_mtime_ns):
        return
    library = f"lib/python{images.PYTHON}"
    with zipfile.ZipFile(next((layout.CACHE / "python" / library).glob("ensurepip/_bundled/pip-*.whl"))) as wheel:
        wheel.extractall(folder / "root/usr/local" / library / "site-packages")
    (folder / "root/tmp").mkdir()
    container = _buildah("from", f"docker-archive:{python}")
    _buildah("copy", container, folder / "root", "/")
    _buildah("commit", "--squash", "--rm", container, BASE)
    stamp.write_text(str(python.stat().st_mtime_ns))


def _secrets(folder: Path) -> list[str]:
    """pip inside the build gets this machine's package index and trusted certificates."""
    lines = run([sys.executable, "-m", "pip", "config", "list"]).splitlines()
    own = {key.rpartition(".")[2]: ast.literal_eval(value) for key, _, value in (line.partition("=") for line in lines)}
    bundle = own.get("cert") or os.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
    settings = {key: own[key] for key in PIP_SETTINGS if key in own} | ({"cert": "/run/secrets/ca"} if bundle else {})
    (folder / "pip.conf").write_text("[global]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items()))
    return [f"--secret=id=pip,src={folder}/pip.conf", *([f"--secret=id=ca,src={bundle}"] if bundle else [])]
