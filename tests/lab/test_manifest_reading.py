"""What `netprobe policy` refuses, against what the real API server does."""

import json
import re
import subprocess

import pytest

from netprobe.errors import NetprobeError
from netprobe.kube.inventory.from_manifests import Manifests
from tests.policy.mutations import SOUND, mutations
from tests.policy.world import matrix

pytestmark = pytest.mark.lab
# kubectl drops every key whose value is null before it sends an object, and so lets these widen a policy.
REFUSED_ON_PURPOSE = re.compile(r"spelt \w+:a$|matchLabels\.\w+ = None|values\.0 = None")


def answer(objects):
    """None if it is refused."""
    manifests = Manifests()
    try:
        manifests.add("objects.json", json.dumps(objects))
        return matrix(manifests.inventory())
    except NetprobeError:
        return None


def dry_run(lab, objects, folder, output):
    """One file for each object, since kubectl goes on after a bad file."""
    folder.mkdir()
    for name, item in objects.items():
        (folder / f"{name}.json").write_text(json.dumps(item))
    command = [*lab.enter(), "kubectl", "apply", "--dry-run=server", "-o", output, "-f", folder]
    return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout


def renamed(item, name):
    metadata = item.get("metadata")
    return item | {"metadata": metadata | {"name": name}} if isinstance(metadata, dict) and "name" in metadata else item


@pytest.fixture(scope="module")
def namespaces(lab):
    """Every valid one that a mutation names."""
    for name in ("strict", "stric", "80"):
        lab.kubectl(f"create namespace {name}")
    yield
    lab.kubectl("delete namespace strict stric 80")


@pytest.mark.parametrize("sound", SOUND, ids=lambda sound: sound["kind"])
def test_a_slip_is_refused_or_read_as_the_api_server_reads_it(sound, lab, namespaces, tmp_path):
    def answer_with(item):
        return answer([item if other is sound else other for other in SOUND])

    cases = {f"case-{number}": case for number, case in enumerate([("unchanged", sound), *mutations(sound)])}
    named = {name: renamed(item, name) for name, (_, item) in cases.items()}
    accepted = re.findall(r"/(case-\d+)$", dry_run(lab, named, tmp_path / "all", "name"), re.MULTILINE)
    listed = json.loads(dry_run(lab, {name: named[name] for name in accepted}, tmp_path / "accepted", "json"))
    stored = {item["metadata"]["name"]: renamed(item, sound["metadata"]["name"]) for item in listed["items"]}
    assert "case-0" in stored
    assert len(stored) < len(cases) / 2

    wrong, sound_answer = [], answer(SOUND)
    for name, (change, item) in cases.items():
        found = answer_with(item)
        if name not in stored:
            if found not in (None, sound_answer):
                wrong.append(f"the server refuses, and netprobe gives another answer: {change}")
        elif found is None:
            if not REFUSED_ON_PURPOSE.search(change):
                wrong.append(f"only netprobe refuses: {change}")
        elif found != answer_with(stored[name]):
            wrong.append(f"the server reads it otherwise: {change}")
    assert not wrong, "\n".join(wrong)


def test_what_the_cluster_holds_is_read(lab):
    kinds = "namespaces,pods,deployments,replicasets,daemonsets,jobs,services,configmaps,networkpolicies"
    for output in ("yaml", "json"):
        manifests = Manifests()
        manifests.add(f"cluster.{output}", lab.kubectl(f"get {kinds} -A --show-managed-fields -o {output}"))
        assert "workload/shop/web" in {pod.workload for pod in manifests.inventory().pods}
