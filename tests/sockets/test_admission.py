"""Where admission refuses hostPID, the host agent goes without it. The API server is real, and has no controllers."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from lab.shell import wait_for
from netprobe.kube.agents.fleet import Fleet
from netprobe.kube.agents.manifests import Run
from netprobe.kube.agents.temporary import Temporary
from netprobe.kube.client.api import connect
from netprobe.kube.client.kubeconfig import find_context
from netprobe.model.inventory import Node
from tests.running import netprobe
from tests.watching.conftest import control_plane  # noqa: F401

WEBHOOK = 'Error creating: admission webhook "guard.example.com" denied the request: no'
POD_SECURITY = 'Error creating: pods "a" is forbidden: violates PodSecurity "baseline:latest": host namespaces'


@pytest.fixture
def cluster(control_plane, tmp_path):  # noqa: F811
    class Driver:
        kubeconfig = str(control_plane.kubeconfig)
        kubectl = staticmethod(control_plane.kubectl)

        def create(self, manifest):
            (tmp_path / "object.json").write_text(json.dumps(manifest))
            self.kubectl("create", "-f", tmp_path / "object.json")

        def host_agents(self, namespace):
            items = json.loads(self.kubectl("-n", namespace, "get", "daemonsets", "-o", "json"))["items"]
            return [item for item in items if item["spec"]["template"]["spec"].get("hostNetwork")]

        def refuse_pods_of(self, daemon_set, message):
            """Record what the DaemonSet controller would."""
            meta = daemon_set["metadata"]
            about = {"kind": "DaemonSet", **{key: meta[key] for key in ("name", "namespace", "uid")}}
            event = {"apiVersion": "v1", "kind": "Event", "type": "Warning", "reason": "FailedCreate"}
            event |= {"metadata": {"generateName": "e-", "namespace": meta["namespace"]}, "involvedObject": about}
            self.create(event | {"message": message, "lastTimestamp": f"{datetime.now(UTC):%FT%TZ}"})

    yield Driver()
    control_plane.kubectl("delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--all")
    control_plane.kubectl("delete", "daemonsets,events", "--all", "--all-namespaces")


def has_host_pid(daemon_sets):
    return [item["spec"]["template"]["spec"].get("hostPID", False) for item in daemon_sets]


def install(cluster, *flags):
    done = netprobe("install", "--image", "a", "--no-wait", "--kubeconfig", cluster.kubeconfig, *flags)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_install_says_when_the_agent_gains_or_loses_host_pid(cluster):
    install(cluster, "--no-sockets")
    assert "giving the host-network agent hostPID" in install(cluster)
    assert has_host_pid(cluster.host_agents("netprobe")) == [True]
    assert "taking hostPID" in install(cluster, "--no-sockets")
    assert has_host_pid(cluster.host_agents("netprobe")) == [False]


def test_install_goes_without_host_pid_if_the_pods_are_refused(cluster):
    words = ["install", "--image", "a", "--no-wait", "--kubeconfig", cluster.kubeconfig]
    with subprocess.Popen([sys.executable, "-m", "netprobe", *words], stderr=subprocess.PIPE, text=True) as process:
        wait_for("the DaemonSet", lambda: cluster.host_agents("netprobe"))
        cluster.refuse_pods_of(cluster.host_agents("netprobe")[0], WEBHOOK)
        assert "guard.example.com), so it goes without hostPID" in process.communicate()[1]
    assert (process.returncode, has_host_pid(cluster.host_agents("netprobe"))) == (0, [False])


@pytest.mark.parametrize(("run_id", "message", "is_retried"), [("1", WEBHOOK, True), ("2", POD_SECURITY, False)])
async def test_a_survey_tries_again_without_host_pid_where_that_may_help(cluster, run_id, message, is_retried):
    def refuse():
        wait_for("the DaemonSet", lambda: cluster.host_agents("survey"))
        cluster.refuse_pods_of(cluster.host_agents("survey")[0], message)

    async with connect(find_context(cluster.kubeconfig, None)) as api:
        run = Run(run_id, "survey", "python", ("n1",), 60, reads_sockets=True)
        fleet = Fleet(api, Temporary(api, run), [Node("n1", ready="True")], sockets=True)
        await asyncio.gather(fleet.start(8, lambda _: None, hosts_only=True), asyncio.to_thread(refuse))
    [agent] = fleet.agents
    assert has_host_pid(cluster.host_agents("survey")) == [not is_retried]
    assert agent.state.name == ("STARTING" if is_retried else "REFUSED")


# The last test, since a policy stays in force for a moment after it is deleted.
def test_install_goes_without_host_pid_if_the_daemon_set_is_refused(cluster):
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no-host-pid"}}
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["daemonsets"]}
    rule["operations"] = ["CREATE", "UPDATE"]
    policy = {"matchConstraints": {"resourceRules": [rule]}}
    policy["validations"] = [{"expression": "!has(object.spec.template.spec.hostPID)"}]
    cluster.create(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    binding = {"policyName": "no-host-pid", "validationActions": ["Deny"]}
    cluster.create(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    wait_for("the policy to be in force", lambda: "policy no-host-pid" in install(cluster), seconds=60)
    assert has_host_pid(cluster.host_agents("netprobe")) == [False]
