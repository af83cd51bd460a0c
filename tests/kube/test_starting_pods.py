"""A pod that is slow to start, or whose sandbox needed a retry, is no fault. One that is stuck still is."""

from dataclasses import replace

import msgspec
import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.kube.agents.pod_status import read_agent_pod
from netprobe.kube.inventory.pods import read_pod
from netprobe.model.inventory import Dependency, Source, SourceKind, TroubleKind
from netprobe.model.snapshot import SNAPSHOT_FORMAT, AgentState, Snapshot
from netprobe.parsing import objects
from netprobe.survey.wait import still_starting
from tests.diagnosis import simulation as sim
from tests.kube.cluster import Cluster
from tests.kube.messages import SANDBOX
from tests.kube.test_reading import at, pod

NOW = 3000
TWENTY_MINUTES = {"startupProbe": {"periodSeconds": 10, "failureThreshold": 120}}
CREATING = {"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]}


def event(reason, message, age, **more):
    return msgspec.convert({"reason": reason, "message": message, "lastTimestamp": at(NOW - age)} | more, objects.Event)


def running(age, probes, **status):
    box = {"name": "c", "state": {"running": {"startedAt": at(NOW - age)}}} | status
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": at(NOW - age - 2)}
    status = {"phase": "Running", "conditions": [ready], "containerStatuses": [box], "podIPs": [{"ip": "192.0.2.9"}]}
    return pod({"containers": [{"name": "c", **probes}]}, status, creationTimestamp=at(NOW - age - 2))


def cluster_with(raw, events=(), others_ready=True):
    """The pod is one more replica of s0, which s1 calls."""
    base = sim.cluster()
    new = replace(read_pod(raw, events, NOW, objects.Meta()), namespace="app", workload="workload/app/s0", node="m1")
    pods = [old for old in base.pods if others_ready or old.workload != new.workload]
    calls = (Dependency("workload/app/s1", "service/app/s0", Source(SourceKind.ENVIRONMENT)),)
    return replace(base, taken=NOW, pods=(*pods, replace(new, labels={"app": "s0"})), dependencies=calls)


KILLED = {"lastState": {"terminated": {"exitCode": 137, "finishedAt": at(NOW - 50)}}, "restartCount": 1}
NEVER_READY = event("Unhealthy", "Readiness probe failed: no", 1, firstTimestamp=at(NOW - 200))
JUST_STARTED = event("Unhealthy", "Readiness probe failed: no", 1, firstTimestamp=at(NOW - 10))


@pytest.mark.parametrize(
    ("raw", "events", "verdict"),
    [
        (running(70, TWENTY_MINUTES), [], "healthy"),
        (running(1190, TWENTY_MINUTES), [], "healthy"),
        (running(1300, TWENTY_MINUTES), [], "broken"),
        (running(70, {}), [], "broken"),
        (running(300, TWENTY_MINUTES, **KILLED), [], "broken"),
        (running(300, TWENTY_MINUTES, started=True), [NEVER_READY], "broken"),
        (running(300, TWENTY_MINUTES, started=True), [JUST_STARTED], "healthy"),
        (running(100, {"readinessProbe": {"initialDelaySeconds": 120}}), [], "healthy"),
        (running(200, {"readinessProbe": {"initialDelaySeconds": 120}}), [], "broken"),
        (pod(status=CREATING, creationTimestamp=at(NOW - 200)), [], "healthy"),
        (pod(status=CREATING, creationTimestamp=at(NOW - 700)), [], "broken"),
        (pod(status=CREATING, creationTimestamp=at(NOW - 200)), [event("FailedMount", "", 5)], "broken"),
    ],
)
def test_a_replica_gets_the_time_that_it_is_allowed(raw, events, verdict):
    inventory = cluster_with(raw, events)
    report = diagnose(sim.survey(inventory))
    assert report.verdict == verdict
    is_excused = verdict == "healthy"
    assert ("workload/app/s0" in [gap.what for gap in report.untested]) == is_excused
    assert still_starting(inventory) == ["workload/app/s0"] * is_excused


def test_a_slow_start_is_an_outage_when_no_other_replica_serves():
    [finding] = diagnose(sim.survey(cluster_with(running(70, TWENTY_MINUTES), others_ready=False))).findings
    assert (finding.cause, finding.severity) == ("backend-not-running", "error")
    assert "found: it may only be slow: it is allowed 1130 s more to start" in finding.evidence


def sandbox_failure(age, **more):
    message = f'{SANDBOX}plugin type="aws-cni" failed (add): add cmd: failed to assign an IP address to container'
    return event("FailedCreatePodSandBox", message, age, **more)


@pytest.mark.parametrize(
    ("events", "status", "is_failing"),
    [
        ([sandbox_failure(1)], {}, False),
        ([sandbox_failure(14), sandbox_failure(1)], {}, False),
        ([sandbox_failure(27), sandbox_failure(14), sandbox_failure(1)], {}, True),
        ([sandbox_failure(1, count=4, firstTimestamp=at(NOW - 40))], {}, True),
        ([sandbox_failure(27), sandbox_failure(1)], {"podIPs": [{"ip": "192.0.2.9"}]}, False),
        ([sandbox_failure(100), sandbox_failure(85), sandbox_failure(70)], {}, False),
        ([sandbox_failure(age) for age in (390, 290, 190, 90)], {}, True),
        ([sandbox_failure(280, count=60, firstTimestamp=at(NOW - 2000))], {}, True),
    ],
)
def test_a_sandbox_is_failing_only_while_its_retries_fail_too(events, status, is_failing):
    raw = pod({"nodeName": "a"}, CREATING | status, labels={"netprobe/network": "pod"})
    agent, trouble = read_agent_pod(raw, events, NOW), read_pod(raw, events, NOW, objects.Meta()).trouble
    expected = (AgentState.NO_SANDBOX, TroubleKind.NO_SANDBOX), (AgentState.STARTING, TroubleKind.STARTING)
    assert (agent.state, trouble.kind) == expected[not is_failing]


@pytest.mark.parametrize(
    ("age", "has_ready_pod", "is_found"), [(5, False, True), (5, True, False), (900, False, False)]
)
async def test_a_workload_whose_pods_the_kubelet_keeps_turning_away(age, has_ready_pod, is_found):
    cluster, owner = Cluster(), ("ReplicaSet", "web")
    cluster.add("deployments", "web", spec={"replicas": 1})
    rejected = {"phase": "Failed", "podIPs": [], "conditions": [], "containerStatuses": []}
    for number in range(3):
        cluster.pod(f"web-{number}", owner=owner, status=rejected, age=age)
    if has_ready_pod:
        cluster.pod("web-9", owner=owner)
    report = diagnose(Snapshot(SNAPSHOT_FORMAT, await cluster.reader().read(), read_only=True))
    assert [finding.id for finding in report.findings] == ["backend-not-running:workload/shop/web"] * is_found
