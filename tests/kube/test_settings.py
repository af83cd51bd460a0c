"""What is learned from pods' settings and logs, and from the marks on nodes."""

import msgspec
import pytest

from netprobe.kube.client.api import Refusal
from netprobe.kube.inventory import node_lifecycle, proxy_env, virtual_nodes
from netprobe.kube.inventory.clients import Client
from netprobe.kube.inventory.nodes import allow_for_newcomers, read_node
from netprobe.kube.inventory.pod_settings import Settings
from netprobe.kube.inventory.pods import read_pod
from netprobe.model.index import Index
from netprobe.model.inventory import Inventory, Node, Service, ServicePort
from netprobe.parsing import objects
from tests.kube.test_reading import NOW, pod

SERVICES = (
    Service("default", "kubernetes", ("100.64.0.1",), ports=(ServicePort(443),)),
    Service("ns", "db", ("100.64.0.2",), ports=(ServicePort(443),)),
    Service("ns", "squid", ("100.64.0.3",), ports=(ServicePort(3128),)),
)
PROXY = {"HTTPS_PROXY": "http://me:s3cret@proxy.example.com:3128"}
API = 'Get "https://100.64.0.1:443/api": '


def with_env(environment, **container):
    variables = [
        {"name": name, "value": value} if value else {"name": name, "valueFrom": {"secretKeyRef": {"name": "s"}}}
        for name, value in environment.items()
    ]
    return pod({"containers": [{"name": "c", "env": variables, **container}]})


@pytest.mark.parametrize(
    ("environment", "log", "found"),
    [
        (PROXY, API + "proxyconnect tcp: i/o timeout", {("100.64.0.1", False)}),
        ({"https_proxy": None}, API + "Forbidden", {("100.64.0.1", False)}),
        (PROXY | {"NO_PROXY": "100.64.0.0/16"}, API + "context deadline exceeded", set()),
        (PROXY | {"NO_PROXY": "$(KUBERNETES_SERVICE_HOST)"}, API + "timeout", set()),
        (PROXY | {"NO_PROXY": None}, API + "timeout", set()),
        (PROXY, API + "403 Forbidden: User x cannot list resource pods", set()),
        (PROXY, API + "dial tcp 100.64.0.1:443: i/o timeout", set()),
        ({"HTTP_PROXY": "http://proxy.example.com"}, API + "timeout", set()),
        (
            PROXY | {"NO_PROXY": "100.64.0.0/16"},
            "HTTPSConnectionPool(host='100.64.0.1', port=443): Caused by ProxyError",
            {("100.64.0.1", True)},
        ),
        (PROXY | {"DB": "https://db.ns.svc/"}, "", {("db.ns.svc", False)}),
        (PROXY | {"DB": "https://db.ns.svc/", "NO_PROXY": ".svc"}, "", set()),
        (PROXY | {"DB": "postgres://db.ns.svc:443/"}, "", set()),
        ({"HTTPS_PROXY": "http://squid:3128", "DB": "https://db.ns.svc/"}, "", set()),
    ],
)
def test_which_calls_a_proxy_captures(environment, log, found):
    raw = with_env(environment)
    index = Index(Inventory(pods=(read_pod(raw, (), NOW, objects.Meta()),), services=SERVICES))
    seen = proxy_env.find([Client(index.pods["pod/ns/p"], raw)], Settings(None), {"pod/ns/p": log}, index)
    assert ({(one.host, one.range_ignored) for one in seen}, "s3cret" in repr(seen)) == (found, False)


async def test_the_config_map_that_sets_the_variables_is_named():
    class Holding:
        async def get(self, *_):
            return objects.ConfigMap(data=PROXY | {"no_proxy": "localhost"})

    raw, settings = with_env({}, envFrom=[{"configMapRef": {"name": "egress"}}]), Settings(Holding())
    await settings.fetch([raw])
    index = Index(Inventory(pods=(read_pod(raw, (), NOW, objects.Meta()),), services=SERVICES))
    assert [
        one.config_map
        for one in proxy_env.find([Client(index.pods["pod/ns/p"], raw)], settings, {"pod/ns/p": API}, index)
    ] == ["egress"]


def node(name="v", labels=None, annotations=None, **status):
    meta = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return read_node(msgspec.convert({"metadata": meta, "status": status}, objects.Node), None, NOW)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ('InterlinkURL: "https://edge.example.com"\nInterlinkPort: 30443', "https://edge.example.com:30443/pinglink"),
        ('{"InterlinkURL": "http://[2001:db8::1]", "InterlinkPort": "80"}', "http://[2001:db8::1]:80/pinglink"),
        ("# InterlinkURL: http://old\r\nInterlinkURL: http://me:s3cret@new:8\r\n", "http://new:8/pinglink"),
        ("InterlinkURL: unix:///run/interlink.sock", ""),
    ],
)
def test_a_virtual_nodes_gateway_is_found(text, url):
    virtual = node(labels={"type": "virtual-kubelet"})
    [found] = virtual_nodes.with_gateways((virtual,), [with_env({"CONFIG": text})], Settings(None))
    assert found.gateway.url == url


def test_each_virtual_node_gets_its_own_kubelets_gateway():
    nodes = tuple(node(name, {"type": "virtual-kubelet"}) for name in ("a", "b", "c"))
    pods = [with_env({"NODENAME": name, "INTERLINK_URL": f"http://{name}.example.com"}) for name in ("b", "a")]
    urls = [one.gateway.url for one in virtual_nodes.with_gateways(nodes, pods, Settings(None))]
    assert urls == ["http://a.example.com/pinglink", "http://b.example.com/pinglink", ""]


@pytest.mark.parametrize(
    ("found", "edge", "site"),
    [
        (node(labels={"openyurt.io/is-edge-worker": "true", "apps.openyurt.io/nodepool": "p"}), "OpenYurt", "p"),
        (node(labels={"alibabacloud.com/is-edge-worker": "true"}), "OpenYurt", "v"),
        (node(labels={"openyurt.io/is-edge-worker": "false", "apps.openyurt.io/nodepool": "p"}), "", ""),
        (node(nodeInfo={"kubeletVersion": "v1.30.7-kubeedge-v1.20.0"}), "KubeEdge", "v"),
    ],
)
def test_edge_nodes_are_recognised(found, edge, site):
    assert (found.edge, found.site) == (edge, site)


@pytest.mark.parametrize(
    ("ages", "joining"), [((900, 30), [False, True]), ((900, 70), [False] * 2), ((35, 30), [False] * 2)]
)
def test_only_a_node_that_is_new_among_old_ones_is_still_joining(ages, joining):
    nodes = allow_for_newcomers([Node(str(age), created=NOW - age) for age in ages], NOW)
    assert [bool(one.unfit) for one in nodes] == joining


@pytest.mark.parametrize(
    ("flag", "sign"),
    [
        ("--controllers=*,bootstrapsigner,-nodelifecycle", "-nodelifecycle in --controllers"),
        ("--controllers=-node-lifecycle-controller,*", "-node-lifecycle-controller in --controllers"),
        ("--node-monitor-grace-period=24h", "grace-period=24h"),
        ("--node-monitor-grace-period=50s", ""),
        ("--controllers=*,node-lifecycle-controller", ""),
    ],
)
async def test_signs_of_why_no_controller_acts(flag, sign):
    class Forbidding:
        async def get(self, *_):
            raise Refusal(403, "forbidden")

    manager = pod({"containers": [{"name": "kube-controller-manager", "command": ["kube-controller-manager", flag]}]})
    notes = await node_lifecycle.signs(Forbidding(), [manager], [])
    assert [sign in str(note) for note in notes] == [True] * bool(sign)
