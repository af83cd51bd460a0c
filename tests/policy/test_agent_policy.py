"""`map --agent-policy` admits the agents, and changes the answer for no one else."""

from dataclasses import replace
from itertools import permutations

import pytest
import yaml

from netprobe.diagnose.diagnosis import diagnose
from netprobe.model.flow import Flow, FlowEnd
from netprobe.model.index import Index
from netprobe.model.inventory import Pod
from netprobe.model.snapshot import Network
from netprobe.policy.agents import POD_AGENT_LABELS, SHARED_POD_AGENT_LABELS, AgentJudge
from netprobe.policy.fixes.agents import write_agent_policy
from netprobe.policy.judge import Judge
from tests import recorded
from tests.diagnosis.simulation import agents_of, cluster, survey
from tests.diagnosis.test_policies import DENY, NOT_EVALUATED, enforced, ruled
from tests.policy.world import app, thing
from tests.running import netprobe

OF_APP = {"namespaces": {"matchLabels": {"kubernetes.io/metadata.name": "app"}}}
REFUSING = {"subject": OF_APP, "ingress": [{"action": "Deny", "from": [{"namespaces": {}}]}]}
CLOSED = {
    "default deny": [DENY],
    "one workload": [thing("NetworkPolicy", "app/one", {"podSelector": app("s1")})],
    "shut in": [DENY, thing("NetworkPolicy", "netprobe/deny", {"policyTypes": ["Ingress", "Egress"]})],
    "admin": [thing("AdminNetworkPolicy", "closed", REFUSING | {"priority": 9})],
    "baseline": [thing("BaselineAdminNetworkPolicy", "default", REFUSING)],
}


def surveyed(*documents):
    """A survey whose probes from pods fail wherever the policies deny them."""
    inventory = ruled(*documents)
    agents = AgentJudge(Index(inventory, agents_of(inventory)), "netprobe")
    return survey(inventory, lambda check: check.source.network is Network.POD and agents.shuts_out(check))


def failures(snapshot):
    return [seen.check for seen in snapshot.observations if not all(result.ok for result in seen.results)]


@pytest.mark.parametrize("documents", CLOSED.values(), ids=CLOSED)
def test_every_probe_then_passes_and_nothing_else_changes(documents):
    before = surveyed(*documents)
    after = surveyed(*documents, *yaml.safe_load_all(write_agent_policy(before)))
    assert (bool(failures(before)), failures(after)) == (True, [])
    judges, pods = (Judge(before.inventory), Judge(after.inventory)), [FlowEnd.of(pod) for pod in cluster().pods]
    stranger = FlowEnd.of(Pod("other", "mimic", "workload/other/mimic", labels=POD_AGENT_LABELS))
    for client, server in permutations((*pods, stranger, FlowEnd(addresses=("203.0.113.1",))), 2):
        assert len({judge.judge(Flow(client, server, 8001)).ruling.answer for judge in judges}) == 1
    temporary = FlowEnd.of(Pod("netprobe", "agent", "workload/netprobe/agent", labels=SHARED_POD_AGENT_LABELS))
    assert [judges[1].judge(Flow(temporary, pods[2], port)).ruling.answer for port in (8001, 22)] == ["allow", "deny"]


def test_it_needs_no_probes():
    taken = surveyed(DENY)
    assert write_agent_policy(replace(taken, agents=(), observations=())) == write_agent_policy(taken)


@pytest.mark.parametrize(
    ("documents", "comment"),
    [
        ([], "No network policy keeps"),
        ([NOT_EVALUATED], "may still be kept out"),
        (
            [thing("AdminNetworkPolicy", "first", REFUSING | {"priority": 0})],
            "No policy can be put ahead of adminnetworkpolicy/first",
        ),
    ],
)
def test_with_no_manifest_it_says_why(documents, comment):
    text = write_agent_policy(surveyed(*documents))
    assert (list(yaml.safe_load_all(text)), comment in text) == ([], True)


def test_the_report_mentions_it_once():
    own = thing("NetworkPolicy", "app/own", {"podSelector": app("s1"), "ingress": [{"ports": [{"port": 1}]}]})
    reasons = {gap.why for gap in diagnose(survey(ruled(DENY, own), enforced)).untested if "kept out" in gap.why}
    assert sorted("--agent-policy" in reason for reason in reasons) == [False, True]


def test_the_command_prints_only_manifests_and_writes_no_report(tmp_path):
    asking = ("map", "--agent-policy", "--from", recorded.snapshot_of("denied-on-purpose@kube-router"))
    done = netprobe(*asking, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    assert {manifest["kind"] for manifest in yaml.safe_load_all(done.stdout)} == {"NetworkPolicy"}
    refused = netprobe(*asking, "--redact", cwd=tmp_path)
    assert (refused.returncode, "--redact has no effect with --agent-policy" in refused.stderr) == (2, True)
