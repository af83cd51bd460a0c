"""What a survey creates, and how it ends."""

import json
import signal
import subprocess

import pytest

from lab.faults import Site
from lab.scenarios import SCENARIOS
from lab.shell import wait_for
from tests.lab.conftest import leftovers
from tests.running import FILES

pytestmark = pytest.mark.lab


def wait_for_agents(lab):
    wait_for("agents", lambda: any(name.startswith("Pod/") for name in leftovers(lab)), 30)


@pytest.mark.quick
def test_two_runs_at_once_and_their_replay(lab, start_map, installed, tmp_path):
    runs = [finish() for _, finish in [start_map("--format json"), start_map("--format json")]]
    assert [(run.code, run.report["untested"]) for run in runs] == [(0, []), (0, [])]
    assert leftovers(lab) == []
    assert runs[0].report["cluster"] | {"probes": 0, "seconds": 0} == {
        "context": "lab",
        "kubernetes": json.loads(lab.kubectl("get --raw /version"))["gitVersion"],
        "cni": "flannel (vxlan)",
        "service_proxy": "kube-proxy (iptables)",
        "mesh": "",
        "nodes": 4,
        "services": 5,
        "probes": 0,
        "seconds": 0,
        "namespaces": [],
    }
    replay = [installed, "map", "--from", runs[0].folder / "snapshot.json", "--format", "json"]
    assert subprocess.run(replay, cwd=tmp_path, capture_output=True, text=True).stdout == runs[0].stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_cleans_up_and_reports(number, lab, start_map):
    process, finish = start_map()
    wait_for_agents(lab)
    process.send_signal(number)
    run = finish()
    assert (run.code, run.report["incomplete"], leftovers(lab)) == (3, "The survey was interrupted.", [])
    assert {path.name for path in run.folder.iterdir()} == FILES


def test_a_run_that_is_out_of_time_is_inconclusive(lab, run_map):
    # No exec gets through to this node, but none has been waited for long enough to say so.
    with SCENARIOS["kubelet-port-filtered"].injected(Site(lab, lab.nodes[0])):
        run = run_map("--timeout 3.9")
    assert (run.code, run.report["findings"], leftovers(lab)) == (3, [], [])
    assert {path.name for path in run.folder.iterdir()} == FILES


def test_a_killed_run_expires(lab, start_map):
    process, finish = start_map("--timeout 10")
    wait_for_agents(lab)
    process.kill()
    finish()
    assert leftovers(lab)
    wait_for("the run to expire", lambda: not leftovers(lab), 90)


def test_read_only_creates_nothing_and_still_finds_what_the_api_shows(lab, run_map):
    assert run_map("--read-only --agent-namespace unmade").code == 3
    with SCENARIOS["selector-typo"].injected(Site(lab, lab.nodes[0])):
        run = run_map("--read-only --agent-namespace unmade")
        elsewhere = run_map("--read-only -n kube-system")
    assert (run.code, [finding["cause"] for finding in run.report["findings"]]) == (1, ["service-selector-mismatch"])
    assert elsewhere.report["findings"] == []
    assert "unmade" not in lab.kubectl("get namespaces")


def test_nodes_and_services_that_are_left_out_are_untested(lab, run_map):
    lab.kubectl("-n shop annotate service ledger netprobe/skip=true")
    try:
        run = run_map("--node-selector pool=gpu --max-nodes 1 -n shop")
    finally:
        lab.kubectl("-n shop annotate service ledger netprobe/skip-")
    assert run.code == 0
    assert sum(gap.startswith("node/") for gap in run.untested) == 3
    assert "service/shop/ledger it is annotated netprobe/skip" in run.untested
    observations = json.loads((run.folder / "snapshot.json").read_text())["observations"]
    services = {seen["check"]["service"] for seen in observations}
    assert "service/shop/web" in services
    assert "service/shop/ledger" not in services


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-n shpo", "Did you mean shop?"),
        ("--node-selector a=b", "matches no node"),
        ("--node-selector '!!'", "malformed"),
    ],
)
def test_a_typo_is_not_a_healthy_cluster(arguments, message, run_map):
    run = run_map(arguments)
    assert (run.code, message in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("image", "message"), [("localhost/absent:1", "couldn't pull its image"), ("localhost/pause:lab", "python3")]
)
def test_a_bad_image_is_named_with_the_fix(image, message, lab, run_map):
    run = run_map(f"--image {image}")
    assert (run.code, run.report["findings"], leftovers(lab)) == (3, [], [])
    assert message in run.stdout
    assert "--image" in run.stdout


@pytest.fixture
def restricted(lab):
    lab.kubectl("create namespace strict")
    lab.kubectl("annotate namespace strict scheduler.alpha.kubernetes.io/node-selector=")
    lab.kubectl("label namespace strict pod-security.kubernetes.io/enforce=restricted")
    yield
    lab.kubectl("delete namespace strict")


@pytest.mark.usefixtures("restricted")
def test_under_restricted_pod_security_the_pod_agents_carry_on(lab, run_map):
    run = run_map("--agent-namespace strict")
    assert run.code == 0
    assert sum("host-network agent was refused" in gap and "PodSecurity" in gap for gap in run.untested) == 4
    with SCENARIOS["tunnel-filtered"].injected(Site(lab, lab.node("n3"))):
        [finding] = run_map("--agent-namespace strict").report["findings"]
    assert (finding["cause"], finding["where"]) == ("overlay-broken", ["node/n3"])


@pytest.mark.usefixtures("restricted")
def test_admission_that_refuses_every_agent(lab, run_map):
    lab.kubectl("-n strict create quota none --hard=pods=0")
    run = run_map("--agent-namespace strict")
    assert (run.code, leftovers(lab)) == (3, [])
    assert "was refused" in run.stdout
    assert "--agent-namespace" in run.stdout
