"""Cilium's endpoint selectors, which are label selectors over the labels that it derives for each pod."""

from dataclasses import replace
from typing import Any

from netprobe.model.network_policy import Entity
from netprobe.model.policy_fix import as_written
from netprobe.model.selectors import NAMESPACE_NAME, Expression, Labelled, Operator, Pods, Requirement, Selector, named
from netprobe.parsing.fields import Fields

NAMESPACE_KEY, NAMESPACE_LABELS = "io.kubernetes.pod.namespace", "io.cilium.k8s.namespace.labels."
NAME_KEYS = {
    NAMESPACE_KEY: Labelled.NAMESPACE,
    "io.cilium.k8s.policy.serviceaccount": Labelled.ACCOUNT,
    "io.cilium.k8s.policy.cluster": Labelled.CLUSTER,
}
POD_SOURCES = ("k8s", "any")
RESERVED = {
    "host": Entity.OWN_NODE,
    "remote-node": Entity.OTHER_NODE,
    "kube-apiserver": Entity.API_SERVER,
    "world": Entity.OUTSIDE,
}
"""The reserved identities that stand for some end of a call. The others are Cilium's own endpoints."""
# These differ from pod to pod or from rollout to rollout, so by default Cilium leaves them out of a pod's identity.
IGNORED_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "batch.kubernetes.io/controller-uid",
    "controller-uid",
    "controller-revision-hash",
    "pod-template-hash",
    "pod-template-generation",
)


def ignored_label(pods: Pods | None) -> str:
    return next((each.key for each in pods.labels.requirements if each.key in IGNORED_LABELS), "") if pods else ""


def read_selector(written: Fields, namespace: str, *, is_subject: bool = False) -> Pods | Entity:
    """A peer is in the policy's namespace unless it says otherwise. A subject always is."""
    plain, sources = _without_sources(written)
    terms = [_placed(requirement) for requirement in plain.as_selector().requirements]
    if foreign := sorted(key for key, source in sources.items() if source not in POD_SOURCES):
        return RESERVED.get(foreign[0], Entity.NOBODY)
    if namespace and (is_subject or all(term.about is not Labelled.NAMESPACE for term in terms)):
        others = (term for term in terms if not (term.about is Labelled.NAMESPACE and _is_of_name(term)))
        terms = [named(namespace, Labelled.NAMESPACE), *others]
    return Pods.matching(Expression.all_of(*terms))


def _without_sources(written: Fields) -> tuple[Fields, dict[str, str]]:
    """Take the source off each key, as in `k8s:app`. Return too the sources of the keys that must be there."""
    sources: dict[str, str] = {}

    def bare(key: str, must_be_there: bool = True) -> str:
        source, colon, name = key.partition(":")
        if colon and must_be_there:
            sources[name] = source
        return name if colon else key

    written.only("matchLabels", "matchExpressions")
    labels = written.part("matchLabels")
    values: dict[str, Any] = {
        "matchLabels": {bare(key): labels.values.get(key) for key in (*labels.values, *labels.blank)},
        "matchExpressions": [
            each.values | {"key": bare(each.required("key"), each.text("operator") in (Operator.IN, Operator.EXISTS))}
            for each in written.parts("matchExpressions")
        ],
    }
    # Cilium's own keys are longer than Kubernetes allows, so they aren't checked as a file's are.
    return Fields(values, written.path), sources


def _placed(requirement: Requirement) -> Expression:
    if about := NAME_KEYS.get(requirement.key):
        return Expression(replace(requirement, key=NAMESPACE_NAME), about)
    if requirement.key.startswith(NAMESPACE_LABELS):
        return Expression(replace(requirement, key=requirement.key.removeprefix(NAMESPACE_LABELS)), Labelled.NAMESPACE)
    return Expression(requirement)


def _is_of_name(term: Expression) -> bool:
    return bool(term.requirement and term.requirement.key == NAMESPACE_NAME)


def write_selector(pods: Pods, *, is_subject: bool = False) -> dict[str, Any]:
    keys = {about: key for key, about in NAME_KEYS.items()}
    terms = list(pods.also.leaves()) if pods.also else []
    if not is_subject:
        terms.append(named(pods.home, Labelled.NAMESPACE) if pods.home else _IN_ANY_NAMESPACE)
    added = (replace(term.requirement, key=keys[term.about]) for term in terms if term.requirement)
    return as_written(Selector((*pods.labels.requirements, *added)))


_IN_ANY_NAMESPACE = Expression(Requirement(NAMESPACE_NAME, Operator.EXISTS), Labelled.NAMESPACE)
