"""Checks and reads one object of some manifests. Each reader raises Malformed, and takes a default namespace."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from netprobe.model.rules import Item
from netprobe.parsing import objects
from netprobe.parsing.fields import Fields, Malformed
from netprobe.policy.reading import kind_of, object_checks, read_item, workload_checks

Key = tuple[str, str, str]
"""Namespace, kind and name."""


def read_service(fields: Fields, namespace: str) -> objects.Service:
    workload_checks.check_service(fields)
    service = convert(fields, objects.Service)
    placed = msgspec.structs.replace(service.metadata, namespace=service.metadata.namespace or namespace)
    return objects.Service(placed, service.spec)


def read_workload(
    fields: Fields, namespace: str
) -> tuple[Key, objects.Meta, objects.Pod, list[workload_checks.Flaw]] | None:
    if not (template := workload_checks.pod_template(fields)):
        return None
    pod, flaws = template
    meta = convert(fields, objects.Object).metadata
    name = meta.name or fields.part("metadata").text("generateName") or fields.part("metadata").required("name")
    return (meta.namespace or namespace, fields.text("kind"), name), meta, convert(pod, objects.Pod), flaws


def read_policy(fields: Fields, namespace: str) -> tuple[str, Item | None, set[str]] | None:
    """Return its reference, what it says, and the words in it."""
    if not (known := kind_of(fields.text("apiVersion"), fields.text("kind"))):
        return None
    object_checks.check_policy(fields, known)
    return known.heading(fields, namespace).ref, read_item(fields, namespace), set(_texts_in(fields.values.get("spec")))


def members_of(spec: dict[str, Any]) -> tuple[str, range]:
    """Read a StatefulSet's Service and its members' numbers. No policy depends on them, so a mistake is passed over."""
    replicas, ordinals = spec.get("replicas"), spec.get("ordinals")
    start = ordinals.get("start") if isinstance(ordinals, dict) else 0
    first = start if isinstance(start, int) else 0
    return str(spec.get("serviceName") or ""), range(first, first + (replicas if isinstance(replicas, int) else 1))


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def convert(fields: Fields, kind: type[objects.T]) -> objects.T:
    try:
        return msgspec.convert(_without_nulls(fields.values), kind)
    except RecursionError as error:
        raise Malformed(fields.path, "is nested too deeply") from error
    except msgspec.ValidationError as error:
        reason, _, where = str(error).partition(" - at `")
        steps = (int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where))
        raise Malformed((*fields.path, *steps), f"is wrong: {reason[0].lower()}{reason[1:]}") from error


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        # The API server gives a port's empty protocol its default too. A label of that name may be empty.
        if value.get("protocol") == "" and isinstance(value.get("containerPort", value.get("port")), int):
            value = value | {"protocol": None}
        return {str(key): _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value if inner is not None] if isinstance(value, list) else value
