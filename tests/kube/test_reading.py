"""From Kubernetes objects to the inventory."""

import msgspec
import pytest

from netprobe.kube.inventory.nodes import read_node
from netprobe.kube.inventory.platform import recognise
from netprobe.kube.inventory.pods import read_pod
from netprobe.kube.inventory.services import ServiceReader
from netprobe.model.inventory import TroubleKind
from netprobe.parsing import objects
from netprobe.platforms import registry

NOW = 1000


def at(second):
    return f"1970-01-01T00:{second // 60:02}:{second % 60:02}Z"


def pod(spec=None, status=None, **meta):
    document = {"metadata": {"namespace": "ns", "name": "p", **meta}, "spec": spec or {}, "status": status or {}}
    return msgspec.convert(document, objects.Pod)


def owned(kind, name):
    return [{"kind": kind, "name": name, "controller": True}]


@pytest.mark.parametrize(
    ("meta", "name"),
    [
        ({"ownerReferences": owned("ReplicaSet", "web-5d9"), "labels": {"pod-template-hash": "5d9"}}, "web"),
        ({"ownerReferences": owned("StatefulSet", "db")}, "db"),
        ({"ownerReferences": owned("Job", "backup-29123456")}, "backup"),
        ({"ownerReferences": owned("Node", "cp-1"), "name": "etcd-cp-1"}, "etcd"),
        ({}, "p"),
    ],
)
def test_a_workloads_name_has_no_hash(meta, name):
    assert read_pod(pod(**meta), (), NOW, objects.Meta()).workload == f"workload/ns/{name}"


CRASH = {"terminated": {"exitCode": 1, "reason": "Error", "message": "password=hunter2"}}


@pytest.mark.parametrize(
    ("container", "ready", "kind"),
    [
        ({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": CRASH}, False, TroubleKind.CRASHING),
        ({"state": {"running": {"startedAt": at(NOW - 1)}}, "lastState": CRASH}, True, TroubleKind.CRASHING),
        ({"state": {"running": {"startedAt": at(NOW - 600)}}, "lastState": CRASH}, True, None),
        ({"state": {"terminated": {"exitCode": 128, "reason": "StartError"}}}, False, TroubleKind.CANT_START),
        ({"state": {"waiting": {"reason": "ImagePullBackOff"}}}, False, TroubleKind.CANT_START),
        ({"state": {"waiting": {"reason": "ContainerCreating"}}}, False, TroubleKind.STARTING),
        ({"state": {"terminated": {"exitCode": 255, "reason": "Unknown"}}}, False, TroubleKind.STARTING),
        ({"state": {"running": {"startedAt": at(NOW - 10)}}}, False, TroubleKind.STARTING),
        ({"state": {"running": {"startedAt": at(NOW - 600)}}}, False, TroubleKind.LOST_READINESS),
    ],
)
def test_troubles(container, ready, kind):
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": at(NOW - 10)}
    status = {"phase": "Running", "conditions": [condition], "containerStatuses": [container]}
    trouble = read_pod(pod(status=status), (), NOW, objects.Meta()).trouble
    assert (trouble and trouble.kind) == kind
    assert "hunter2" not in repr(trouble)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ({"metadata": {"labels": {"kubernetes.io/os": "windows"}}}, "it runs Windows"),
        ({"metadata": {"labels": {"type": "virtual-kubelet"}}}, "it is a virtual node"),
        ({"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]}}, "it is being removed"),
        ({"metadata": {"creationTimestamp": at(NOW - 5)}}, "it is still joining the cluster"),
        ({"spec": {"taints": [{"key": "node.kubernetes.io/unschedulable"}]}}, ""),
    ],
)
def test_nodes_that_take_no_agent(node, reason):
    assert str(read_node(msgspec.convert(node, objects.Node), None, NOW).unfit or "") == reason


def read_port(port, backend=None, endpoint=None):
    endpoint = endpoint or {"targetRef": {"kind": "Pod", "namespace": "ns", "name": "p"}}
    part = {
        "ports": [{"name": port.get("name", ""), "port": 8000}],
        "endpoints": [{"addresses": ["192.0.2.1"], **endpoint}],
    }
    service = msgspec.convert({"spec": {"ports": [{"port": 80, **port}]}}, objects.Service)
    reader = ServiceReader({}, {}, {"pod/ns/p": backend or pod()}, {})
    return reader.read(service, [msgspec.convert(part, objects.EndpointSlice)]).ports[0]


@pytest.mark.parametrize(
    ("port", "container", "service"),
    [
        ({"name": "grpc-api"}, {}, ""),
        ({"appProtocol": "grpc"}, {}, ""),
        ({}, {"ports": [{"name": "grpc", "containerPort": 8000}]}, ""),
        ({}, {"readinessProbe": {"grpc": {"port": 8000, "service": "a.B"}}}, "a.B"),
        ({}, {"readinessProbe": {"grpc": {"port": 9000}}}, None),
        ({"name": "grpc-web"}, {}, None),
        ({"name": "http"}, {}, None),
    ],
)
def test_grpc_is_sent_only_where_it_is_declared(port, container, service):
    assert read_port(port, pod({"containers": [container]})).grpc_service == service


def test_what_must_not_be_probed():
    assert "MySQL" in str(read_port({"port": 3306}).skip)
    assert "MySQL" in str(read_port({"name": "mariadb"}).skip)
    assert "UDP" in str(read_port({"protocol": "UDP"}).skip)
    assert "outside" in str(read_port({}, endpoint={"conditions": {}}).skip)
    opted_out = read_port({}, pod(annotations={"netprobe/skip": "true"}))
    assert (opted_out.endpoints, bool(opted_out.skip_cluster_ip)) == ((), True)


def test_a_cluster_ip_that_leads_to_unready_pods_proves_nothing():
    port = read_port({}, endpoint={"nodeName": "a", "conditions": {"ready": True, "serving": False}})
    assert (port.endpoints[0].ready, bool(port.skip_cluster_ip)) == (False, True)


@pytest.mark.parametrize(
    ("daemon_sets", "cni", "proxy"),
    [
        ({"calico-node", "kube-proxy"}, "Calico", "kube-proxy"),
        ({"cilium"}, "Cilium", "Cilium"),
        ({"aws-node", "kube-proxy"}, "AWS VPC CNI", "kube-proxy"),
        ({"aws-node", "kube-router", "kube-proxy"}, "AWS VPC CNI", "kube-proxy"),
        ({"something-new"}, "", ""),
    ],
)
def test_platforms(daemon_sets, cni, proxy):
    platform = recognise("v1", [], daemon_sets, [pod({"initContainers": [{"name": "linkerd-proxy"}]})])
    assert (platform.cni, platform.service_proxy, platform.mesh) == (cni, proxy, "Linkerd")


@pytest.mark.parametrize(
    ("version", "daemon_sets", "enforces"),
    [
        ("v1.34.1", {"kube-router"}, True),
        ("v1.34.1", {"kube-flannel-ds", "kube-router"}, True),
        ("v1.34.1", {"kube-flannel-ds"}, False),
        ("v1.34.1+k3s1", {"kube-flannel-ds"}, True),
        ("v1.34.1+k3s1", {"cilium"}, False),
    ],
)
def test_kube_router_is_allowed_for_wherever_it_enforces(version, daemon_sets, enforces):
    assert (registry.enforcer(recognise(version, [], daemon_sets, [])).name == "kube-router") is enforces
