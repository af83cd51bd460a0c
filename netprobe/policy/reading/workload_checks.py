"""Mistakes in workloads and Services that the API server would refuse, and that would change an answer.

Only the fields that netprobe reads are known here. Any other is let by unless it looks like a typo for one of them,
so the fields of later Kubernetes versions load.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from netprobe.model.selectors import Selector
from netprobe.parsing.fields import Fields, Malformed
from netprobe.policy.reading.network import PROTOCOLS
from netprobe.policy.reading.object_checks import (
    TOP,
    check_dns_label,
    check_dns_subdomain,
    check_metadata,
    is_built_in,
)

WORKLOADS = (
    *("Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"),
    *("Rollout", "DeploymentConfig"),
)
POD = ("containers", "initContainers", "hostNetwork", "serviceAccountName", "serviceAccount")
PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
CONTAINER = ("name", "ports", "args", "env", *PROBES)
CONTAINER_PORT = ("name", "containerPort", "protocol", "hostPort", "hostIP")
HTTP_GET = ("path", "port", "scheme", "host")
SERVICE = ("selector", "ports", "type")
SERVICE_PORT = ("name", "port", "targetPort", "protocol", "appProtocol", "nodePort")
SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")
STRUCTURE = ("metadata", "spec", "template", "jobTemplate", "selector", "matchLabels", "matchExpressions")
DECIDING = {
    *(*STRUCTURE, "name", "namespace", "labels", "annotations", "ownerReferences"),
    *(*POD, *CONTAINER, *CONTAINER_PORT, "httpGet", *HTTP_GET, *SERVICE, *SERVICE_PORT),
}
# Wrong indentation leaves these in a place where no version of Kubernetes has them.
MISPLACED = (*STRUCTURE, "namespace", "labels", "annotations", *POD, "ports", "containerPort", "targetPort", "httpGet")
# Mappings whose keys are the user's own.
FREE_FORM = ("nodeSelector", "overhead")
PATCH = "is missing; if this is a kustomize patch, run: kubectl kustomize FOLDER | netprobe policy -"


class NoTemplate(Malformed):
    """A workload without a pod template. Beside a kustomization it is a patch, and one that changes no answer."""


@dataclass(frozen=True)
class Flaw:
    """A mistake that changes an answer only if the pod is meshed, or a policy uses one of the `words`."""

    error: Malformed
    words: frozenset[str] = frozenset()


def pod_template(document: Fields) -> tuple[Fields, list[Flaw]] | None:
    """Checks a workload, and returns its pod's metadata and spec, and its flaws. None if it has no pod template."""
    kind = document.text("kind")
    if kind not in WORKLOADS:
        return None
    check_metadata(document.only(*TOP) if is_built_in(document) else document)
    template: Fields | None = document
    flaws: list[Flaw] = []
    if kind == "CronJob":
        template = _template_in(document.part("spec"), "jobTemplate", is_built_in(document))
    if template and kind != "Pod":
        spec = template.part("spec")
        template = _template_in(spec, "template", is_built_in(document))
        if template and is_built_in(document):
            flaws += _check_selector(spec, kind, template.part("metadata").labels("labels"))
    if not template:
        return None
    pod = template.part("spec")
    flaws += _check_pod(pod)
    # The API server still takes the older name of this field.
    account = {"serviceAccountName": pod.text("serviceAccountName") or pod.text("serviceAccount")}
    fields = Fields({"metadata": template.values.get("metadata"), "spec": pod.values | account}, template.path)
    return fields, flaws


def check_replacement(document: Fields) -> None:
    """Check a workload that takes an earlier one's place. A patch would leave it without its labels and ports."""
    if document.text("apiVersion") == "apps/v1" and "selector" not in document.part("spec"):
        raise document.part("spec").wrong("selector", PATCH)


def check_service(document: Fields) -> None:
    check_metadata(document.only(*TOP))
    if "generateName" not in document.part("metadata"):
        document.part("metadata").required("name")
    spec = _check_keys(document.part("spec"), SERVICE, also_misplaced=("port", "protocol", "appProtocol"))
    _refuse_synonyms(spec, selector="selector")
    spec.valid_labels("selector")
    is_alias = spec.choice("type", SERVICE_TYPES, "ClusterIP") == "ExternalName"
    is_headless = "None" in (spec.text("clusterIP"), *spec.texts("clusterIPs"))
    ports = spec.parts("ports")
    if not (ports or is_alias or is_headless):
        raise spec.wrong("ports", PATCH)
    for port in ports:
        port.expect(*SERVICE_PORT, elsewhere=(*MISPLACED, *SERVICE)).number("port")
        _refuse_synonyms(port, targetPort="target|dest|backend", protocol="^proto")
        port.choice("protocol", PROTOCOLS, "TCP")
        check_dns_label(port, "name")
        if len(ports) > 1:
            port.required("name")
        if port.values.get("targetPort") not in (None, 0, ""):
            _check_port(port, "targetPort")
    _check_unique_names(ports)


def _template_in(spec: Fields, key: str, built_in: bool) -> Fields | None:
    """A custom resource has fields of its own beside it, and may have none, or one that is not for pods."""
    if built_in:
        if key not in _check_keys(spec, (key, "selector")):
            raise NoTemplate((*spec.path, key), PATCH)
    elif not isinstance(spec.values.get(key), dict) or "spec" not in spec.part(key):
        return None
    check_metadata(spec.part(key).only("metadata", "spec"))
    return spec.part(key)


def _check_keys(fields: Fields, known: tuple[str, ...], also_misplaced: Collection[str] = ()) -> Fields:
    """Also finds a known field that is indented too far, and so stands inside the field above it."""
    fields.expect(*known, elsewhere=(*MISPLACED, *also_misplaced))
    swallowed = set(known) - {"name", "type", "selector", "template"}
    for key, value in fields.values.items():
        if key in known or key in FREE_FORM or key == "ephemeralContainers":
            continue
        for inner in [fields.part(key)] if isinstance(value, dict) else _mappings(fields, key):
            for name in sorted(swallowed.intersection(inner.values)):
                raise inner.wrong(name, f"is no known field; check its indentation, as it belongs beside {key}")
    return fields


def _refuse_synonyms(fields: Fields, **patterns: str) -> None:
    """Refuses another word for a field that is absent, as `podSelector` for a Service's `selector`."""
    for meant, pattern in patterns.items():
        for key in fields.values if meant not in fields else ():
            if re.search(pattern, key, re.IGNORECASE):
                raise fields.wrong(key, f"is no known field; did you mean {meant}?")


def _mappings(fields: Fields, key: str) -> list[Fields]:
    value = fields.values[key]
    return fields.parts(key) if isinstance(value, list) and all(isinstance(entry, dict) for entry in value) else []


def _check_pod(spec: Fields) -> Iterator[Flaw]:
    _check_keys(spec, POD, also_misplaced=("name", "env", "args", *PROBES))
    if "serviceAccount" not in spec:
        _refuse_synonyms(spec, serviceAccountName="^(service)?acc")
    if not spec.parts("containers"):
        yield Flaw(spec.wrong("containers", "is missing"))
    check_dns_subdomain(spec, "serviceAccountName")
    check_dns_subdomain(spec, "serviceAccount")
    containers = [*spec.parts("containers"), *spec.parts("initContainers")]
    for container in containers:
        yield from _check_container(container)
    _check_unique_names(containers)


def _check_container(container: Fields) -> Iterator[Flaw]:
    _check_keys(container, CONTAINER, also_misplaced=("protocol",))
    if not container.text("name"):
        yield Flaw(container.wrong("name", "is missing"))
    check_dns_label(container, "name")
    for port in container.parts("ports"):
        try:
            port.expect(*CONTAINER_PORT, elsewhere=(*MISPLACED, *CONTAINER, "port")).number("containerPort")
        except Malformed as error:
            if "containerPort" in port or "name" not in port:
                raise
            yield Flaw(error, frozenset([port.text("name")]))
        port.choice("protocol", PROTOCOLS, "TCP")
        if port.text("name"):
            port.port_name("name")
    _check_unique_names(container.parts("ports"))
    for variable in container.parts("env"):
        variable.expect("name", "value", "valueFrom", elsewhere=MISPLACED)
    for probe in map(container.part, PROBES):
        if "httpGet" in probe.expect("httpGet", elsewhere=(*MISPLACED, "path", "port")):
            _check_port(probe.part("httpGet").expect(*HTTP_GET, elsewhere=MISPLACED), "port")


def _check_port(fields: Fields, key: str) -> None:
    if isinstance(fields.values.get(key), str):
        fields.port_name(key)
    else:
        fields.number(key)


def _check_unique_names(entries: list[Fields]) -> None:
    names = set[str]()
    for entry in entries:
        if entry.text("name") in names - {""}:
            raise entry.wrong("name", "is that of an earlier entry")
        names.add(entry.text("name"))


def _check_selector(spec: Fields, kind: str, labels: dict[str, str]) -> Iterator[Flaw]:
    """One that misses its own template shows that the template's labels, which policies go by, aren't those meant."""
    if "selector" not in spec:
        return
    if kind == "ReplicationController":
        selector = Selector.of(spec.valid_labels("selector"))
    else:
        selector = spec.selector("selector")
    for unmet in selector.requirements:
        if not unmet.matches(labels):
            error = spec.wrong("selector", f"asks for {unmet}, which the labels in template.metadata don't satisfy")
            if unmet.key not in labels or not unmet.values:
                raise error
            yield Flaw(error, frozenset([labels[unmet.key], *unmet.values]))
