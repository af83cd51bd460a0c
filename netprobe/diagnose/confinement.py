"""Whether a namespace's node-selector annotation is why its pods have nowhere to run."""

from typing import NamedTuple

from netprobe.diagnose.case import Case, listed
from netprobe.model.inventory import Pod, Trouble, TroubleKind, Workload
from netprobe.model.problems import Problem


class Confinement(NamedTuple):
    text: str
    commands: list[str]


def of_pod(case: Case, pod: Pod, trouble: Trouble) -> Confinement | None:
    _, value = case.index.inventory.node_selectors.get(pod.namespace, ("", ""))
    imposed = {key.strip(): text.strip() for key, _, text in (term.partition("=") for term in value.split(",") if term)}
    if (
        trouble.kind is not TroubleKind.UNSCHEDULABLE
        or not imposed
        or not imposed.items() <= trouble.node_selector.items()
    ):
        return None
    own = trouble.node_selector.items() - imposed.items()
    fitting = {node.name: node for node in case.index.nodes.values() if own <= node.labels.items()}
    allowed = [name for name, node in fitting.items() if imposed.items() <= node.labels.items()]
    # The scheduler gives each node one reason, and a node that the annotation rules out has this one or a taint.
    if len(allowed) == len(fitting) or (allowed and Problem.NODE_SELECTOR not in trouble.diagnostic.problems):
        return None
    if allowed:
        return _confinement(case, pod.namespace, f"confines its pods to {listed(allowed)}, where this one can't run")
    return _confinement(case, pod.namespace, f"matches no node{' that the pod itself selects' if own else ''}")


def of_workload(case: Case, workload: Workload) -> Confinement | None:
    refused = workload.failure and Problem.NAMESPACE_SELECTOR in workload.failure.problems
    if refused and workload.namespace in case.index.inventory.node_selectors:
        return _confinement(case, workload.namespace, "conflicts with the pods' own nodeSelector")
    return None


def _confinement(case: Case, namespace: str, effect: str) -> Confinement:
    key, value = case.index.inventory.node_selectors[namespace]
    return Confinement(
        f"the namespace {namespace} has the annotation {key}: {value}, which {effect}",
        [case.commands.kubectl("get", "nodes", "--show-labels"), case.commands.kubectl("edit", "namespace", namespace)],
    )
