"""Chooses the nodes that get agents."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from netprobe.model.inventory import Inventory, Node, Untested
from netprobe.model.labels import grouping_labels
from netprobe.model.note import Note, NoteKind
from netprobe.model.refs import node as node_ref

AGENTS_PER_NODE = 2


def shuffled(name: str) -> int:
    """Return a sort key that is stable but, unlike a node's name, unrelated to its zone or pool."""
    return zlib.crc32(name.encode())


def choose_nodes(
    inventory: Inventory, limit: int, wanted: set[str] | None = None, needs_room: bool = True, first: Sequence[str] = ()
) -> tuple[list[Node], list[Untested]]:
    """Return up to `limit` nodes across zones and pools, and a gap for each node that is left out.

    `wanted` holds the names that the user's selector matched, and `first` those that a sample should include.
    """
    pods = Counter(pod.node for pod in inventory.pods if not pod.ending)
    left_out = {}
    groups = defaultdict(list)
    for node in sorted(inventory.nodes, key=lambda node: shuffled(node.name)):
        if node.unfit:
            left_out[node.name] = node.unfit
        elif wanted is not None and node.name not in wanted:
            left_out[node.name] = Note(NoteKind.NOT_SELECTED)
        elif needs_room and node.max_pods and pods[node.name] + AGENTS_PER_NODE > node.max_pods:
            left_out[node.name] = Note(NoteKind.NODE_FULL)
        else:
            groups[node.ready, *grouping_labels(node.labels)].append(node)
    in_turn = [node for row in zip_longest(*groups.values()) for node in row if node]
    # Half of the sample is still spread over the zones and pools.
    eligible = {node.name for node in in_turn}
    favoured = set(list(filter(eligible.__contains__, dict.fromkeys(first)))[: max(limit // 2, 1)])
    in_turn.sort(key=lambda node: node.name not in favoured)
    left_out |= {node.name: Note(NoteKind.NOT_SAMPLED, value=str(limit)) for node in in_turn[limit:]}
    gaps = [Untested(node_ref(name), why) for name, why in sorted(left_out.items())]
    return sorted(in_turn[:limit], key=lambda node: node.name), gaps
