"""Labels: what Kubernetes allows in them, which of them group nodes, and which group a given set of nodes."""

import re
from collections.abc import Collection, Iterable

from netprobe.model.inventory import Node

NAME = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
DNS_SUBDOMAIN = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
# In order of preference. Providers spell them differently: nodepool, agentpool, nodegroup, instancegroup.
GROUPING_KEYS = (re.compile(r"(pool|group)(-name)?$"), re.compile(r"zone$"))


def key_fault(key: str) -> str:
    """Say why Kubernetes would refuse a label's key. Empty if it wouldn't."""
    prefix, slash, name = key.rpartition("/")
    if re.fullmatch(NAME, name) and (not slash or (len(prefix) <= 253 and re.fullmatch(DNS_SUBDOMAIN, prefix))):
        return ""
    return f"is no valid key: after an optional prefix such as example.com/, use {RULE}"


def value_fault(value: str) -> str:
    return "" if not value or re.fullmatch(NAME, value) else f"is no valid value for a label: use {RULE}"


def grouping_labels(labels: dict[str, str]) -> list[tuple[str, str]]:
    return sorted(item for item in labels.items() if _rank(item[0]) < len(GROUPING_KEYS))


def pool_of(labels: dict[str, str]) -> str:
    return next((value for key, value in grouping_labels(labels) if _rank(key) == 0), "")


def zone_of(labels: dict[str, str]) -> str:
    """A storage driver's own zone label may hold the same zone under another name."""
    other = next((value for key, value in grouping_labels(labels) if _rank(key) == 1), "")
    return labels.get("topology.kubernetes.io/zone", other)


def exact_labels(names: Collection[str], among: Iterable[Node]) -> list[str]:
    """The labels that these nodes have and no other does, as KEY=VALUE, the most telling first."""
    inside, outside = [], set[tuple[str, str]]()
    for node in among:
        if node.name in names:
            inside.append(set(node.labels.items()))
        else:
            outside |= node.labels.items()
    if not inside or not outside:
        return []
    shared = set.intersection(*inside) - outside
    # Any one node has labels of its own, such as its name.
    found = sorted(shared) if len(inside) > 1 else grouping_labels(dict(shared))
    return [f"{key}={value}" for key, value in sorted(found, key=lambda item: (_rank(item[0]), "beta" in item[0]))]


def _rank(key: str) -> int:
    return next((rank for rank, pattern in enumerate(GROUPING_KEYS) if pattern.search(key)), len(GROUPING_KEYS))
