"""The GitHub Action and the examples. No runner is at hand, so their own scripts are run as one would run them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from netprobe.cli.config import read_config
from tests import recorded
from tests.conftest import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SURVEY = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "map")


@pytest.fixture
def start_action(tmp_path):
    (tmp_path / "netprobe").symlink_to(Path(sys.executable).parents[1])

    def start(**inputs):
        given = {name: one["default"] for name, one in ACTION["inputs"].items()} | inputs
        variables = {name: given[text.strip("${} ").removeprefix("inputs.")] for name, text in SURVEY["env"].items()}
        runner = {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary"}
        words = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", SURVEY["run"]]
        (tmp_path / "job").mkdir()
        settings = {"cwd": tmp_path / "job", "env": os.environ | runner | variables}
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **settings)

    return start


@pytest.mark.parametrize(("name", "code", "verdict"), [("healthy", 0, "healthy"), ("tunnel-filtered", 1, "broken")])
def test_the_action_passes_on_the_exit_code_and_keeps_its_inputs_as_text(name, code, verdict, start_action, tmp_path):
    out = "a b; $(touch ran) 'c"
    process = start_action(arguments=f"--from\n{recorded.snapshot_of(name)}\n", out=out)
    first, *_, last = process.communicate(timeout=120)[0].splitlines()
    job = tmp_path / "job"
    assert (process.returncode, (job / "outputs").read_text()) == (code, f"exit-code={code}\nverdict={verdict}\n")
    assert {path.name for path in job.iterdir()} == {out, "outputs", "summary"}
    assert (job / "summary").read_text() == (job / out / "summary.md").read_text()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"


def test_the_action_splits_its_namespaces(start_action, tmp_path):
    process = start_action(namespaces="shop, jobs\nBig")
    assert "'Big' is not a namespace's name" in process.communicate(timeout=120)[0]
    assert (process.returncode, (tmp_path / "job/outputs").read_text()) == (2, "exit-code=2\n")


def test_a_cancelled_job_still_has_its_report(start_action, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{silent.getsockname()[1]}"}}],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        process = start_action(kubeconfig=str(tmp_path / "kubeconfig"))
        with silent.accept()[0]:
            process.send_signal(signal.SIGTERM)
            assert "The survey was interrupted" in process.communicate(timeout=120)[0]
    assert (tmp_path / "job/outputs").read_text() == "exit-code=3\nverdict=inconclusive\n"
    assert (process.returncode, (tmp_path / "job/reports/latest/report.html").exists()) == (3, True)


def test_actionlint_passes_the_action_its_steps_and_the_example(run_tool, tmp_path):
    """It reads an action only through a workflow that uses it, and steps only in a workflow."""
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    example = (ROOT / "examples/github-workflow.yml").read_text().replace("OWNER/netprobe@v0.1.0", "./")
    (workflows / "example.yml").write_text(example)
    call = {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.safe_dump({"on": {"workflow_call": call}, "jobs": {"steps": job}}))
    assert run_tool("actionlint", cwd=tmp_path) == ""
    (workflows / "example.yml").write_text(example.replace("wait:", "wiat:"))
    run_tool("actionlint", cwd=tmp_path, check=False)


@pytest.mark.parametrize(
    ("schema", "file"), [("github-actions", "action.yml"), ("gitlab-ci", "examples/gitlab-ci.yml")]
)
def test_the_vendors_schemas_accept_them(schema, file):
    words = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", schema, ROOT / file]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_gitlab_job_leaves_the_files_that_it_names(tmp_path):
    job = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())["netprobe"]
    shutil.copy(ROOT / "examples/netprobe.yaml", tmp_path)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PAY_API_KEY": "key"}
    done = subprocess.run(["sh", "-ec", *job["script"]], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.returncode, "no kubeconfig found" in done.stderr) == (2, True)
    assert all(
        (tmp_path / path).exists() for path in (*job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"])
    )


def test_the_examples_waiver_names_one_of_its_expectations():
    gate = read_config(ROOT / "examples/netprobe.yaml", with_secrets=False).gate
    assert [waiver.id for waiver in gate.waivers] == [gate.expectations[2].id]
