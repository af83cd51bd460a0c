"""Every line of the manual that runs netprobe or kubectl, in a real shell, with the lab's names for its examples'."""

import re
import shutil
import subprocess

import pytest
import yaml

from lab.faults import Site
from lab.layout import PYTHON_IMAGE
from lab.scenarios import SCENARIOS
from lab.tools import tool
from tests.manual import PAGES, ROOT, blocks, commands
from tests.policy.test_review import SHOP

pytestmark = [pytest.mark.lab, pytest.mark.long]
# The README installs netprobe, which the pages after it need.
ORDER = ["docs/getting-started.md", "docs/policies.md", "docs/why.md", "docs/ingress.md", "README.md"]
ORDER += ["docs/edge.md", "docs/monitoring.md", "docs/configuration.md"]
NAMES = {
    "svc/db:5432": "svc/catalog",
    "deploy/web svc/db": "deploy/shop/web svc/shop/catalog",
    "ds/worker": "deploy/worker",
    "-n jobs": "-n extra",
    "--attach": "--attach -n extra",
    "-n site": "-n shop",
    "LoadBalancer": "NodePort",
    "registry.example.com/python:3.13": PYTHON_IMAGE,
}
# These run until they are stopped.
ENDLESS, STOPPED = ("netprobe agent", "port-forward"), 124
CONFIG = "targets: [tcp://catalog.shop:80]"
POLICY = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": {}}


def lines_of(page):
    return [line for line in commands(page) if re.match(r"(netprobe|kubectl|helm) ", line)]


def lay_out(folder):
    """The files that the examples take for granted."""
    for name in ("manifests/deny.yaml", "old/deny.yaml", "chart/templates/deny.yaml", "new-policy.yaml"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump(POLICY))
    for name in ("manifests", "old"):
        (folder / name / "web.yaml").write_text(yaml.safe_dump(SHOP["web"]))
    (folder / "chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    shutil.copytree(ROOT / "reports/example", folder / "before")
    (folder / "netprobe.yaml").write_text(CONFIG)


def test_every_command_does_its_work(lab, installed, image, command, tmp_path):
    assert {page for page in PAGES if lines_of(page)} == set(ORDER)
    names = NAMES | dict.fromkeys(("registry.example.com/netprobe:0.1.0", "IMAGE"), image)
    lay_out(tmp_path)
    wrong = []

    def run(line):
        for example, real in names.items():
            line = line.replace(example, real)
        is_endless = any(words in line for words in ENDLESS)
        script = f"PATH={installed.parent}:{tool('helm').parent}:$PATH; {'timeout 5 ' * is_endless}{line}"
        words = [*lab.enter(), "bash", "-o", "pipefail", "-c", f"cd {tmp_path}; {script}"]
        done = subprocess.run(words, capture_output=True, text=True, timeout=400)
        print(line, done.stdout[:2000], done.stderr, sep="\n")
        # Some examples are of a broken path, and no name under example.com resolves here.
        verdicts = (0, 1) if re.match(r"netprobe (map|why|probe|diff) ", line) else (0,)
        verdicts += (3,) * line.startswith("netprobe why ")
        if done.returncode not in ((STOPPED,) if is_endless else (1, 3) if "--read-only" in line else verdicts):
            wrong.append((line, done.returncode))

    try:
        for page in ORDER:
            if page == "docs/configuration.md":
                run("netprobe edge revoke site-1 && rm site-1.json")
                (tmp_path / "netprobe.yaml").write_text(blocks(page, "yaml")[0])
                (tmp_path / "token").write_text("a-token")
                shutil.copy(lab.state / "ca.crt", tmp_path / "gateway-ca.pem")
            for line in lines_of(page):
                if "ds/worker" in line:
                    with SCENARIOS["worker-denied-by-policy"].injected(Site(lab, lab.nodes[0])):
                        run(line)
                elif re.match("netprobe why (https|ingress)", line):
                    lab.kubectl("-n shop create ingress shop --class=absent --rule=shop.example/cart=web:80")
                    run(line)
                    lab.kubectl("-n shop delete ingress shop")
                else:
                    if re.match("netprobe install .*--config", line):
                        # An installation refuses the page's first example, which has a token.
                        (tmp_path / "netprobe.yaml").write_text(CONFIG)
                    run(line)
    finally:
        command("uninstall")
    assert wrong == []
