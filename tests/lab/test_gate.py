"""The gate, on the real cluster."""

import json
import shlex

import pytest

from lab.extra import Extra
from lab.faults import Site
from lab.scenarios import SCENARIOS

pytestmark = pytest.mark.lab
SECRETS = ("Qu3rySecret", "He4derSecret", "T0kenSecret", "hunter2")
CONFIG = """
x-web: &web {namespace: shop, from: deploy/web}
targets:
  - {url: "http://web.shop/?key=Qu3rySecret", headers: {X-Key: {env: KEY}}, tokenFile: token, from: pool=gpu}
  - {url: "http://catalog.shop/", method: HEAD}
expectations:
  - {<<: *web, name: passed by a Service, mustReach: "svc/ledger:9090", maxLatency: 1s, maxLoss: 10%}
  - {<<: *web, name: passed by pods, mustReach: "deploy/catalog:8081"}
  - {<<: *web, name: passed by a URL, mustReach: "http://catalog/items"}
  - {<<: *web, name: passed by a policy, mustNotReach: {namespace: extra, pods: app=extra}}
  - {name: passed by silence, from: {nodes: pool=gpu}, mustNotReach: svc/extra, namespace: extra}
  - {name: passed between nodes, mustReach: {nodes: all}, maxLoss: 5%}
  - {name: passed from hosts, from: {hosts: all}, mustReach: {nodes: all}}
  - {<<: *web, name: passed to a node, mustReach: node/n1}
  - {name: failed too slow, from: {nodes: pool=gpu}, mustReach: {nodes: pool=general}, maxLatency: 1us}
  - {<<: *web, name: failed open, mustNotReach: deploy/ledger}
  - {name: unknown if alive, mustNotReach: "tcp://$node_address:9"}
waivers:
  - {id: "expectation-failed:failed-open", reason: the policy is to come, expires: 9999-01-01}
"""


def everything_in(run):
    return b"".join(path.read_bytes() for path in run.folder.iterdir()).decode("latin-1") + run.stdout + run.stderr


def test_expectations_are_probed_and_no_secret_is_reported(lab, run_map, tmp_path):
    site = Site(lab, lab.node("n2"))
    (tmp_path / "netprobe.yaml").write_text(CONFIG.replace("$node_address", site.node.address))
    (tmp_path / "token").write_text("T0kenSecret")
    with SCENARIOS["denied-on-purpose"].injected(site):
        run = run_map("--config netprobe.yaml", KEY="He4derSecret")
    checked = run.report["gate"]["expectations"]
    assert [one["result"] for one in checked] == [one["name"].split()[0] for one in checked]
    # The lab's server knows only GET, so its 501 shows that the method was sent.
    assert {one["id"]: one["standing"] for one in run.report["findings"]} == {
        "http-error:url/http://catalog.shop/": "new",
        "expectation-failed:failed-too-slow": "new",
        "expectation-failed:failed-open": "waived",
    }
    assert ["workload/shop/web", "workload/shop/ledger"] in [one["where"] for one in run.report["findings"]]
    [reach] = [one for one in run.report["paths"] if one["to"] == "url/http://web.shop/?key=WITHHELD"]
    assert (run.code, reach["open"]) == (1, ["node/n3", "node/n4"])
    assert [secret for secret in SECRETS if secret in everything_in(run)] == []

    public = run_map(f"--from {shlex.quote(str(run.folder))} --redact")
    names = ("shop", "catalog", "ledger", "policy is to come", site.node.address)
    assert [name for name in names if name in everything_in(public)] == []
    replay = run_map(f"--from {shlex.quote(str(public.folder))}")
    assert [one["cause"] for one in replay.report["findings"]] == [one["cause"] for one in run.report["findings"]]


def test_waiting_ends_with_the_repair_or_the_deadline(lab, start_map, run_map, command):
    with SCENARIOS["selector-typo"].injected(Site(lab, lab.nodes[0])):
        late = run_map("--wait 1s")
        process, finish = start_map("--wait 2m")
        assert any("waiting" in line and "service-selector-mismatch" in line for line in process.stderr)
    mended = finish()
    assert (late.code, mended.code, mended.report["findings"]) == (1, 0, [])
    changes = json.loads(command(f"diff {late.folder} {mended.folder} --format json").stdout)
    assert [one["cause"] for one in changes["healed"]] == ["service-selector-mismatch"]
    assert "service/shop/catalog" in [one["to"] for one in changes["opened"]]


def test_waiting_does_not_pass_a_deploy_that_is_still_starting(lab, start_map):
    site, extra = Site(lab, lab.nodes[0]), Extra()
    probe = {"readinessProbe": {"tcpSocket": {"port": 8080}, "initialDelaySeconds": 15, "periodSeconds": 1}}
    patch = {"spec": {"template": {"spec": {"containers": [{"name": "server", **probe}]}}}}
    try:
        extra.apply(site)
        lab.kubectl(f"-n extra patch deployment extra --patch {shlex.quote(json.dumps(patch))}")
        run = start_map("--wait 2m")[1]()
        lab.kubectl("-n extra rollout status deployment/extra --timeout=1s")
    finally:
        extra.undo(site)
    assert (run.code, "pods of extra/extra are starting" in run.stderr) == (0, True)
