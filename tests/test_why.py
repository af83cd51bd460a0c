"""`netprobe why`, on recordings of the lab. Where they have a mesh, it is the stand-in for Linkerd's proxy."""

import json
import random
from dataclasses import replace
from itertools import product

import pytest
import yaml
from click.testing import CliRunner

from netprobe.cli import netprobe
from netprobe.diagnose.diagnosis import diagnose
from netprobe.errors import NetprobeError
from netprobe.model.index import Index
from netprobe.model.probe import Outcome, Phase, Result
from netprobe.model.question import read_question
from netprobe.model.snapshot import AgentState, Observation
from netprobe.parsing.fields import Fields
from netprobe.policy.reading import read_item
from netprobe.report.documents import load_snapshot
from netprobe.why.focus import focus
from netprobe.why.probing import beyond_the_sweep, by_likelihood_of_failing
from tests import recorded
from tests.reports.samples import NAMES

WORKER = "worker svc/master -n extra"
QUESTIONS_OF_EACH = 8


def run(recording, arguments):
    words = ["why", *arguments.split(), "--from", str(recorded.snapshot_of(recording))]
    result = CliRunner().invoke(netprobe, words, catch_exceptions=False, standalone_mode=False)
    return result.return_value, result.stdout


def walk(recording, arguments):
    code, text = run(recording, f"{arguments} --format json")
    answer = json.loads(text)
    assert code == {"healthy": 0, "broken": 1, "inconclusive": 3}[answer["verdict"]]
    return answer


def test_a_healthy_path_has_every_step_in_order():
    answer = walk("healthy", "deploy/catalog svc/ledger -n shop")
    names = ["name", "egress-policy", "cluster-ip", "endpoint", "ingress-policy", "mesh", "grpc"]
    assert [(step["name"], step["result"]) for step in answer["steps"]] == [(name, "ok") for name in names]
    assert (answer["verdict"], answer["findings"]) == ("healthy", [])
    assert all(step["ms"] >= 0 for step in answer["steps"] if step["basis"] == "observed")


@pytest.mark.parametrize(
    ("recording", "arguments", "step", "cause"),
    [
        ("worker-cut-by-network", f"ds/{WORKER}", "endpoint", "overlay-broken"),
        ("worker-denied-by-mesh", f"ds/{WORKER}", "mesh", "mesh-denied"),
        ("worker-not-meshed", f"deploy/{WORKER}", "mesh", "mesh-mtls-required"),
        ("worker-denied-by-policy", f"deploy/{WORKER}", "ingress-policy", "policy-denied"),
        ("denied-on-purpose", "deploy/shop/web svc/extra.extra:80", "ingress-policy", "policy-denied"),
        ("mesh-denies-on-purpose", "deploy/web grpc://master.extra:8080 -n shop", "mesh", "mesh-mtls-required"),
        ("selector-typo", "deploy/web svc/catalog -n shop", "endpoint", "service-selector-mismatch"),
        ("grpc-not-serving", "deploy/web svc/extra/extra -n shop", "grpc", "grpc-not-serving"),
        ("scaled-to-zero", "deploy/web svc/catalog -n shop", "endpoint", "no-endpoints"),
        (
            "pool-loses-api-cluster-ip",
            "deploy/validator svc/default/kubernetes -n extra",
            "cluster-ip",
            "service-proxy-broken",
        ),
    ],
)
def test_it_ends_with_the_one_cause(recording, arguments, step, cause):
    answer = walk(recording, arguments)
    assert [finding["cause"] for finding in answer["findings"]] == [cause]
    assert (step, "failed") in [(one["name"], one["result"]) for one in answer["steps"]]
    text = run(recording, arguments)[1]
    assert text.index("FAILED") < text.index(f"BROKEN  {cause}")


@pytest.mark.parametrize(
    ("recording", "arguments", "verdict"),
    [
        ("selector-typo", "deploy/catalog svc/ledger -n shop", "healthy"),
        ("worker-denied-by-mesh", "deploy/web svc/catalog -n shop", "healthy"),
        ("mesh-denies-on-purpose", f"deploy/{WORKER}", "inconclusive"),
        ("finished-jobs", "deploy/web svc/catalog -n shop", "healthy"),
        ("dns-replica-deaf", "node/n4 svc/default/kubernetes", "healthy"),
        ("healthy", "deploy/web grpc://ledger.shop:9090 -n shop", "healthy"),
        ("policy-not-enforced", f"deploy/{WORKER}", "healthy"),
        ("unknown-policy", "deploy/shop/web svc/extra/master", "inconclusive"),
    ],
)
def test_what_is_off_the_path_or_only_hits_the_agents_is_no_cause(recording, arguments, verdict):
    answer = walk(recording, arguments)
    assert answer["verdict"] == verdict
    assert "failed" not in [step["result"] for step in answer["steps"]]


@pytest.mark.parametrize(
    ("recording", "arguments", "step", "advice"),
    [
        ("denied-on-purpose", "deploy/extra svc/extra -n extra", "endpoint", "--attach in place of --from"),
        ("mesh-denies-on-purpose", f"deploy/{WORKER}", "grpc", "--attach in place of --from"),
        ("node-deleted", "deploy/ledger svc/web -n shop", "cluster-ip", "Give tcp://10.96."),
        ("healthy", "deploy/web http://catalog/items -n shop", "http", "without --from"),
        ("healthy", "deploy/web https://kubernetes.default -n shop", "http", "without --from"),
        ("unusual-services", "deploy/web svc/statsd -n shop", "cluster-ip", "the application's own client"),
    ],
)
def test_an_untested_step_is_inconclusive_and_says_how_to_test_it(recording, arguments, step, advice):
    answer = walk(recording, arguments)
    assert (answer["verdict"], advice in answer["incomplete"]) == ("inconclusive", True)
    assert (step, "untested") in [(found["name"], found["result"]) for found in answer["steps"]]
    assert "HEALTHY" not in run(recording, arguments)[1]


@pytest.mark.parametrize("name", NAMES)
def test_only_a_path_that_was_tested_throughout_is_healthy(name, monkeypatch):
    """For a seeded choice of the questions that the recording can be asked."""
    snapshot = load_snapshot(recorded.snapshot_of(name))
    monkeypatch.setattr("netprobe.report.documents.load_snapshot", lambda _: snapshot)
    inventory = snapshot.inventory
    sources = sorted({pod.workload for pod in inventory.pods if not pod.ending})
    sources += [f"node/{node.name}" for node in inventory.nodes]
    targets = [f"{service.ref}:{port.port}" for service in inventory.services for port in service.ports]
    targets += [*snapshot.targets, "node/n1", "http://catalog.shop/items"]
    senders = {seen.check.source for seen in snapshot.observations}
    agents = {f"netprobe's {sender.network}-network agent on {sender.node}" for sender in senders}
    for source, target in random.Random(name).sample(list(product(sources, targets)), QUESTIONS_OF_EACH):
        answer = walk(name, f"{source} {target}")
        open_steps = [step for step in answer["steps"] if step["result"] in ("untested", "unknown")]
        is_all_ok = {step["result"] for step in answer["steps"]} == {"ok"}
        assert answer["verdict"] != "healthy" or is_all_ok, (source, target)
        assert answer["verdict"] != "inconclusive" or open_steps or snapshot.cut_short, (source, target)
        assert all(step["to_test"] for step in open_steps)
        if answer["verdict"] == "inconclusive":
            assert all(step["to_test"] in answer["incomplete"] for step in open_steps)
        assert answer["probed_from"] in (agents if answer["verdict"] == "healthy" else {*agents, "nowhere"})


@pytest.mark.parametrize(
    ("recording", "arguments"),
    [("foreign-nodes", "node/win-1 svc/kubernetes"), ("healthy", "node/n2 tcp://10.9.9.9:1")],
)
def test_no_agent_is_named_that_did_not_probe_the_path(recording, arguments):
    assert walk(recording, arguments)["probed_from"] == "nowhere"
    assert "agent on" not in run(recording, arguments)[1].partition("INCONCLUSIVE")[0]


def with_more_endpoints(snapshot, count):
    def grown(service):
        [port] = service.ports
        more = (replace(port.endpoints[0], address=f"10.244.1.{100 + number}", pod="") for number in range(count))
        return replace(service, ports=(replace(port, endpoints=(*port.endpoints, *more)),))

    services = (grown(service) if service.name == "catalog" else service for service in snapshot.inventory.services)
    return replace(snapshot, inventory=replace(snapshot.inventory, services=tuple(services)))


def test_an_unprobed_endpoint_is_not_hidden_behind_many_that_work(monkeypatch):
    snapshot = with_more_endpoints(load_snapshot(recorded.snapshot_of("healthy")), 20)
    inventory, route = focus(snapshot.inventory, read_question("deploy/web", "svc/catalog", "shop"))
    planned = beyond_the_sweep(Index(inventory, snapshot.agents), route)
    probed = [Observation(check, (Result(Outcome.OK, Phase.CONNECT, connected=True),)) for check in planned]
    verdicts = []
    for left_out in ("", "10.244.1.119"):
        kept = (seen for seen in probed if seen.check.probe.host != left_out)
        replayed = replace(snapshot, observations=(*snapshot.observations, *kept))
        monkeypatch.setattr("netprobe.report.documents.load_snapshot", lambda _, replayed=replayed: replayed)
        verdicts.append(walk("healthy", "deploy/web svc/catalog -n shop")["verdict"])
    assert verdicts == ["healthy", "inconclusive"]


def test_the_path_is_walked_from_a_replica_whose_agent_runs():
    snapshot = load_snapshot(recorded.snapshot_of("healthy"))
    inventory, route = focus(snapshot.inventory, read_question("deploy/web", "svc/catalog", "shop"))
    for pod in (pod for pod in inventory.pods if pod.workload == route.client):
        agents = [
            replace(one, state=AgentState.NO_IMAGE) if one.vantage.node == pod.node else one for one in snapshot.agents
        ]
        assert by_likelihood_of_failing(Index(inventory, agents), route, ())[0].pod.node != pod.node


@pytest.mark.parametrize("recording", ["worker-denied-by-mesh", "worker-not-meshed", "worker-denied-by-policy"])
def test_each_denials_fix_ends_it(recording):
    snapshot = load_snapshot(recorded.snapshot_of(recording))
    (denial,) = diagnose(snapshot).findings
    rules = snapshot.inventory.rules.applying(read_item(Fields(one)) for one in yaml.safe_load_all(denial.fix))
    after = diagnose(replace(snapshot, inventory=replace(snapshot.inventory, rules=rules)))
    assert denial.cause not in [finding.cause for finding in after.findings]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("web svc/catalog", "neither KIND/NAME nor a URL"),
        ("svc/web svc/catalog", "can't be a source"),
        ("deploy/wbe svc/catalog -n shop", "Did you mean web?"),
        ("deploy/web svc/catalog", "the namespace default has no deployment 'web'"),
        ("sts/web svc/catalog -n shop", "is a Deployment"),
        ("deploy/web svc/catalog:81 -n shop", "Its ports are 80"),
        ("deploy/web svc/catalog:70000 -n shop", "from 1 to 65535"),
        ("deploy/web http://me:hunter2@catalog -n shop", "holds credentials"),
    ],
)
def test_a_wrong_question_is_named(arguments, says):
    with pytest.raises(NetprobeError) as caught:
        run("healthy", arguments)
    assert (says in str(caught.value), "hunter2" in str(caught.value)) == (True, False)
