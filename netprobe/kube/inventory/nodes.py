"""Reads a Node."""

import json
import re
from dataclasses import replace

from netprobe.model.inventory import Gateway, Node
from netprobe.model.message_parser import parse_message
from netprobe.model.note import Note, NoteKind
from netprobe.parsing import objects

LEAVING_TAINTS = {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}
JOINING_SECONDS, NEW_SECONDS = 300, 60
FLANNEL_DATA = "flannel.alpha.coreos.com/backend-data"
YURT_EDGE = ("openyurt.io/is-edge-worker", "alibabacloud.com/is-edge-worker")
YURT_POOL = "apps.openyurt.io/nodepool"
AUTONOMY = (
    "node.openyurt.io/autonomy-duration",
    "node.beta.openyurt.io/autonomy",
    "node.beta.alibabacloud.com/autonomy",
    "apps.openyurt.io/binding",
)
VIRTUAL_TAINTS = {"virtual-kubelet.io/provider", "virtual-node.interlink/no-schedule"}
VIRTUAL_LABELS = ("type", "kubernetes.io/os", "virtual-node.interlink/type")


def read_node(node: objects.Node, lease: objects.Lease | None, now: float) -> Node:
    ready = node.status.condition("Ready")
    internal, external = (
        tuple(entry["address"] for entry in node.status.addresses if entry["type"] == kind)
        for kind in ("InternalIP", "ExternalIP")
    )
    max_pods = node.status.allocatable.get("pods", "")
    edge, annotations = _edge(node), node.metadata.annotations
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
        tunnel_mac=_tunnel_mac(node.metadata.annotations.get(FLANNEL_DATA, "")),
        unfit=_unfit(node) or _joining(node, now),
        edge=edge,
        site=node.metadata.labels.get(YURT_POOL, node.metadata.name) if edge else "",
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


def is_virtual(node: objects.Node) -> bool:
    labelled = "virtual-kubelet" in map(node.metadata.labels.get, VIRTUAL_LABELS)
    return labelled or any(taint.key in VIRTUAL_TAINTS for taint in node.spec.taints)


def _edge(node: objects.Node) -> str:
    if "true" in map(node.metadata.labels.get, YURT_EDGE):
        return "OpenYurt"
    # Other clusters give the role `edge` to their ingress nodes, so the label alone isn't enough.
    roles = {"node-role.kubernetes.io/edge", "node-role.kubernetes.io/agent"} <= node.metadata.labels.keys()
    return "KubeEdge" if roles or "-kubeedge-" in node.status.node_info.kubelet_version else ""


def _gateway(node: objects.Node) -> Gateway | None:
    """Only the status is taken from interLink's message, which goes on to quote the gateway's answer."""
    ping = node.status.condition("InterlinkConnectivity")
    if not is_virtual(node) or (node.status.condition("Ready").status == "True" and ping.status != "False"):
        return None
    code = re.match(r"Ping failed with code (\d{3})\b", ping.message)
    return Gateway(status=int(code[1]) if code else 0)


def _unfit(node: objects.Node) -> Note | None:
    labels, taints = node.metadata.labels, {taint.key for taint in node.spec.taints}
    system = labels.get("kubernetes.io/os", "linux")
    if is_virtual(node):
        return Note(NoteKind.VIRTUAL_NODE)
    if labels.get("eks.amazonaws.com/compute-type") == "fargate":
        return Note(NoteKind.NO_DAEMON_SETS, value="Fargate")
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


def _tunnel_mac(annotation: str) -> str:
    try:
        return str(json.loads(annotation)["VtepMAC"])
    except (ValueError, TypeError, KeyError):
        return ""
