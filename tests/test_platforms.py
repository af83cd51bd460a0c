"""That products are known only under platforms/, and that a new CNI takes one module and its line in the registry."""

import ast
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tokenize
import zipfile
from pathlib import Path

import msgspec
import pytest

from netprobe.kube.agents.bundle import build_bundle
from netprobe.kube.agents.manifests import Run
from netprobe.kube.inventory.mesh_proxies import intended_mesh
from netprobe.model.mesh import Mesh
from netprobe.model.snapshot import Network
from netprobe.parsing import objects
from netprobe.platforms import registry

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "netprobe"
# Each name up to its first space, as in "Azure CNI", and the other words by which products are known.
NAMES = {product.name.lower().split()[0] for product in registry.PRODUCTS}.union(
    ("amazon", "bird", "edgecore", "envoy", "fargate", "felix", "l5d", "ovn", "projectcalico", "yurt", "ztunnel")
)
# In a dotted name, in snake case or in camel case, but not inside a word such as "weeks".
MENTION = re.compile(
    "|".join(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{re.sub('-', '.?', name)})" for name in sorted(NAMES))
)
EXCEPTIONS = {
    # Snapshots store these types, fields and values under the meshes' names.
    "model/mesh.py": {"linkerd", "istio"},
    "model/rules.py": {"linkerd", "istio"},
    "model/network_policy.py": {"linkerd", "istio"},
    # And redaction has to read the rules that are stored as they were written.
    "redact/authorization_rules.py": {"istio"},
    # Snapshots store the phrases that were recognised in the kubelet's messages.
    "model/problems.py": {"bird", "felix", "cilium"},
    # The clouds' mirrors of the agents' image.
    "kube/agents/images.py": {"aws"},
    # A comment says whose metadata addresses no probe may be led to. That guard mustn't depend on a registration.
    "model/addresses.py": {"aws", "azure"},
}


def mentions(text):
    return {re.sub("[^a-z0-9]", "", found[0].lower()) for found in MENTION.finditer(text)}


def without_prose(source):
    comments = [token.string for token in tokenize.generate_tokens(io.StringIO(source).readline)]
    prose = [text for text in comments if text.startswith("#")]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            prose.append(ast.get_source_segment(source, node))
    for text in prose:
        source = source.replace(text, "")
    return source


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("is_linkerd or Mesh.ISTIO", {"linkerd", "istio"}),
        ("class MyKubeRouter:  # on EKS", {"kuberouter", "eks"}),
        ("it breaks for weeks, by its own laws", set()),
    ],
)
def test_the_search_finds_names_however_they_are_written(text, expected):
    assert mentions(text) == expected


def test_no_product_is_named_outside_platforms():
    found = {}
    for file in PACKAGE.rglob("*"):
        path = file.relative_to(PACKAGE)
        if file.suffix in (".py", ".js", ".html") and path.parts[0] != "platforms":
            source = file.read_text()
            names = mentions(source)
            # It is Kubernetes' own component, so a comment may speak of it.
            if "kubeproxy" in names and "kubeproxy" not in mentions(without_prose(source)):
                names.remove("kubeproxy")
            if names:
                found[path.as_posix()] = names
    assert found == EXCEPTIONS


ACME = """
from netprobe.parsing.policy_kinds import Kind, read_unevaluated
from netprobe.platforms.base import PodNetwork

ACME = PodNetwork(
    name="AcmeNet",
    daemon_sets=("acme-agent",),
    can_proxy_services=True,
    why_policies_may_be_ignored="AcmeNet enforces none without --firewall",
    policy_kinds=(Kind("acme.example", "FencePolicy", read_unevaluated, qualified=True),),
)
"""
SURVEY_ON_ACME = """
import json
from dataclasses import replace
from netprobe.diagnose.diagnosis import diagnose
from netprobe.kube.inventory.platform import recognise
from netprobe.redact import redacted
from tests.diagnosis.simulation import cluster, survey
from tests.diagnosis.test_policies import DENY, ruled
from tests.policy.world import World, pod, thing

platform = recognise("v1.34.1", [], {"acme-agent"}, [])
snapshot = survey(ruled(DENY, inventory=replace(cluster(), platform=platform)))
fenced = World(pod("web"), pod("db"), thing("FencePolicy", "fence", {}, "acme.example/v1"))
reports = [diagnose(snapshot), diagnose(redacted(snapshot))]
seen = [[report.cluster.cni, report.cluster.service_proxy, report.findings[0].evidence[-1]] for report in reports]
print(json.dumps([*seen, fenced.ruling().by]))
"""


def test_a_new_cni_takes_one_module_and_its_registration(tmp_path):
    platforms = shutil.copytree(PACKAGE, tmp_path / "netprobe") / "platforms"
    (platforms / "acme.py").write_text(ACME)
    listed = (platforms / "registry.py").read_text()
    listed = listed.replace("    antrea,\n", "    acme,\n    antrea,\n")
    (platforms / "registry.py").write_text(listed.replace("    antrea.ANTREA,\n", "    antrea.ANTREA, acme.ACME,\n"))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join((str(tmp_path), str(ROOT)))}
    run = subprocess.run([sys.executable, "-c", SURVEY_ON_ACME], cwd=tmp_path, env=environment, capture_output=True)
    assert not run.stderr.decode()
    plain, once_redacted, deciders = json.loads(run.stdout)
    assert plain == once_redacted == ["AcmeNet", "AcmeNet", "found: AcmeNet enforces none without --firewall"]
    assert deciders == ["fencepolicy.acme.example/shop/fence"]


def test_what_agents_get_of_products_runs_from_the_bundle_alone(tmp_path):
    bundle = tmp_path / "agent.pyz"
    bundle.write_bytes(build_bundle())
    packed = [name for name in zipfile.ZipFile(bundle).namelist() if name.startswith("netprobe/platforms/")]
    modules = [name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in packed]
    assert "netprobe.platforms.linkerd.agent" in modules
    program = f"import sys; sys.path.insert(0, {str(bundle)!r}); import {', '.join(modules)}"
    subprocess.run([sys.executable, "-I", "-S", "-c", program], check=True)


@pytest.mark.parametrize("mode", Mesh)
def test_a_mesh_takes_the_pods_that_opt_in_and_never_an_agent(mode):
    def pod(metadata):
        return msgspec.convert({"metadata": metadata}, objects.Pod)

    assert intended_mesh(pod(registry.mesh(mode).opt_in[mode]), objects.Meta()) is mode
    marks = {"labels": {"istio-injection": "enabled"}} if mode is Mesh.ISTIO else registry.mesh(mode).opt_in[mode]
    namespace = msgspec.convert(marks, objects.Meta)
    agent = Run("1", "netprobe", "python", ("n1",), 60).daemon_set("uid", Network.POD)["spec"]["template"]["metadata"]
    assert (intended_mesh(pod({}), namespace), intended_mesh(pod(agent), namespace)) == (mode, None)
