"""Whether a namespace's node-selector annotation is why its pods have nowhere to run."""

from netprobe.diagnose.case import Case
from netprobe.diagnose.wording import listed
from netprobe.model.inventory import Pod, Trouble, TroubleKind, Workload
from netprobe.model.problems import Problem


def confining_pod(case: Case, pod: Pod, trouble: Trouble) -> str | None:
    _, value = case.index.inventory.node_selectors.get(pod.namespace, ("", ""))
    terms = (term.partition("=") for term in value.split(",") if term)
    imposed = {(key.strip(), text.strip()) for key, _, text in terms}
    if trouble.kind is not TroubleKind.UNSCHEDULABLE or not imposed or not imposed <= trouble.node_selector.items():
        return None
    own = trouble.node_selector.items() - imposed
    fitting = [node for node in case.index.nodes.values() if own <= node.labels.items()]
    allowed = [node.name for node in fitting if imposed <= node.labels.items()]
    # The scheduler gives each node one reason, and a node that the annotation rules out has this one or a taint.
    if len(allowed) == len(fitting) or (allowed and Problem.NODE_SELECTOR not in trouble.diagnostic.problems):
        return None
    if allowed:
        return _confinement(case, pod.namespace, f"confines its pods to {listed(allowed)}, where this one can't run")
    return _confinement(case, pod.namespace, f"matches no node{' that the pod itself selects' if own else ''}")


def confining_workload(case: Case, workload: Workload) -> str | None:
    is_refused = workload.failure and Problem.NAMESPACE_SELECTOR in workload.failure.problems
    if is_refused and workload.namespace in case.index.inventory.node_selectors:
        return _confinement(case, workload.namespace, "conflicts with the pods' own nodeSelector")
    return None


def commands_for(case: Case, namespace: str) -> list[str]:
    return [
        case.commands.kubectl("get", "nodes", "--show-labels"),
        case.commands.kubectl("edit", "namespace", namespace),
    ]


def _confinement(case: Case, namespace: str, effect: str) -> str:
    key, value = case.index.inventory.node_selectors[namespace]
    return f"the namespace {namespace} has the annotation {key}: {value}, which {effect}."
