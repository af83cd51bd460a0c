"""From Kubernetes objects to the inventory."""

from dataclasses import replace

import msgspec
import pytest

from netprobe.kube.inventory import named_hosts
from netprobe.kube.inventory.dependencies import declared, logged
from netprobe.kube.inventory.nodes import read_node
from netprobe.kube.inventory.platform import recognise
from netprobe.kube.inventory.pod_settings import Settings
from netprobe.kube.inventory.pods import read_pod
from netprobe.kube.inventory.services import ServiceReader
from netprobe.kube.inventory.webhooks import with_calls_of_api_server
from netprobe.model.diagnostic import Diagnostic
from netprobe.model.index import Index
from netprobe.model.inventory import Inventory, Pod, Service, ServicePort, Trouble, TroubleKind
from netprobe.model.mesh import Mesh, Proxy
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


SERVICES = Index(
    Inventory(
        services=(
            Service("ns", "db", ("10.0.0.5",), {"app": "db"}, (ServicePort(5432),)),
            Service("ns", "self", ("10.0.0.6",), {"app": "self"}, (ServicePort(80),)),
            Service("far", "api", ("10.0.0.7",), {"app": "api"}, (ServicePort(80),)),
        )
    )
)


@pytest.mark.parametrize(
    ("setting", "server"),
    [
        ("-server=db:5432", "service/ns/db"),
        ("--host db", "service/ns/db"),
        ("DB_HOST=db", "service/ns/db"),
        ("DSN=postgres://me:p@ss:1@db/x?ssl=1", "service/ns/db"),
        ("TARGET=dns:///api.far:80", "service/far/api"),
        ("X=api.far.svc.cluster.local", "service/far/api"),
        ("X=10.0.0.7:80", "service/far/api"),
        ("X=https://pay.example.com/v1?key=hunter2", "url/pay.example.com:443"),
        ("APP_NAME=db", None),
        ("IMAGE=db:16", None),
        ("X=http://api/", None),
        ("X=http://self/", None),
        ("NO_PROXY=api.far.svc,db:5432", None),
        ("X=http://169.254.169.254/", None),
        ("X=http://127.0.0.1:80", None),
        ("SLACK_WEBHOOK=https://abc123.example.com", None),
    ],
)
def test_dependencies(setting, server):
    name, _, value = setting.partition("=")
    container = {"args": setting.split()} if setting.startswith("-") else {"env": [{"name": name, "value": value}]}
    found = declared([pod({"containers": [container]}, labels={"app": "self"})], Settings(None), SERVICES)
    assert {edge.server for edge in found} == ({server} if server else set())


def test_webhooks_are_the_api_servers_dependencies():
    hook = objects.Loose(webhooks=[{"name": "h", "clientConfig": {"service": {"namespace": "far", "name": "api"}}}])
    [edge] = with_calls_of_api_server(SERVICES.inventory, [hook], [objects.Loose(spec={"service": None})]).dependencies
    assert (edge.client, edge.server) == ("service/default/kubernetes", "service/far/api")


@pytest.mark.parametrize(
    ("log", "failed", "hosts"),
    [
        ('Get "https://10.0.0.1:443/api": dial tcp 10.0.0.1:443: i/o timeout', True, {"10.0.0.1"}),
        ("dial tcp: lookup db on 10.0.0.10:53: no such host", True, {"db"}),
        ("connected to db:5432\npanic: nil map", False, set()),
    ],
)
def test_logs(log, failed, hosts):
    found = named_hosts.in_log(log)
    assert (found[0], {mention.host for mention in found[1]}) == (failed, hosts)


@pytest.mark.parametrize(
    ("log", "called"),
    [
        ("read tcp 10.1.0.5:43210->192.0.2.7:443: i/o timeout", {"url/192.0.2.7:443"}),
        ("client 10.1.0.5:43210: server: 10.1.1.9:4143: unauthorized request on route", set()),
    ],
)
def test_the_near_end_of_a_connection_and_the_far_proxy_are_not_called(log, called):
    caller = Pod("ns", "p", "workload/ns/p", addresses=("10.1.0.5",), proxy=Proxy(Mesh.LINKERD, "p"))
    index = Index(Inventory(pods=(replace(caller, trouble=Trouble(TroubleKind.CRASHING, Diagnostic())),)))
    assert {edge.server for edge in logged({caller.ref: log}, index)[1]} == called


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
