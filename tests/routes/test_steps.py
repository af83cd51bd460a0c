"""Steps that no recording shows as it is. Each test changes one, or makes up what an attached pod would see."""

from dataclasses import replace

import pytest

from netprobe.errors import NetprobeError
from netprobe.model.index import Index
from netprobe.model.network_policy import Direction, NetworkPolicy, Peer, Rule
from netprobe.model.probe import Outcome, Phase, Protocol, ProxyReply, Result
from netprobe.model.question import read_question
from netprobe.model.selectors import Pods, Selector
from netprobe.model.snapshot import Attachment, Network, Observation, Role, Vantage
from netprobe.why.answer import answer_about
from netprobe.why.focus import focus_snapshot
from netprobe.why.probing import by_likelihood_of_failing, from_inside
from tests.diagnosis import simulation
from tests.reports.samples import analysed

TIMEOUT = Result(Outcome.TIMEOUT, Phase.CONNECT, "timed out")
UNRESOLVED = Result(Outcome.TIMEOUT, Phase.RESOLVE, "no answer")
REFUSAL = Result(Outcome.STATUS, Phase.RESPONSE, "denied", connected=True, status=7, proxy=ProxyReply.DENIED)


def recording(name):
    return analysed(name).snapshot


def success(check):
    status = {Protocol.HTTP: 200, Protocol.GRPC: 0}.get(check.probe.protocol)
    return Result(Outcome.OK, Phase.RESPONSE, connected=True, address="10.96.0.1", status=status)


def unresolved(check):
    return UNRESOLVED if check.role is Role.TARGET else success(check)


def ask(snapshot, question, from_the_pod=None):
    """`from_the_pod` gives the result of each probe that --attach sends."""
    snapshot, call = focus_snapshot(snapshot, read_question(*question.split()))
    if from_the_pod:
        index = Index(snapshot.inventory, snapshot.agents)
        pod = by_likelihood_of_failing(index, call, snapshot.observations)[0].pod
        seen = (Observation(check, (from_the_pod(check),) * 2) for check in from_inside(index, call, pod))
        snapshot = replace(snapshot, attachment=Attachment(pod.ref, tuple(seen)))
    answer = answer_about(snapshot, call)
    failed = [step.name for step in answer.steps if step.result == "failed"]
    return answer.verdict, [finding.cause for finding in answer.findings], failed


def with_policy(inventory, policy):
    return replace(inventory, rules=replace(inventory.rules, network=(policy,)))


@pytest.mark.parametrize(
    ("name", "question", "from_the_pod", "causes", "failed"),
    [
        ("mesh-denies-on-purpose", "deploy/worker svc/master extra", success, [], []),
        ("worker-denied-by-mesh", "ds/worker svc/master extra", lambda _: REFUSAL, ["mesh-denied"], ["mesh", "grpc"]),
        ("dns-replica-deaf", "deploy/web svc/catalog shop", unresolved, ["dns-server-failing"], ["name"]),
        ("egress-filtered", "deploy/web tcp://10.78.0.1:6443 shop", lambda _: TIMEOUT, ["egress-broken"], ["endpoint"]),
    ],
)
def test_an_attached_pods_failure_is_put_down_to_the_surveys_cause(name, question, from_the_pod, causes, failed):
    assert ask(recording(name), question, from_the_pod) == ("broken" if causes else "healthy", causes, failed)


@pytest.mark.parametrize("from_the_pod", [None, unresolved])
def test_an_egress_policy_that_forgets_dns_fails_the_name(from_the_pod):
    shop, healthy = Pods.of("shop", Selector()), recording("healthy")
    policy = NetworkPolicy("networkpolicy/shop/no-dns", shop, {Direction.EGRESS: (Rule(peers=(Peer(pods=shop),)),)})
    snapshot = replace(healthy, inventory=with_policy(healthy.inventory, policy))
    assert ask(snapshot, "deploy/web svc/catalog shop", from_the_pod) == ("broken", ["policy-denied"], ["name"])


def test_a_full_connection_table_breaks_a_call_that_stays_on_its_node():
    healthy = recording("healthy")
    node = next(pod.node for pod in healthy.inventory.pods if pod.workload == "workload/shop/ledger")
    agents = (
        replace(agent, facts=replace(agent.facts, conntrack=(1000, 1000)))
        if agent.vantage == Vantage(node, Network.HOST)
        else agent
        for agent in healthy.agents
    )
    answer = ask(replace(healthy, agents=tuple(agents)), "deploy/ledger svc/ledger shop")
    assert answer == ("broken", ["conntrack-full"], ["network"])


def test_an_unprobed_call_names_a_fault_at_its_end_without_guessing():
    snapshot, call = focus_snapshot(recording("captured-in-transit"), read_question("node/n1", "svc/ledger", "shop"))
    answer = answer_about(snapshot, call, is_replay=True)
    assert (answer.verdict, "overlay-broken:node/n1" in answer.incomplete) == ("inconclusive", True)


@pytest.mark.parametrize(("far", "result"), [("n2", "failed"), ("n3", "passed")])
def test_a_black_hole_between_two_nodes_breaks_only_their_calls(far, result, gated):
    def narrowed(seen):
        if seen.check.role is not Role.FULL_SIZE or {seen.check.source.node, seen.check.node} != {"n1", "n2"}:
            return seen
        return replace(seen, again=(Result(Outcome.BLACKHOLE, Phase.RESPONSE, connected=True, size=1300),))

    healthy, name = recording("healthy"), "kubernetes.io/hostname"
    snapshot = replace(healthy, observations=tuple(map(narrowed, healthy.observations)))
    report = gated(snapshot, f"expectations: [{{from: {{nodes: {name}=n1}}, mustReach: {{nodes: {name}={far}}}}}]")
    assert report.gate.expectations[0].result == result


def test_a_failure_amid_a_change_is_no_proof_that_a_call_is_closed(gated):
    url = "tcp://203.0.113.1:22"
    snapshot = simulation.survey(
        simulation.cluster(), lambda check: check.url and check.source.node == "m0", targets=(url,)
    )
    text = f"expectations: [{{from: {{nodes: name=m0}}, mustNotReach: '{url}'}}]"
    reports = (gated(replace(snapshot, targets=(), changed=changed), text) for changed in ((), ("node/m0",)))
    assert [report.gate.expectations[0].result for report in reports] == ["passed", "unknown"]


def test_a_hosts_own_probe_outweighs_a_predicted_denial(gated):
    policy = NetworkPolicy("networkpolicy/app/x", Pods.of("app", Selector.of({"app": "s0"})), {Direction.INGRESS: ()})
    url = "tcp://172.16.0.0:8000"

    def drops(check):
        return check.source.network is Network.POD and (check.pod.startswith("pod/app/s0-") or check.url)

    snapshot = replace(simulation.survey(with_policy(simulation.cluster(), policy), drops, targets=(url,)), targets=())
    texts = (f"expectations: [{{from: {{hosts: all}}, {verb}: '{url}'}}]" for verb in ("mustReach", "mustNotReach"))
    assert [gated(snapshot, text).gate.expectations[0].result for text in texts] == ["passed", "failed"]


def test_a_port_that_is_never_probed_still_needs_an_endpoint(gated):
    snapshot = recording("unusual-services")
    services = (
        replace(service, ports=tuple(replace(port, endpoints=()) for port in service.ports))
        if service.name == "statsd"
        else service
        for service in snapshot.inventory.services
    )
    snapshot = replace(snapshot, inventory=replace(snapshot.inventory, services=tuple(services)))
    [checked] = gated(snapshot, "expectations: [{namespace: shop, mustReach: svc/statsd}]").gate.expectations
    assert (checked.result, "no ready endpoint" in checked.detail) == ("failed", True)


@pytest.mark.parametrize(("client", "result"), [("catalog", "failed"), ("ledger", "passed")])
def test_a_local_traffic_policy_serves_only_the_endpoints_own_node(client, result, gated):
    healthy = recording("healthy")
    services = (replace(service, node_local=service.name == "ledger") for service in healthy.inventory.services)
    snapshot = replace(healthy, inventory=replace(healthy.inventory, services=tuple(services)))
    report = gated(snapshot, f"expectations: [{{namespace: shop, from: deploy/{client}, mustReach: svc/ledger}}]")
    [checked] = report.gate.expectations
    assert (checked.result, "internalTrafficPolicy" in checked.detail) == (result, result == "failed")
    assert ask(snapshot, f"deploy/{client} svc/ledger shop")[2] == (["cluster-ip"] if result == "failed" else [])


def test_a_client_with_a_resolver_of_its_own_is_not_vouched_for_by_the_agents(gated):
    healthy = recording("healthy")
    pods = (replace(pod, own_resolver=pod.workload == "workload/shop/web") for pod in healthy.inventory.pods)
    snapshot = replace(healthy, inventory=replace(healthy.inventory, pods=tuple(pods)))
    report = gated(snapshot, "expectations: [{namespace: shop, from: deploy/web, mustReach: svc/catalog}]")
    assert (report.gate.result, "dnsPolicy" in report.gate.expectations[0].detail) == ("unknown", True)


def test_a_tcp_call_to_a_udp_port_is_told_so():
    snapshot = recording("unusual-services")
    with pytest.raises(NetprobeError, match="is UDP only"):
        ask(snapshot, "deploy/web tcp://statsd:8125 shop")
