"""What the remedies share: names, labels and the shape of an object."""

import re
from itertools import count
from typing import Any, NamedTuple

from netprobe.model import refs
from netprobe.model.flow import Flow, Party
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Operator, Selector
from netprobe.policy.judge import Judge
from netprobe.policy.reading import kind_of

# These change with every rollout or from pod to pod, or are the mesh's own.
FLEETING = re.compile(r"(hash|generation|controller-uid|pod-name|-index)$|(linkerd|istio)\.io/")
# These may change with a release.
CHANGING = re.compile(r"(job-name|version|chart|managed-by)$")


class Manifest(NamedTuple):
    purpose: str
    document: dict[str, Any]


def manifest(purpose: str, version: str, kind: str, namespace: str, name: str, spec: dict[str, Any]) -> Manifest:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    document = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
    # It becomes a comment, which a line break would end.
    return Manifest(" ".join(purpose.split()), document)


def free_name(judge: Judge, version: str, kind: str, namespace: str, wanted: str) -> str:
    """Applying a manifest must not replace an object of the user's."""
    known, taken = kind_of(version, kind), judge.inventory.rules.items()
    wanted = re.sub("[^a-z0-9]+", "-", wanted.lower())[:58].strip("-")
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(name for name in names if not known or known.ref(namespace, name) not in taken)


def title(flow: Flow) -> str:
    return f"{name_of(flow.client)}-to-{name_of(flow.server)}-{flow.port}"


def name_of(party: Party) -> str:
    return refs.split(party.pod.workload)[1] if party.pod else party.node or "outside"


def lasting_labels(judge: Judge, pod: Pod) -> dict[str, str]:
    """One that may change is used only where nothing else tells the pod's workload from another."""
    usable = {key: value for key, value in sorted(pod.labels.items()) if not FLEETING.search(key)}
    found = {key: value for key, value in usable.items() if not CHANGING.search(key)}
    rivals = [one for one in judge.inventory.pods if one.namespace == pod.namespace and one.workload != pod.workload]
    for key, value in usable.items():
        if not found or any(found.items() <= one.labels.items() and one.labels.get(key) != value for one in rivals):
            found[key] = value
    return found


def selector(judge: Judge, pod: Pod, within: Selector | None = None) -> dict[str, Any]:
    """Of the pod's workload, and no pod that `within` leaves out."""
    labels, expressions = lasting_labels(judge, pod), []
    for one in within.requirements if within else ():
        if one.operator is Operator.IN and len(one.values) == 1:
            labels[one.key] = one.values[0]
        elif one.key not in labels:
            values = {"values": list(one.values)} if one.values else {}
            expressions.append({"key": one.key, "operator": one.operator.value} | values)
    return ({"matchLabels": labels} if labels else {}) | ({"matchExpressions": expressions} if expressions else {})
