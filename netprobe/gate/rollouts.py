"""Whether a deploy is still under way. A survey excuses pods that are starting, so it would pass one too early."""

from netprobe.diagnose.grace import is_within_grace
from netprobe.model.index import Index
from netprobe.model.inventory import Inventory, Pod, TroubleKind

PASSING_TROUBLES = (TroubleKind.STARTING, TroubleKind.UNSCHEDULABLE, TroubleKind.NO_SANDBOX)
COUNTED_KINDS = ("Deployment", "StatefulSet", "DaemonSet")


def still_starting(inventory: Inventory) -> list[str]:
    """The workloads whose pods are missing, or aren't ready and haven't yet been so for long enough to be a finding."""
    index = Index(inventory)

    def is_starting(pod: Pod) -> bool:
        trouble = pod.trouble
        waits = trouble and trouble.kind in PASSING_TROUBLES and is_within_grace(index, pod, trouble)
        return bool(waits) and not (pod.skip or pod.batch)

    def lacks_pods(ref: str, wanted: int) -> bool:
        live = [pod for pod in index.pods_of.get(ref, ()) if not pod.ending]
        # A StatefulSet starts no more pods while one is failing.
        return len(live) < wanted and not any(pod.trouble for pod in live)

    short = (
        workload.ref
        for workload in inventory.workloads
        if workload.kind in COUNTED_KINDS
        and not workload.failure
        and not workload.skip
        and lacks_pods(workload.ref, workload.wanted)
    )
    return sorted({*short, *(pod.workload for pod in inventory.pods if is_starting(pod))})
