"""How long a pod may be in trouble before that is a fault."""

from netprobe.model.index import Index
from netprobe.model.inventory import Pod, Trouble, TroubleKind

GRACE_SECONDS = 60
# A busy pod may fail its readiness probe for a moment.
BLIP_SECONDS = 5
NO_GRACE = (TroubleKind.CANT_START, TroubleKind.CRASHING)


def is_excused(index: Index, pod: Pod) -> bool:
    """Whether the pod's trouble, if it has any, is no fault so far."""
    trouble = pod.trouble
    if not trouble or pod.skip or pod.batch:
        return True
    dns = index.dns
    if dns and dns.selects(pod.namespace, pod.labels) and not any(replica.ready for replica in index.selected(dns)):
        # No pod of the cluster can resolve a name meanwhile.
        return False
    node = index.nodes.get(pod.node)
    is_node_deleted = pod.node and index.nodes and not node
    if is_node_deleted or (node and node.unfit and node.ready != "True"):
        return True
    return is_within_grace(index, pod, trouble)


def is_within_grace(index: Index, pod: Pod, trouble: Trouble) -> bool:
    now = index.inventory.taken
    if trouble.kind in NO_GRACE:
        return False
    if now - trouble.since < (BLIP_SECONDS if trouble.kind is TroubleKind.LOST_READINESS else GRACE_SECONDS):
        return True
    # A slow start harms no caller while another replica serves. With none, the workload is down whatever it may take.
    return now - trouble.allowed_until < GRACE_SECONDS and any(
        replica.ready and not replica.ending for replica in index.pods_of[pod.workload]
    )
