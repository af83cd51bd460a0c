"""Simulated: DNS is tested wherever its replicas run, nodes that take no agent included."""

from dataclasses import replace

import msgspec
import pytest

from netprobe.diagnose.diagnosis import diagnose
from netprobe.kube.inventory.services import ServiceReader
from netprobe.model.diagnostic import Diagnostic
from netprobe.model.inventory import Node, Pod, Trouble, TroubleKind
from netprobe.model.note import Note, NoteKind
from netprobe.model.probe import Protocol
from netprobe.model.snapshot import Role
from netprobe.parsing import objects
from tests.diagnosis import simulation as sim

FARGATE = Note(NoteKind.NO_DAEMON_SETS, value="Fargate")
VIRTUAL, JOINING, LEAVING = map(Note, (NoteKind.VIRTUAL_NODE, NoteKind.JOINING, NoteKind.LEAVING))
LABELS = {"k8s-app": "kube-dns"}


def with_dns_on(*unfit, ready=True):
    """One replica on each of some more nodes. The first six nodes have the agents."""
    base = sim.cluster()
    nodes = [Node(f"x{i}", (f"192.0.9.{i}",), unfit=why) for i, why in enumerate(unfit)]
    trouble = None if ready else Trouble(TroubleKind.STARTING, Diagnostic(), sim.NOW - 5)
    pods = [
        Pod("kube-system", f"dns-{i}", "workload/kube-system/dns", node=node.name, addresses=(f"172.30.0.{i}",))
        for i, node in enumerate(nodes)
    ]
    pods = [replace(pod, labels=LABELS, ready=ready, trouble=trouble) for pod in pods]
    endpoints = [
        {
            "addresses": pod.addresses,
            "nodeName": pod.node,
            "conditions": {"ready": ready},
            "targetRef": {"kind": "Pod", "namespace": pod.namespace, "name": pod.name},
        }
        for pod in pods
    ]
    spec = {"clusterIPs": ["100.64.0.10"], "selector": LABELS, "ports": [{"port": 53, "protocol": "UDP"}]}
    raw = msgspec.convert({"metadata": {"namespace": "kube-system", "name": "kube-dns"}, "spec": spec}, objects.Service)
    part = msgspec.convert({"ports": [{"port": 53}], "endpoints": endpoints}, objects.EndpointSlice)
    dns = ServiceReader({node.name: node for node in (*base.nodes, *nodes)}, {}, {}, {}).read(raw, [part])
    return replace(base, nodes=(*base.nodes, *nodes), pods=(*base.pods, *pods), services=(*base.services, dns))


def survey(inventory, drops=lambda check: False):
    return sim.survey(inventory, drops, agents=sim.agents_of(sim.cluster()))


def replicas_dead(check):
    return check.pod.startswith("pod/kube-system/dns")


@pytest.mark.parametrize("unfit", [FARGATE, VIRTUAL, LEAVING, JOINING, None])
def test_a_total_outage_is_found_and_working_dns_is_healthy(unfit):
    inventory = with_dns_on(unfit, unfit)
    assert diagnose(survey(inventory)).verdict == "healthy"
    [finding] = diagnose(survey(inventory, replicas_dead)).findings
    assert (finding.cause, finding.severity) == ("dns-server-failing", "error")
    assert "workload/kube-system/dns" in finding.where
    assert "port-filtered" in finding.alternatives


def test_a_dead_replica_on_fargate_is_found_beside_a_live_one():
    found = sim.findings(survey(with_dns_on(FARGATE, ""), lambda check: check.pod == "pod/kube-system/dns-0"))
    assert found == {("dns-server-failing", "pod/kube-system/dns-0")}


def test_a_replica_on_a_leaving_node_may_fail_but_hides_no_dead_cluster_ip():
    inventory = with_dns_on(LEAVING, "")
    drops = iter([True, False, True, True, True] * 1000)

    def to_dns(check):
        return check.role is Role.CLUSTER_IP and check.probe.protocol is Protocol.DNS

    assert diagnose(survey(inventory, lambda check: to_dns(check) and next(drops))).findings == ()
    assert [finding.cause for finding in diagnose(survey(inventory, to_dns)).findings] == ["service-proxy-broken"]
    on_one_node = survey(inventory, lambda check: to_dns(check) and (check.source.node == "m2" or next(drops)))
    assert [found[:2] for found in sim.findings(on_one_node)] == [("service-proxy-broken", "node/m2")]


def test_with_no_ready_replica_dns_pods_get_no_grace():
    report = diagnose(survey(with_dns_on(FARGATE, ready=False)))
    assert (report.verdict, [finding.cause for finding in report.findings]) == ("broken", ["dns-server-failing"])


def test_a_snapshot_with_no_query_in_it_is_not_healthy():
    snapshot = survey(with_dns_on(""))
    others = tuple(seen for seen in snapshot.observations if seen.check.probe.protocol is not Protocol.DNS)
    report = diagnose(replace(snapshot, observations=others))
    assert (report.verdict, "No DNS query" in report.incomplete) == ("inconclusive", True)
