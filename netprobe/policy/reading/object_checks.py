"""Mistakes in any object's type and metadata that the API server would refuse, and that would change an answer."""

import difflib
import re

from netprobe.model.labels import DNS_SUBDOMAIN, key_fault
from netprobe.parsing import typos
from netprobe.parsing.fields import Fields
from netprobe.parsing.policy_kinds import Kind
from netprobe.platforms import registry
from netprobe.policy.reading import KINDS, kind_of

TOP = ("apiVersion", "kind", "metadata", "spec", "status")
METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "uid", "resourceVersion", "generation", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences", "finalizers"),
    *("managedFields", "clusterName"),
)
OWNER = ("apiVersion", "kind", "name", "uid", "controller", "blockOwnerDeletion")
APPS = ("apps/v1", "apps/v1beta2", "apps/v1beta1", "extensions/v1beta1")
# The kinds of Kubernetes itself that netprobe reads, each with today's version first.
BUILT_IN = {
    **dict.fromkeys(("Pod", "Service", "Namespace", "ReplicationController", "List"), ("v1",)),
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), APPS),
    "Job": ("batch/v1",),
    "CronJob": ("batch/v1", "batch/v1beta1"),
    "NetworkPolicy": ("networking.k8s.io/v1", "extensions/v1beta1"),
}
VERSION = re.compile(r"v\d+((alpha|beta)\d+)?")
DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
NEARLY = 0.9
NEARLY_BUILT_IN = 0.75


def is_built_in(document: Fields) -> bool:
    """A custom resource may have the same kind, but its group must have a dot, and keep out of k8s.io."""
    group = document.text("apiVersion").lower().rpartition("/")[0]
    return "." not in group or f".{group}".endswith(".k8s.io")


def check_type(document: Fields) -> None:
    """Refuse a typo in an object's kind or version, which would get it skipped."""
    version, name = document.text("apiVersion"), document.text("kind")
    group, _, number = version.rpartition("/")
    if name in BUILT_IN and is_built_in(document):
        if version not in BUILT_IN[name]:
            reason = f"of a {name} must be {BUILT_IN[name][0]}, not {version!r}"
            raise document.wrong("apiVersion", reason if version else f"is missing; a {name}'s is {BUILT_IN[name][0]}")
    elif kind_of(version, name):
        if not VERSION.fullmatch(number):
            raise document.wrong("apiVersion", f"must end in a version such as v1, not {number!r}")
    elif groups := [kind.group for kind in KINDS if kind.name == name]:
        if near := difflib.get_close_matches(group, groups, 1, 0 if is_built_in(document) else NEARLY):
            raise document.wrong("apiVersion", f"of a {name} must start with {near[0]}/, and {version!r} doesn't")
    elif name not in BUILT_IN:
        if meant := _kind_meant(version, name):
            raise document.wrong("kind", f"is not known; did you mean {meant}?")
        if version and not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", name):
            raise document.wrong("kind", "must be one word, such as Deployment")


def _kind_meant(version: str, name: str) -> str:
    """A custom group may have kinds that netprobe doesn't know, with names close to those that it does."""
    for kind in KINDS:
        if kind_of(version, kind.name) and typos.is_misspelling(name, kind.name):
            return kind.name
    built_in = {kind.lower(): kind for kind, versions in BUILT_IN.items() if version in versions}
    near = difflib.get_close_matches(name.lower(), built_in, 1, NEARLY_BUILT_IN)
    return built_in[near[0]] if near else ""


def check_policy(document: Fields, kind: Kind) -> None:
    document.only(*TOP, *kind.beside_spec)
    check_metadata(document)


def check_namespace(document: Fields) -> None:
    check_metadata(document.only(*TOP))
    check_dns_label(document.part("metadata"), "name")
    document.part("spec").expect("finalizers", elsewhere=METADATA)


def check_metadata(document: Fields) -> None:
    """Check an object or a pod template. The API server ignores a template's namespace."""
    metadata = document.part("metadata").only(*METADATA)
    if "kind" in document:
        check_dns_label(metadata, "namespace")
    metadata.valid_labels("labels")
    annotations = metadata.part("annotations")
    for key in (*annotations.values, *annotations.blank):
        if fault := key_fault(key.lower()):
            raise annotations.wrong(key, fault)
        annotations.text(key)
    for mesh in registry.MESHES:
        mesh.check_annotations(annotations)
    for owner in metadata.parts("ownerReferences"):
        owner.only(*OWNER).required("name")


def check_dns_label(fields: Fields, key: str) -> None:
    if fields.text(key) and not DNS_LABEL.fullmatch(fields.text(key)):
        raise fields.wrong(key, "is no valid name: use at most 63 lower-case letters, digits and '-'")


def check_dns_subdomain(fields: Fields, key: str) -> None:
    if (name := fields.text(key)) and (len(name) > 253 or not re.fullmatch(DNS_SUBDOMAIN, name)):
        raise fields.wrong(key, "is no valid name: use lower-case letters, digits, '-' and '.'")
