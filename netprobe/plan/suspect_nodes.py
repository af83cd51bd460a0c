"""The nodes that a sample should include, since a fault is likelier to be there or to matter there."""

from collections import Counter
from itertools import zip_longest

from netprobe.model.inventory import Inventory, TroubleKind

# A node with a wrong image, security group or route is usually one that has only lately been added.
FRESH_SECONDS = 24 * 3600


def suspect_nodes(inventory: Inventory) -> list[str]:
    """Take turns among the reasons for suspicion, so that a small sample has some nodes for each."""
    rows = (_with_troubled_pods(inventory), _fresh(inventory), _with_clients(inventory))
    return list(dict.fromkeys(name for column in zip_longest(*rows) for name in column if name))


def _with_troubled_pods(inventory: Inventory) -> list[str]:
    """Order them by how many workloads are in trouble there. One that crashes everywhere says little of any node."""
    logging = {logged.pod for logged in inventory.logged_failures}
    troubled = {
        (pod.workload, pod.node)
        for pod in inventory.pods
        if pod.node and not pod.ending
        if (pod.trouble and pod.trouble.kind is not TroubleKind.STARTING) or (logging and pod.ref in logging)
    }
    spread, weights = Counter(workload for workload, _ in troubled), dict[str, float]()
    for workload, node in sorted(troubled):
        weights[node] = weights.get(node, 0) + 1 / spread[workload]
    return sorted(weights, key=lambda node: (-weights[node], node))


def _fresh(inventory: Inventory) -> list[str]:
    fresh = (node for node in inventory.nodes if inventory.taken - node.created < FRESH_SECONDS)
    return [node.name for node in sorted(fresh, key=lambda node: (-node.created, node.name))]


def _with_clients(inventory: Inventory) -> list[str]:
    """Order them by how many clients they hold that no node before them does."""
    clients = {dependency.client for dependency in inventory.dependencies}
    held: dict[str, set[str]] = {}
    for pod in inventory.pods:
        if pod.workload in clients and pod.node and not pod.ending:
            held.setdefault(pod.node, set()).add(pod.workload)
    gains = {}
    for node in sorted(held, key=lambda node: (-len(held[node]), node)):
        gains[node] = len(held[node] & clients)
        clients -= held[node]
    return sorted(filter(gains.__getitem__, gains), key=lambda node: -gains[node])
