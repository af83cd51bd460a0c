"""The forms of a Service's name in the cluster's DNS."""

import re
from typing import NamedTuple


class Reading(NamedTuple):
    """One thing that a name may mean."""

    member: str
    service: str
    namespace: str


def readings(host: str, namespace: str) -> list[Reading]:
    """List what a name may mean to a pod in the namespace, in the order of its search path.

    Any domain may follow `svc`, as the API doesn't tell the cluster's own.
    """
    labels = host.lower().rstrip(".").split(".")
    # A final dot turns the search path off, and clusterset.local is the domain of other clusters' Services.
    if (host.endswith(".") and "svc" not in labels[:-1]) or labels[-2:] == ["clusterset", "local"]:
        return []
    match labels:
        case [name]:
            return [Reading("", name, namespace)]
        case [first, second]:
            return [Reading(first, second, namespace), Reading("", first, second)]
        case [name, space, "svc", *_]:
            return [Reading("", name, space)]
        case [member, name, space] | [member, name, space, "svc", *_]:
            return [Reading(member, name, space)]
    return []


def has_ordinal(name: str) -> bool:
    """Whether it ends as the name of a StatefulSet's pod does."""
    return bool(re.search(r"-\d{1,4}$", name))
