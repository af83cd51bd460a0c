"""Recognises the CNI, the Service proxy and the mesh."""

from netprobe.kube.inventory.mesh_proxies import mesh_of
from netprobe.model.inventory import Platform
from netprobe.parsing import objects

# By DaemonSet. Those that sit on top of another come first.
CNIS = {
    "anetd": "GKE Dataplane V2",
    "canal": "Canal",
    "rke2-canal": "Canal",
    "cilium": "Cilium",
    "calico-node": "Calico",
    "antrea-agent": "Antrea",
    "ovnkube-node": "OVN-Kubernetes",
    "weave-net": "Weave",
    "kube-flannel-ds": "flannel",
    "kube-flannel": "flannel",
    "aws-node": "AWS VPC CNI",
    "azure-cns": "Azure CNI",
    "kindnet": "kindnet",
    # Beside another, it only enforces policies.
    "kube-router": "kube-router",
}
# k3s runs flannel inside its own process, so only the nodes tell of it.
NODE_ANNOTATIONS = {
    "flannel.alpha.coreos.com/backend-type": "flannel",
    "projectcalico.org/IPv4Address": "Calico",
    "network.cilium.io/ipv4-cilium-host": "Cilium",
    "k8s.ovn.org/node-subnets": "OVN-Kubernetes",
}
CAN_REPLACE_KUBE_PROXY = {"GKE Dataplane V2", "Cilium", "Calico", "Antrea", "OVN-Kubernetes", "kube-router"}


def recognise(version: str, nodes: list[objects.Node], daemon_sets: set[str], pods: list[objects.Pod]) -> Platform:
    daemon_set = next((name for name in CNIS if name in daemon_sets), "")
    annotations = {key: value for node in nodes for key, value in node.metadata.annotations.items()}
    cni = CNIS.get(daemon_set) or next((name for key, name in NODE_ANNOTATIONS.items() if key in annotations), "")
    cni_pods = _by_node([pod for pod in pods if daemon_set in _owners(pod)])
    proxy_pods = _by_node([pod for pod in pods if _is_kube_proxy(pod)])
    if proxy_pods or "kube-proxy" in daemon_sets:
        proxy = "kube-proxy"
    elif cni in CAN_REPLACE_KUBE_PROXY:
        proxy, proxy_pods = cni, cni_pods
    else:
        proxy = ""
    if cni == "flannel" and (backend := annotations.get("flannel.alpha.coreos.com/backend-type")):
        cni = f"flannel ({backend})"
    meshes = sorted({mesh for pod in pods if (mesh := mesh_of(pod))})
    # k3s has a copy of kube-router's enforcement built in.
    by_router = "kube-router" in daemon_sets or ("+k3s" in version and cni.startswith("flannel"))
    return Platform(version, cni, proxy, ", ".join(meshes), cni_pods, proxy_pods, enforcer="kube-router" * by_router)


def _owners(pod: objects.Pod) -> list[str]:
    return [owner.name for owner in pod.metadata.owner_references if owner.kind == "DaemonSet"]


def _is_kube_proxy(pod: objects.Pod) -> bool:
    return "kube-proxy" in (pod.metadata.labels.get("k8s-app"), pod.metadata.labels.get("component"))


def _by_node(pods: list[objects.Pod]) -> dict[str, str]:
    return {pod.spec.node_name: f"pod/{pod.metadata.namespace}/{pod.metadata.name}" for pod in pods}
