"""Compares what the policies of two snapshots allow, whether or not any such call is known."""

from dataclasses import replace

from netprobe.model.call_changes import PairChange, PairChanges
from netprobe.model.inventory import Inventory, Platform, Pod
from netprobe.model.snapshot import Snapshot
from netprobe.policy.matrix.changes import matrices, pair_changes
from netprobe.policy.matrix.roster import variants

# One edit can open millions of pairs, and report.json has to stay small.
MOST_ENTRIES, MOST_NAMES = 100, 50


def policy_inventory(snapshot: Snapshot) -> Inventory:
    """Keep what the policies go by, as manifests would have it: where a pod runs changes with every rollout."""
    inventory = snapshot.inventory
    templates = (workload.template for workload in inventory.workloads if workload.template)
    # In a rollout, the newest pod speaks for its workload in the mesh.
    live = sorted((pod for pod in inventory.pods if not pod.ending), key=lambda pod: -pod.created)
    pods = (pod for pod in (*templates, *live) if not snapshot.namespaces or pod.namespace in snapshot.namespaces)
    services = tuple(
        replace(service, ports=tuple(replace(port, endpoints=(), ca_bundles=()) for port in service.ports))
        for service in inventory.services
        if not service.stands_for
    )
    kept = Inventory(
        platform=Platform(cni=inventory.platform.cni, enforcer=inventory.platform.enforcer),
        pods=tuple(pods),
        services=services,
        namespaces=inventory.namespaces,
        rules=inventory.rules,
        object_labels=inventory.object_labels,
    )
    return replace(kept, pods=tuple(_unplaced(pod) for alike in variants(kept).values() for pod in alike))


def changed_pairs(old: Inventory, new: Inventory) -> PairChanges | None:
    """Compare the workloads that both have, since Jobs come and go. None if there are none such."""
    common = {pod.workload for pod in old.pods} & {pod.workload for pod in new.pods}
    if not common:
        return None
    old, new = (replace(each, pods=tuple(pod for pod in each.pods if pod.workload in common)) for each in (old, new))
    if not any(each.rules.may_deny or any(pod.proxy for pod in each.pods) for each in (old, new)):
        return PairChanges()
    return pair_changes(*matrices(old, new))


def bounded(changes: PairChanges) -> PairChanges:
    def shortened(entries: tuple[PairChange, ...]) -> tuple[PairChange, ...]:
        return tuple(
            entry | {"from": entry["from"][:MOST_NAMES], "to": entry["to"][:MOST_NAMES]}
            for entry in entries[:MOST_ENTRIES]
        )

    left_out = len(changes.opened[MOST_ENTRIES:]) + len(changes.closed[MOST_ENTRIES:])
    return PairChanges(shortened(changes.opened), shortened(changes.closed), left_out)


def _unplaced(pod: Pod) -> Pod:
    return Pod(
        namespace=pod.namespace,
        name=pod.name,
        workload=pod.workload,
        labels=pod.labels,
        ports=pod.ports,
        protocols=pod.protocols,
        account=pod.account,
        host_network=pod.host_network,
        proxy=pod.proxy,
    )
