"""Simulated healthy clusters, with the names, labels, ports and ranges that each platform publishes as its defaults."""

from netprobe.model.snapshot import Network
from tests.managed.model import WORKERS, Model
from tests.policy.world import app, thing

POD_ENI = {"vpc.amazonaws.com/pod-eni": '[{"eniId":"eni-0a1b","vlanId":1}]'}
SHUT_DOWN = ("node.cloudprovider.kubernetes.io/shutdown", "node.kubernetes.io/unreachable")


def _on_aws(labels):
    addresses = {"pods": "192.168.{}.{}", "hosts": "192.168.100.{}", "services": "10.100.0.{}"}
    api = (("192.168.200.1", "192.168.201.1"), 443)
    model = Model("v1.33.5-eks-3025e55", **addresses, api=api, has_pod_ranges=False)
    for name in WORKERS:
        model.node(name, labels)
    return model


def eks(dns_on=WORKERS[:2]):
    """The VPC CNI, a Fargate node, and a pod whose own security group admits none of the agents."""
    model = _on_aws({"eks.amazonaws.com/nodegroup": "default"})
    model.node("fargate-1", {"eks.amazonaws.com/compute-type": "fargate"}, taints=["eks.amazonaws.com/compute-type"])
    model.on_each_node("kube-system/aws-node")
    model.on_each_node("kube-system/kube-proxy", labels={"k8s-app": "kube-proxy"})
    model.dns(dns_on)
    model.metrics_server(WORKERS[:2], 10251)
    model.expose("kube-system/eks-extension-metrics-api", {443: 9443}, [], outside=["172.0.32.0"])
    model.expose("data/ledger", {5432: 5432}, model.workload("data/ledger", WORKERS[3:4], annotations=POD_ENI))
    model.drops.append(lambda check: "/ledger-" in check.pod)
    return model.with_shop()


def eks_auto_mode():
    """The CNI, the Service proxy and DNS are part of each node. The DNS Service only holds its address."""
    model = _on_aws({"eks.amazonaws.com/compute-type": "auto", "karpenter.sh/nodepool": "general-purpose"})
    model.dns(None)
    return model.with_shop()


def _on_google():
    addresses = {"pods": "10.8.{}.{}", "hosts": "10.128.0.{}", "services": "34.118.224.{}"}
    model = Model("v1.33.5-gke.1201000", **addresses, api=(("10.128.0.200",), 443))
    for name in WORKERS:
        model.node(name, {"cloud.google.com/gke-nodepool": "default-pool"})
    model.on_each_node("kube-system/gke-metadata-server")
    model.workload("kube-system/konnectivity-agent", WORKERS[:3], {"k8s-app": "konnectivity-agent"})
    model.metrics_server(WORKERS[:1], 10250)
    backend = model.workload("kube-system/l7-default-backend", WORKERS[:1], {"k8s-app": "glbc"})
    model.expose("kube-system/default-http-backend", {80: 8080}, backend, type="NodePort")
    return model


def gke():
    """Dataplane V2 in place of kube-proxy, and NodeLocal DNSCache, which takes the DNS Service's own address."""
    model = _on_google()
    model.on_each_node("kube-system/anetd", labels={"k8s-app": "cilium"})
    model.on_each_node("kube-system/node-local-dns", labels={"k8s-app": "node-local-dns"}, on_host=False)
    model.dns(WORKERS[:2], "kube-system/kube-dns")
    return model.with_shop()


def gke_with_cloud_dns():
    """Pods ask the metadata server, and kube-dns is scaled to nothing."""
    model = _on_google()
    model.on_each_node("kube-system/anetd", labels={"k8s-app": "cilium"})
    model.dns((), "kube-system/kube-dns")
    model.resolver = "169.254.169.254"
    return model.with_shop()


def aks():
    """Azure CNI Overlay, with a node that the autoscaler has deallocated, and a Windows one."""
    addresses = {"pods": "10.244.{}.{}", "hosts": "10.224.0.{}", "services": "10.0.0.{}"}
    model = Model("v1.33.5", **addresses, api=(("203.0.113.20",), 443), has_pod_ranges=False)
    for name in WORKERS:
        model.node(name, {"kubernetes.azure.com/agentpool": "nodepool1"})
    model.node("parked", {"kubernetes.azure.com/agentpool": "nodepool1"}, taints=SHUT_DOWN, ready="Unknown")
    for name in ("azure-cns", "cloud-node-manager", "azure-ip-masq-agent"):
        model.on_each_node(f"kube-system/{name}")
    model.on_each_node("kube-system/kube-proxy", labels={"component": "kube-proxy"})
    for (_, name), pod in model.objects["pods"].items():
        if name.endswith("-parked"):
            pod["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    model.node("win0", {"kubernetes.io/os": "windows", "kubernetes.azure.com/agentpool": "win"})
    model.dns(WORKERS[:2])
    model.metrics_server(WORKERS[:2], 4443)
    model.workload("kube-system/konnectivity-agent", WORKERS[:2])
    only_out = {"podSelector": app("konnectivity-agent"), "policyTypes": ["Egress"], "egress": [{}]}
    model.apply(thing("NetworkPolicy", "kube-system/konnectivity-agent", only_out))
    return model.with_shop()


def openshift():
    """OVN-Kubernetes, DNS on port 5353 of every node, and the policies that a project template usually brings."""
    addresses = {"pods": "10.128.{}.{}", "hosts": "10.0.0.{}", "services": "172.30.0.{}"}
    model = Model("v1.33.5", **addresses, api=(("10.0.0.6",), 6443), has_pod_ranges=False)
    for name in WORKERS:
        model.node(name, {"node-role.kubernetes.io/worker": ""}, {"k8s.ovn.org/node-subnets": "{}"})
    model.node("master-0", {"node-role.kubernetes.io/master": ""}, taints=["node-role.kubernetes.io/master"])
    model.on_each_node("openshift-ovn-kubernetes/ovnkube-node")
    labels = {"dns.operator.openshift.io/daemonset-dns": "default"}
    servers = model.on_each_node("openshift-dns/dns-default", labels=labels, on_host=False)
    model.expose("openshift-dns/dns-default", {53: 5353}, servers, 10, ("UDP", "TCP"))
    model.metrics_server(WORKERS[:2], 10250, "openshift-monitoring")
    hosts = {"policy-group.network.openshift.io/host-network": ""}
    model.add("namespaces", "openshift-host-network", "", {"labels": hosts})
    model.expose("operators/hook", {443: 9443}, model.workload("operators/hook", WORKERS[:1]))
    model.webhook("operators/hook")
    from_hosts = {"podSelector": {}, "ingress": [{"from": [{"namespaceSelector": {"matchLabels": hosts}}]}]}
    model.apply(thing("NetworkPolicy", "operators/allow-from-hostnetwork", from_hosts))
    model.drops.append(lambda check: "/hook-" in check.pod and check.source.network is Network.POD)
    return model.with_shop()


def k3s():
    """flannel, kube-proxy and the policy engine are inside its one binary, so none has a pod."""
    addresses = {"pods": "10.42.{}.{}", "hosts": "192.168.1.{}", "services": "10.43.0.{}"}
    model = Model("v1.33.5+k3s1", **addresses, api=(("192.168.1.1",), 6443))
    for name in WORKERS:
        model.node(
            name, {"node.kubernetes.io/instance-type": "k3s"}, {"flannel.alpha.coreos.com/backend-type": "vxlan"}
        )
    model.dns(WORKERS[:1])
    model.metrics_server(WORKERS[:1], 10250)
    traefik = model.workload("kube-system/traefik", WORKERS[:1], {"app.kubernetes.io/name": "traefik"})
    model.expose("kube-system/traefik", {80: 8000, 443: 8443}, traefik, type="LoadBalancer")
    balancers = [{"ip": model.host_of(name)} for name in WORKERS]
    model.objects["services"]["kube-system", "traefik"]["status"] = {"loadBalancer": {"ingress": balancers}}
    model.on_each_node("kube-system/svclb-traefik", on_host=False)
    # The API server's calls come through a tunnel to the pod's own node, which no policy keeps out.
    model.expose("operators/hook", {443: 9443}, model.workload("operators/hook", WORKERS[2:3]))
    model.webhook("operators/hook")
    model.apply(thing("NetworkPolicy", "operators/default-deny", {"podSelector": {}}))
    model.drops.append(
        lambda check: "/hook-" in check.pod and (check.source.node, check.source.network) != ("w2", Network.HOST)
    )
    return model.with_shop()


CLUSTERS = [eks, eks_auto_mode, gke, gke_with_cloud_dns, aks, openshift, k3s]
