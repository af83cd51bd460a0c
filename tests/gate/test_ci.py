"""The GitHub Action and the examples. No runner is at hand, so their own scripts are run as one would run them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from netprobe.cli.config import read_config
from tests import recorded
from tests.conftest import ROOT
from tests.running import FILES, netprobe

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SURVEY = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "map")
UPLOAD = ACTION["runs"]["steps"][-1]
GITLAB_JOB = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())["netprobe"]
REPORT_FILES = {name for name in FILES if not name.startswith(".")}
BROKEN = recorded.snapshot_of("selector-typo")
# A Service and a node's address in that recording.
REAL_NAMES = ("catalog", "10.77.0.11")


def expand(text, context):
    """As the runner does, for expressions that are one name. A name that isn't set is empty."""
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context.get(found[1], ""), text)


class Step:
    """One use of the action, in the folder `job`."""

    def __init__(self, job, context):
        self.job, self._context = job, context
        self._runner = Path(tempfile.mkdtemp(dir=job.parent))
        variables = {name: expand(text, context) for name, text in SURVEY["env"].items()}
        variables |= {"RUNNER_TEMP": job.parent, "GITHUB_JOB": "deploy"}
        variables |= {"GITHUB_OUTPUT": self._runner / "outputs", "GITHUB_STEP_SUMMARY": self._runner / "summary"}
        (self._runner / "summary").touch()
        words = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", SURVEY["run"]]
        self.process = subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=job, env=os.environ | variables
        )

    def finish(self):
        self.log = self.process.communicate(timeout=120)[0]
        self.summary = (self._runner / "summary").read_text()
        outputs = dict(line.split("=", 1) for line in (self._runner / "outputs").read_text().splitlines())
        context = self._context | {f"steps.map.outputs.{name}": value for name, value in outputs.items()}
        self.outputs = {name: expand(output["value"], context) for name, output in ACTION["outputs"].items()}
        self.result = (self.process.returncode, self.outputs["exit-code"], self.outputs["verdict"])
        self.artifact_name = expand(UPLOAD["with"]["name"], context)
        self.uploaded = files_in(self.job / expand(UPLOAD["with"]["path"], context)) if self.artifact_name else {}
        return self

    def showing(self, *names):
        """What is published that holds any of the names."""
        published = self.uploaded | {"log": self.log.encode(), "summary": self.summary.encode()}
        return {place for place, content in published.items() if any(name.encode() in content for name in names)}


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_kubeconfig(path, server):
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
    }
    path.write_text(yaml.safe_dump(kubeconfig))
    return str(path)


@pytest.fixture
def start_action(tmp_path):
    (tmp_path / "netprobe").symlink_to(Path(sys.executable).parents[1])
    (tmp_path / "job").mkdir()

    def start(private="true", **inputs):
        given = {name: declared["default"] for name, declared in ACTION["inputs"].items()} | inputs
        context = {f"inputs.{name}": value for name, value in given.items()}
        return Step(tmp_path / "job", context | {"github.event.repository.private": private})

    return start


@pytest.fixture
def run_action(start_action):
    return lambda **settings: start_action(**settings).finish()


@pytest.mark.parametrize(("name", "code", "verdict"), [("healthy", 0, "healthy"), ("tunnel-filtered", 1, "broken")])
def test_the_action_passes_on_the_exit_code_and_keeps_its_inputs_as_text(name, code, verdict, run_action):
    out = "a b; $(touch ran) 'c"
    step = run_action(arguments=f"--from\n{recorded.snapshot_of(name)}\n", out=out, artifact="$(touch ran)")
    first, *_, last = step.log.splitlines()
    assert (step.result, step.artifact_name) == ((code, str(code), verdict), "$(touch ran)")
    assert {path.name for path in step.job.iterdir()} == {out}
    assert step.summary == (step.job / out / "summary.md").read_text()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"


@pytest.mark.parametrize(
    ("inputs", "says"),
    [({"namespaces": "shop, jobs\nBig"}, "'Big' is not a namespace's name"), ({"redact": "no"}, "auto, true or false")],
)
def test_bad_usage_is_named_and_uploads_no_earlier_report(inputs, says, run_action, tmp_path):
    netprobe("map", "--from", BROKEN, cwd=tmp_path / "job")
    step = run_action(private="false", **inputs)
    assert (step.result, says in step.log, step.uploaded) == ((2, "2", ""), True, {})


@pytest.mark.parametrize("settings", [{"private": "false"}, {"private": ""}, {"redact": "true"}], ids=str)
def test_a_public_repository_publishes_no_real_name(settings, run_action):
    step = run_action(arguments=f"--from={BROKEN}", **settings)
    assert step.showing(*REAL_NAMES) == set()
    assert (step.result, set(step.uploaded)) == ((1, "1", "broken"), REPORT_FILES)
    assert step.showing("service-selector-mismatch") >= {"log", "summary", "report.json", "junit.xml"}


@pytest.mark.parametrize("settings", [{"private": "true"}, {"private": "false", "redact": "false"}], ids=str)
def test_a_private_repository_keeps_the_names(settings, run_action):
    step = run_action(arguments=f"--from={BROKEN}", **settings)
    assert step.showing(*REAL_NAMES) >= {"log", "summary", "snapshot.json", "report.html"}


def test_a_step_can_be_the_next_ones_baseline_and_each_has_its_own_artifact(run_action):
    before = run_action(private="false", arguments=f"--from={BROKEN}", **{"fail-on": "never"})
    after = run_action(private="false", arguments=f"--from={BROKEN}", baseline="reports/latest/report.json")
    assert before.result == after.result == (0, "0", "broken")
    assert json.loads(after.uploaded["report.json"])["findings"][0]["standing"] == "known"
    assert before.artifact_name != after.artifact_name
    assert re.fullmatch(r"netprobe-report-deploy-0-\w{8}", after.outputs["artifact-name"])
    assert after.showing(*REAL_NAMES) == set()


def test_an_empty_artifact_name_uploads_nothing(run_action):
    step = run_action(arguments=f"--from={BROKEN}", artifact="")
    assert (step.result, step.artifact_name) == ((1, "1", "broken"), "")


@pytest.mark.parametrize("private", ["true", "false"])
def test_a_failed_run_uploads_only_its_own_report(private, run_action, tmp_path):
    netprobe("map", "--from", BROKEN, cwd=tmp_path / "job")
    (tmp_path / "job/reports/latest/notes.txt").write_text("mine")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{closed.getsockname()[1]}/zanzibar"
        step = run_action(private=private, kubeconfig=write_kubeconfig(tmp_path / "kubeconfig", server), wait="1s")
    assert (step.result, set(step.uploaded), step.showing(*REAL_NAMES)) == ((2, "2", ""), REPORT_FILES, set())
    assert "can't reach the API server" in step.log
    assert bool(step.showing("zanzibar")) == (private == "true")


def test_a_cancelled_job_still_has_its_report(start_action, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        server = f"http://127.0.0.1:{silent.getsockname()[1]}"
        step = start_action(private="false", kubeconfig=write_kubeconfig(tmp_path / "kubeconfig", server))
        with silent.accept()[0]:
            step.process.send_signal(signal.SIGTERM)
            assert "The survey was interrupted" in step.finish().log
    assert (step.result, set(step.uploaded)) == ((3, "3", "inconclusive"), REPORT_FILES)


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


@pytest.mark.parametrize("visibility", ["private", "internal", "public", ""])
def test_the_gitlab_job_leaves_its_files_and_shows_names_only_in_a_private_project(visibility, tmp_path):
    shutil.copy(ROOT / "examples/netprobe.yaml", tmp_path)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PAY_API_KEY": "key"}
    variables |= {"CI_PROJECT_VISIBILITY": visibility}
    script = "\n".join(GITLAB_JOB["script"])
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.returncode, "no kubeconfig found" in done.stderr) == (2, True)
    [folder] = GITLAB_JOB["artifacts"]["paths"]
    uploaded = files_in(tmp_path / folder)
    # The configuration names that namespace.
    assert (b"shop" in b"".join(uploaded[name] for name in ("snapshot.json", "junit.xml"))) == (visibility == "private")
    assert ("/nonexistent" in done.stderr) == (visibility == "private")
    assert set(uploaded) == REPORT_FILES
    assert (tmp_path / GITLAB_JOB["artifacts"]["reports"]["junit"]).exists()


def test_the_examples_waiver_names_one_of_its_expectations():
    gate = read_config(ROOT / "examples/netprobe.yaml", with_secrets=False).gate
    assert [waiver.id for waiver in gate.waivers] == [gate.expectations[2].id]
