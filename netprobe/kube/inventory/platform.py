"""Recognises the CNI, the Service proxy and the mesh, by the signs that the registry lists for each."""

from netprobe.kube.inventory.mesh_proxies import mesh_of
from netprobe.model.inventory import Platform
from netprobe.parsing import objects
from netprobe.platforms import registry
from netprobe.platforms.base import PodNetwork


def recognise(version: str, nodes: list[objects.Node], daemon_sets: set[str], pods: list[objects.Pod]) -> Platform:
    annotations = {key: value for node in nodes for key, value in node.metadata.annotations.items()}
    cni, daemon_set = _find_cni(daemon_sets, annotations)
    own_pods = [pod for pod in pods if daemon_set in _daemon_sets_of(pod)]
    cni_pods = _by_node(own_pods)
    proxy_pods = _by_node([pod for pod in pods if registry.SERVICE_PROXY.runs_in(pod)])
    if proxy_pods or registry.SERVICE_PROXY.name in daemon_sets:
        service_proxy = registry.SERVICE_PROXY.name
    elif cni.can_proxy_services:
        service_proxy, proxy_pods = cni.name, cni_pods
    else:
        service_proxy = ""
    backend = cni.backend(annotations, own_pods)
    return Platform(
        version=version,
        cni=f"{cni.name} ({backend})" if backend else cni.name,
        service_proxy=service_proxy,
        mesh=", ".join(sorted(set(filter(None, map(mesh_of, pods))))),
        cni_pods=cni_pods,
        proxy_pods=proxy_pods,
        enforcer=_find_enforcer(version, cni, daemon_sets),
    )


def _find_cni(daemon_sets: set[str], node_annotations: dict[str, str]) -> tuple[PodNetwork, str]:
    """Return the CNI, and its DaemonSet if it has one."""
    for network in registry.POD_NETWORKS:
        for name in network.daemon_sets:
            if name in daemon_sets:
                return network, name
    # Of two that have annotated the nodes, the one underneath carries the packets.
    for network in reversed(registry.POD_NETWORKS):
        if network.node_annotation in node_annotations:
            return network, ""
    return PodNetwork(), ""


def _find_enforcer(version: str, cni: PodNetwork, daemon_sets: set[str]) -> str:
    for network in registry.POD_NETWORKS:
        if network.enforces_for_others and not daemon_sets.isdisjoint(network.daemon_sets):
            return network.name
    return next(filter(None, (provider.built_in_enforcer(version, cni) for provider in registry.PROVIDERS)), "")


def _daemon_sets_of(pod: objects.Pod) -> list[str]:
    return [owner.name for owner in pod.metadata.owner_references if owner.kind == "DaemonSet"]


def _by_node(pods: list[objects.Pod]) -> dict[str, str]:
    return {pod.spec.node_name: f"pod/{pod.metadata.namespace}/{pod.metadata.name}" for pod in pods}
