"""The real kubelet, runtime and admission quote planted passwords, and netprobe repeats none."""

import json
import re

import pytest

from lab.faults import Manifest, Site
from lab.shell import wait_for

pytestmark = pytest.mark.lab
PLANTED = {"start", "time-out", "output", "answer", "query", "last-words", "image", "admission"}
STILL_TOLD = {
    "start-error": "program redis-server: the command and its arguments are written as one string",
    "probe-time-out": "Readiness probe failed: program python3: timed out",
    "probe-output": "Readiness probe failed: connection refused",
    "probe-answer": "malformed HTTP response",
    "image-name": "InvalidImageName",
    "missing-secret": "Secret db-login: not found",
    "refused": "policy no-literals",
}


def quoted_by_the_cluster(lab):
    """In statuses and events. The specs have them all, of course."""
    found = lab.get("-n talkative pods,deployments,events")
    said = json.dumps([(item.get("status"), item.get("message")) for item in found])
    return set(re.findall(r"hunter2-([a-z-]+)", said))


@pytest.fixture
def talkative(lab):
    manifest, site = Manifest("talkative"), Site(lab, lab.node("n2"))
    lab.kubectl("create namespace talkative")
    try:
        lab.kubectl("annotate namespace talkative scheduler.alpha.kubernetes.io/node-selector=")
        wait_for("its service account", lambda: lab.get("-n talkative serviceaccounts"), 30)
        manifest.apply(site)
        wait_for("the kubelet to quote them", lambda: PLANTED - {"admission"} <= quoted_by_the_cluster(lab), 90)
        lab.kubectl("-n talkative scale deployment refused --replicas=1")
        wait_for("admission to quote its one", lambda: quoted_by_the_cluster(lab) >= PLANTED, 30)
        yield
    finally:
        manifest.undo(site)
        lab.kubectl("delete namespace talkative")


def test_no_output_has_a_password_and_each_fault_is_still_told(lab, talkative, run_map, command):
    run = run_map("-n talkative")
    outputs = [run.stdout, run.stderr, *(file.read_text("latin-1") for file in run.folder.iterdir() if file.is_file())]
    outputs.append(command("why deploy/refused svc/web.shop:80 -n talkative", code=2).stderr)
    assert len(outputs) > 10
    assert [text for text in outputs if "hunter2" in text] == []

    # A pod that fails its probes gets a minute's grace, so the snapshot is replayed as if that had passed.
    snapshot = json.loads((run.folder / "snapshot.json").read_text())
    snapshot["inventory"]["taken"] += 60
    (later := run.folder.with_name("later.json")).write_text(json.dumps(snapshot))
    summaries = {one["where"][0]: one["summary"] for one in run_map(f"--from {later}").report["findings"]}
    for name, words in STILL_TOLD.items():
        assert words in summaries[f"workload/talkative/{name}"]
