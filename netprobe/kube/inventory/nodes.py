"""Reads a Node."""

from dataclasses import replace

from netprobe.model.inventory import Gateway, Node
from netprobe.model.message_parser import parse_message
from netprobe.model.note import Note, NoteKind
from netprobe.parsing import objects
from netprobe.platforms import registry

LEAVING_TAINTS = {
    "ToBeDeletedByClusterAutoscaler",
    *(taint for provider in registry.PROVIDERS for taint in provider.leaving_taints),
}
SHUT_DOWN_TAINT = "node.cloudprovider.kubernetes.io/shutdown"
CONTROL_PLANE_LABELS = [f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd")]
JOINING_SECONDS, NEW_SECONDS = 300, 60
AUTONOMY = [key for platform in registry.EDGE_PLATFORMS for key in platform.autonomy_annotations]
VIRTUAL_TAINTS = {"virtual-kubelet.io/provider", registry.VIRTUAL_KUBELET.taint}
VIRTUAL_LABELS = ("type", "kubernetes.io/os", registry.VIRTUAL_KUBELET.node_label)


def read_node(node: objects.Node, lease: objects.Lease | None, now: float) -> Node:
    ready = node.status.condition("Ready")
    internal, external = (
        tuple(entry["address"] for entry in node.status.addresses if entry["type"] == kind)
        for kind in ("InternalIP", "ExternalIP")
    )
    max_pods = node.status.allocatable.get("pods", "")
    annotations = node.metadata.annotations
    edge = next((platform for platform in registry.EDGE_PLATFORMS if platform.runs(node)), None)
    marks = (f"{key}={annotations[key]}" for key in AUTONOMY if annotations.get(key, "false") != "false")
    return Node(
        name=node.metadata.name,
        addresses=internal or external,
        labels=node.metadata.labels,
        pod_ranges=tuple(node.spec.pod_ranges),
        kubelet_port=node.status.daemon_endpoints.get("kubeletEndpoint", {}).get("Port") or 10250,
        max_pods=int(max_pods) if max_pods.isdecimal() else 0,
        created=objects.seconds(node.metadata.creation_timestamp),
        ready=ready.status or "Unknown",
        not_ready=None if ready.status == "True" else parse_message(ready.message),
        lease_renewed=objects.seconds(lease.spec.renew_time) if lease else None,
        tunnel_mac=next(filter(None, (cni.tunnel_mac(annotations) for cni in registry.POD_NETWORKS)), ""),
        tunnel_address=next(filter(None, (cni.tunnel_address(annotations) for cni in registry.POD_NETWORKS)), ""),
        unfit=_unfit(node) or _joining(node, now),
        edge=edge.name if edge else "",
        site=node.metadata.labels.get(edge.site_label, node.metadata.name) if edge else "",
        autonomy=next(marks, ""),
        gateway=_gateway(node),
        cordoned=node.spec.unschedulable,
    )


def allow_for_newcomers(nodes: list[Node], now: float) -> tuple[Node, ...]:
    """A node turns Ready before its CNI and Service proxy have caught up. In a new cluster, no node stands out so."""
    first = min((node.created for node in nodes), default=0)
    return tuple(
        replace(node, unfit=Note(NoteKind.JOINING))
        if not node.unfit and now - node.created < NEW_SECONDS < node.created - first
        else node
        for node in nodes
    )


def allow_for_parked(nodes: tuple[Node, ...], listed: list[objects.Node], pods: list[objects.Pod]) -> tuple[Node, ...]:
    """An autoscaler may stop a machine and keep its Node. One that stops under its workloads is still a fault."""
    workers = (node for node in listed if node.metadata.labels.keys().isdisjoint(CONTROL_PLANE_LABELS))
    stopped = {
        node.metadata.name for node in workers if any(taint.key == SHUT_DOWN_TAINT for taint in node.spec.taints)
    }
    for pod in pods if stopped else ():
        stays = any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
        if not stays and pod.status.phase not in ("Succeeded", "Failed"):
            stopped.discard(pod.spec.node_name)
    is_parked = (node.name in stopped and node.ready != "True" and not node.unfit for node in nodes)
    return tuple(
        replace(node, unfit=Note(NoteKind.SHUT_DOWN)) if parked else node
        for node, parked in zip(nodes, is_parked, strict=True)
    )


def is_virtual(node: objects.Node) -> bool:
    labelled = "virtual-kubelet" in map(node.metadata.labels.get, VIRTUAL_LABELS)
    return labelled or any(taint.key in VIRTUAL_TAINTS for taint in node.spec.taints)


def _gateway(node: objects.Node) -> Gateway | None:
    """Return a gateway, with no URL as yet, for a virtual node that isn't well."""
    ping = node.status.condition(registry.VIRTUAL_KUBELET.ping_condition)
    if not is_virtual(node) or (node.status.condition("Ready").status == "True" and ping.status != "False"):
        return None
    return Gateway(status=registry.VIRTUAL_KUBELET.ping_status(ping.message))


def _unfit(node: objects.Node) -> Note | None:
    labels, taints = node.metadata.labels, {taint.key for taint in node.spec.taints}
    system = labels.get("kubernetes.io/os", "linux")
    if is_virtual(node):
        return Note(NoteKind.VIRTUAL_NODE)
    for provider in registry.PROVIDERS:
        if kind := provider.serverless_kind(labels):
            return Note(NoteKind.NO_DAEMON_SETS, value=kind)
    if system != "linux":
        return Note(NoteKind.NOT_LINUX, value=system.capitalize())
    if node.metadata.deletion_timestamp or taints & LEAVING_TAINTS:
        return Note(NoteKind.LEAVING)
    return None


def _joining(node: objects.Node, now: float) -> Note | None:
    """A new node that has not yet been Ready is waiting for its CNI, which is no fault."""
    ready, created = node.status.condition("Ready"), objects.seconds(node.metadata.creation_timestamp)
    never_ready = ready.status in ("", "False") and objects.seconds(ready.last_transition_time) <= created + 1
    return Note(NoteKind.JOINING) if never_ready and now - created < JOINING_SECONDS else None
