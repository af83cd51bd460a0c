"""`netprobe why` on the real cluster. Where there is a mesh, it is the stand-in for Linkerd's proxy."""

import json

import pytest

from lab.extra import Extra
from lab.faults import Site
from lab.layout import OUTSIDE_ADDRESS
from lab.scenario import Scenario
from lab.scenarios import SCENARIOS
from lab.shell import wait_for
from tests.lab.conftest import leftovers
from tests.manual import blocks

pytestmark = pytest.mark.lab


@pytest.fixture
def why(lab, command):
    def ask(arguments, code):
        done = command(f"why {arguments} --format json", code)
        assert leftovers(lab) == []
        answer = json.loads(done.stdout)
        steps = {step["name"]: step for step in answer["steps"]}
        return steps, answer["findings"], done.stderr

    return ask


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("deploy/web http://catalog/items -n shop", "name egress-policy cluster-ip endpoint ingress-policy mesh http"),
        ("node/n1 deploy/ledger -n shop", "egress-policy endpoint ingress-policy mesh grpc"),
        ("node/n1 svc/catalog -n shop", "egress-policy cluster-ip endpoint ingress-policy mesh http"),
    ],
)
def test_a_healthy_path(why, arguments, names):
    steps, findings, _ = why(arguments, 0)
    assert (findings, {name: step["result"] for name, step in steps.items()}) == (
        [],
        dict.fromkeys(names.split(), "ok"),
    )


def test_a_step_that_policy_hides_from_the_agent_is_tested_by_attaching(lab, why):
    with SCENARIOS["mesh-denies-on-purpose"].injected(Site(lab, lab.nodes[0])):
        steps, _, _ = why("deploy/worker svc/master:8080 -n extra", 3)
        assert (steps["grpc"]["result"], "--attach" in steps["grpc"]["to_test"]) == ("untested", True)
        steps, _, _ = why("deploy/worker svc/master:8080 -n extra --attach", 0)
        assert {step["result"] for step in steps.values()} == {"ok"}


def test_a_certificate_is_a_step(why):
    steps, findings, _ = why("deploy/web https://kubernetes.default -n shop", 1)
    assert (steps["endpoint"]["result"], steps["tls"]["result"]) == ("ok", "failed")
    assert [finding["cause"] for finding in findings] == ["tls-invalid"]


def test_attaching_to_a_crashing_pod_shows_its_own_denial_and_the_fix_applies(lab, why, run_map):
    with SCENARIOS["worker-denied-by-mesh"].injected(Site(lab, lab.nodes[0])):
        steps, (finding,), said = why("ds/worker svc/master:8080 -n extra --attach", 1)
        assert (finding["cause"], finding["basis"]) == ("mesh-denied", "observed")
        assert "the mesh proxy's own denial" in steps["grpc"]["detail"]
        assert said.index("stays in the pod's spec") < said.index("probing from inside")

        def exit_codes():
            boxes = (
                box for pod in lab.get("-n extra pods") for box in pod["status"].get("ephemeralContainerStatuses", [])
            )
            return [box["state"].get("terminated", {}).get("exitCode") for box in boxes]

        wait_for("the ephemeral container to exit", lambda: exit_codes() == [0], 20)
        assert lab.get("namespace extra")[0]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
        assert not lab.get("-n extra authorizationpolicies")
        lab.kubectl("apply -f -", finding["fix"])
        try:
            assert "mesh-denied" not in [one["cause"] for one in run_map("--read-only").report["findings"]]
        finally:
            lab.kubectl("delete -f -", finding["fix"])


def test_attaching_takes_the_pods_own_proxy_settings(lab, why):
    proxied = Extra(env=[("HTTP_PROXY", "http://me:hunter2@$outside:81"), ("NO_PROXY", ".example.com")])
    with Scenario("", "", [proxied], []).injected(Site(lab, lab.nodes[1])):
        _, findings, _ = why("deploy/extra http://web.shop -n extra --attach", 1)
        assert ([one["cause"] for one in findings], "hunter2" in json.dumps(findings)) == (["proxy-env"], False)
        assert "Add web.shop to its NO_PROXY" in findings[0]["summary"]
        _, (finding,), _ = why(f"deploy/extra http://{OUTSIDE_ADDRESS}:6443 -n extra --attach", 1)
        assert (finding["cause"], finding["where"]) == ("endpoint-unreachable", [f"url/{OUTSIDE_ADDRESS}:81"])
        steps, _, _ = why("deploy/extra http://web.shop -n extra", 3)
        assert steps["proxy"]["result"] == "unknown"


@pytest.fixture
def exec_only(lab, tmp_path):
    """The kubeconfig of an account that may survey and exec, but not add ephemeral containers."""
    manifest = blocks("docs/permissions.md", "yaml")[0]
    lab.kubectl("apply -f -", manifest)
    lab.kubectl("create clusterrole exec-only --verb=get,create --resource=pods,pods/exec")
    lab.kubectl("create clusterrolebinding exec-only --clusterrole=exec-only --serviceaccount=netprobe:netprobe-survey")
    config = json.loads(lab.kubectl("config view --raw --flatten --minify -o json"))
    config["users"][0]["user"] = {"token": lab.kubectl("-n netprobe create token netprobe-survey").strip()}
    (tmp_path / "config").write_text(json.dumps(config))
    yield tmp_path / "config"
    lab.kubectl("delete clusterrolebinding/exec-only clusterrole/exec-only clusterrolebinding/netprobe-survey")


def test_without_ephemeral_containers_it_attaches_by_exec_if_there_is_room(lab, command, exec_only):
    asking = f"why deploy/extra http://web.shop -n extra --attach --kubeconfig {exec_only}"

    def limit_memory(size):
        lab.kubectl(f"-n extra set resources deploy/extra --limits=memory={size} --requests=memory=1Mi")
        lab.kubectl("-n extra rollout status deploy/extra")
        wait_for("the old pod to go", lambda: len(lab.get("-n extra pods -l app=extra")) == 1, 60)

    with Scenario("", "", [Extra()], []).injected(Site(lab, lab.nodes[1])):
        limit_memory("200Mi")
        assert "probed from inside extra-" in command(asking).stdout
        (pod,) = lab.get("-n extra pods -l app=extra")
        assert ("ephemeralContainers" in pod["spec"], pod["status"]["containerStatuses"][0]["restartCount"]) == (
            False,
            0,
        )
        limit_memory("66Mi")
        said = command(asking, 3).stdout
        assert ("leaves less than 64 MiB" in said, "pods/ephemeralcontainers" in said) == (True, True)
