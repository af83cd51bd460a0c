"""Expectations, judged on recordings of the lab and on a simulation."""

from dataclasses import replace

import pytest

from netprobe.analysis import analyse
from netprobe.cli.config import read_config
from netprobe.gate.bounds import measure
from netprobe.model.gate import Expectation
from netprobe.model.probe import Outcome, Phase, Probe, Protocol, Result
from netprobe.model.question import End
from netprobe.model.snapshot import Check, Network, Observation, Role, Vantage
from netprobe.report.documents import load_snapshot
from tests import recorded
from tests.diagnosis import simulation

WEB = "namespace: shop, from: deploy/web"
WORKER = "namespace: extra, from: {pods: app=worker}"
TO_EXTRA = "namespace: extra, from: {namespace: shop, pods: app=web}"
GPU = "from: {nodes: pool=gpu}"


@pytest.mark.parametrize(
    ("name", "expectation", "result", "says", "cause"),
    [
        ("healthy", f"{WEB}, mustReach: svc/catalog", "passed", "get through", None),
        ("healthy", f"{WEB}, mustReach: svc/catalog, maxLatency: 1s", "passed", "the median", None),
        ("healthy", f"{WEB}, mustReach: svc/catalog, maxLatency: 1us", "failed", "over 0.001 ms", "expectation-failed"),
        ("healthy", f"{WEB}, mustReach: svc/catalog, maxLoss: 5%", "unknown", "too few", None),
        ("healthy", f"{WEB}, mustReach: 'tcp://db.example.com:1'", "unknown", "wasn't probed", None),
        ("healthy", f"{WEB}, mustNotReach: svc/ledger", "failed", "get through", "expectation-failed"),
        ("healthy", f"{GPU}, mustReach: {{nodes: all}}", "passed", "6 of 6 paths", None),
        ("healthy", f"{GPU}, mustNotReach: {{nodes: pool=general}}", "failed", "get through", "expectation-failed"),
        ("tunnel-filtered", f"{GPU}, mustReach: {{nodes: pool=general}}", "failed", "2 of 4", "overlay-broken"),
        ("tunnel-filtered", "from: {hosts: all}, mustReach: {nodes: all}", "failed", "the host", "overlay-broken"),
        ("healthy", f"{WEB}, mustNotReach: 'udp://10.96.0.10:53'", "failed", "get through", "expectation-failed"),
        ("healthy", f"{WEB}, mustReach: 'udp://10.96.0.10:53'", "passed", "get through", None),
        ("selector-typo", "namespace: shop, mustReach: svc/catalog", "failed", "no ready", "service-selector-mismatch"),
        ("lossy-node", "mustReach: {nodes: all}, maxLoss: 1%", "failed", "over 1%", "packet-loss"),
        ("slow-cable", "mustReach: {nodes: all}, maxLatency: 20ms", "failed", "over 20 ms", "slow-link"),
        ("denied-on-purpose", f"{TO_EXTRA}, mustNotReach: svc/extra", "passed", "it answers the host", None),
        ("denied-on-purpose", f"{TO_EXTRA}, mustReach: svc/extra", "failed", "default-deny", "policy-denied"),
        ("policy-not-enforced", f"{WORKER}, mustNotReach: svc/master", "failed", "not enforced", "policy-not-enforced"),
        ("worker-denied-by-mesh", f"{WORKER}, mustReach: svc/master", "failed", "master-grpc", "mesh-denied"),
        (
            "mesh-denies-on-purpose",
            f"{WORKER}, mustNotReach: svc/master",
            "failed",
            "no policy denies",
            "expectation-failed",
        ),
        ("mesh-denies-on-purpose", f"{WORKER}, mustReach: svc/master", "passed", "the policies allow it", None),
        ("mesh-denies-on-purpose", f"{TO_EXTRA}, mustNotReach: svc/master", "passed", "its proxy's refusal", None),
        ("unknown-policy", f"{TO_EXTRA}, mustNotReach: svc/master", "unknown", "lockdown", None),
    ],
)
def test_an_expectation(name, expectation, result, says, cause, gated):
    report = gated(name, f"expectations: [{{{expectation}}}]")
    [checked] = report.gate.expectations
    assert (checked.result, [key.partition(":")[0] for key in checked.findings]) == (result, [cause] if cause else [])
    assert says in checked.detail
    assert all(one.severity == "error" for one in report.findings if one.id in checked.findings)
    if cause != "expectation-failed":
        assert "expectation-failed" not in [one.cause for one in report.findings]
    assert result == "passed" or report.gate.result == result


@pytest.mark.parametrize("verb", ["mustReach", "mustNotReach"])
@pytest.mark.parametrize(
    ("source", "target", "says"),
    [
        ("{pods: app=wbe}", "svc/catalog", "Did you mean app=web?"),
        ("{nodes: pool=gpus}", "svc/catalog", "Did you mean pool=gpu?"),
        ("deploy/web", "svc/catalogue", "Did you mean catalog?"),
        ("deploy/web", "svc/catalog:81", "has no port 81"),
        ("deploy/web", "{namespace: shpo}", "Did you mean shop?"),
        ("deploy/web", "{pods: app=web}", "the same thing"),
    ],
)
def test_what_matches_nothing_fails(verb, source, target, says, gated):
    report = gated("healthy", f"expectations: [{{namespace: shop, from: {source}, {verb}: {target}}}]")
    [finding] = report.findings
    assert (report.gate.result, finding.cause, says in finding.summary) == ("failed", "expectation-failed", True)


def test_a_target_that_is_probed_from_no_node_fails(gated):
    report = gated("healthy", "targets: [{url: 'tcp://a:1', from: pool=gpus}]")
    assert (report.gate.result, "Did you mean pool=gpu?" in report.findings[0].summary) == ("failed", True)


@pytest.mark.parametrize(
    ("closed", "alive", "result"),
    [("m0 m3", (), "passed"), ("m0", (), "failed"), ("m", (), "unknown"), ("m", ("tcp://203.0.113.1:22",), "passed")],
)
def test_silence_counts_only_from_what_is_known_to_be_alive(closed, alive, result, gated):
    url = "tcp://203.0.113.1:22"
    snapshot = simulation.survey(
        simulation.cluster(),
        lambda check: check.url and check.source.node.startswith((*closed.split(),)),
        targets=(url,),
    )
    text = f"expectations: [{{from: {{nodes: nodepool=p0}}, mustNotReach: '{url}'}}]"
    report = gated(replace(snapshot, targets=(), alive=alive), text)
    assert (report.gate.result, len(report.findings)) == (result, result == "failed")


@pytest.mark.parametrize("cut", [["m5"], ["m0", "m1"]])
def test_an_outage_at_either_end_is_no_proof_that_a_path_is_closed(cut, gated):
    snapshot = simulation.survey(simulation.cluster(), simulation.either(*map(simulation.tunnel_cut, cut)))
    text = "expectations: [{namespace: app, from: {nodes: name=m5}, mustNotReach: svc/s0}]"
    [checked] = gated(snapshot, text).gate.expectations
    assert (checked.result, "perhaps only because of overlay-broken" in checked.detail) == ("unknown", True)


def test_a_node_with_no_agent_may_be_the_one_that_leaks(gated):
    snapshot = load_snapshot(recorded.snapshot_of("denied-on-purpose"))
    seen = tuple(one for one in snapshot.observations if one.check.source.node != "n4")
    sample = replace(
        snapshot, agents=tuple(one for one in snapshot.agents if one.vantage.node != "n4"), observations=seen
    )
    ends = ("namespace: extra, mustNotReach: svc/extra", "namespace: shop, mustReach: svc/web")
    text = f"expectations: [{{{GPU}, {ends[0]}}}, {{{GPU}, {ends[1]}}}]"
    closed, reached = gated(sample, text).gate.expectations
    assert (closed.result, reached.result, "1 of 2 paths, as a sample" in reached.detail) == ("unknown", "passed", True)


def test_a_workload_that_declares_no_port_is_not_passed_over(gated):
    snapshot = load_snapshot(recorded.snapshot_of("worker-denied-by-policy"))
    pods = tuple(replace(pod, ports={}) for pod in snapshot.inventory.pods)
    snapshot = replace(snapshot, inventory=replace(snapshot.inventory, pods=pods))
    [checked] = gated(snapshot, f"expectations: [{{{WEB}, mustNotReach: {{namespace: extra}}}}]").gate.expectations
    assert (checked.result, checked.detail.startswith("extra/worker declares no port")) == ("unknown", True)


def test_a_token_that_is_turned_down_is_a_fault(gated):
    snapshot, url = load_snapshot(recorded.snapshot_of("gateway-502")), "http://web.shop/status/401"
    text = f"expectations: [{{mustReach: '{url}'}}]"
    [without], [sent] = (
        gated(replace(snapshot, with_credentials=urls), text).gate.expectations for urls in ((), (url,))
    )
    assert (without.result, sent.result, sent.findings) == ("passed", "failed", (f"http-error:url/{url}",))


@pytest.mark.parametrize(("target", "broken"), [("svc/ledger", ["service/shop/ledger"]), ("svc/catalog:81", [])])
def test_the_map_marks_a_path_that_should_be_closed_and_no_other(target, broken, tmp_path):
    (tmp_path / "netprobe.yaml").write_text(f"expectations: [{{{WEB}, mustNotReach: '{target}'}}]")
    snapshot = replace(
        load_snapshot(recorded.snapshot_of("healthy")), gate=read_config(tmp_path / "netprobe.yaml").gate
    )
    assert [link.target for link in analyse(snapshot).links if link.state == "broken"] == broken


def test_a_survey_that_probed_nothing_meets_no_expectation(gated):
    snapshot = replace(load_snapshot(recorded.snapshot_of("healthy")), agents=(), observations=(), read_only=True)
    for verb in ("mustReach", "mustNotReach"):
        assert (
            gated(snapshot, f"expectations: [{{{WEB}, {verb}: svc/catalog}}]").gate.expectations[0].result == "unknown"
        )


@pytest.mark.parametrize(
    ("lost", "resent", "bound", "mark"),
    [(0, 0, 0, "passed"), (1, 0, 0, "failed"), (1, 0, 0.01, "passed"), (2, 0, 0.05, "passed"), (1, 2, 0.05, "failed")],
)
def test_loss_counts_a_handshake_that_was_sent_twice(lost, resent, bound, mark):
    results = [Result(Outcome.TIMEOUT, Phase.CONNECT)] * lost
    times = [1020] * resent + [1] * (40 - lost - resent)
    results += [Result(Outcome.OK, Phase.CONNECT, connected=True, timings_ms={"connect": time}) for time in times]
    check = Check(Vantage("a", Network.POD), Role.CLUSTER_IP, Probe(Protocol.TCP, "192.0.2.1", 80))
    expectation = Expectation("", End(""), End(""), max_loss=bound)
    assert [one.mark for one in measure([Observation(check, tuple(results))], expectation)] == [mark]
