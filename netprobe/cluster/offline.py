"""Builds an inventory from manifests, with one pod for each pod template."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import msgspec

from netprobe.cluster import objects
from netprobe.cluster.pods import read_pod
from netprobe.cluster.proxies import intended_mesh, mesh_of, read_proxy
from netprobe.cluster.services import ServiceReader
from netprobe.errors import NetprobeError
from netprobe.model import refs
from netprobe.model.inventory import Inventory, Pod
from netprobe.model.rules import Item, Rules
from netprobe.policy.reading import Fields, Malformed, kind_of, read_item, strict
from netprobe.policy.reading.fields import Path
from netprobe.policy.reading.text import Unreadable, documents

TEMPLATE = ("spec", "template")
TEMPLATES = {
    "Pod": (),
    "CronJob": ("spec", "jobTemplate", *TEMPLATE),
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"), TEMPLATE),
    **dict.fromkeys(("Rollout", "DeploymentConfig"), TEMPLATE),
}
Key = tuple[str, str, str]
"""Namespace, kind and name."""


@dataclass
class Manifests:
    """As with `kubectl apply`, a later object replaces an earlier one of the same kind and name."""

    namespace: str = "default"
    skipped: Counter[str] = field(default_factory=Counter)
    """How many objects of each other kind there were."""
    _items: dict[str, Item | None] = field(default_factory=dict)
    _namespaces: dict[str, objects.Meta] = field(default_factory=dict)
    _templates: dict[Key, tuple[objects.Meta, objects.Pod]] = field(default_factory=dict)
    _services: dict[str, objects.Service] = field(default_factory=dict)
    _overlays: list[str] = field(default_factory=list)

    def add(self, name: str, text: str) -> None:
        """`name` is what errors call the file."""
        if PurePath(name).stem.lower() == "kustomization":
            self._overlays.append(name)
        try:
            for document in documents(text, name.lower().endswith(".json")):
                try:
                    for fields in _objects(document.content):
                        _refuse_repeats(fields, document.repeated)
                        self._add(fields)
                except Malformed as error:
                    raise Unreadable(document.line_of(error.path), str(error)) from error
        except Unreadable as error:
            raise NetprobeError(f"{name}:{error.line}: {error}") from error

    def inventory(self) -> Inventory:
        owners = {self._owner(key) for key in self._templates if key[1] == "Pod"}
        reader = ServiceReader({}, {}, {}, self._namespaces)
        return Inventory(
            services=tuple(reader.read(service, []) for service in self._services.values()),
            pods=tuple(
                self._pod(key)
                for key in self._templates
                # An old ReplicaSet's template is no longer what runs.
                if self._owner(key) == key or key[1] == "Pod" or self._owner(key) not in {*owners, *self._templates}
            ),
            namespaces={name: meta.labels for name, meta in self._namespaces.items()},
            rules=Rules().applying(item for item in self._items.values() if item),
        )

    def caveats(self) -> Iterator[str]:
        for name in self._overlays[:1]:
            yield f"What {name} changes is left out. To apply it, run: kubectl kustomize FOLDER | netprobe policy -"
        owners = {self._owner(key) for key in self._templates}
        for (namespace, name), number in sorted(Counter((key[0], key[2]) for key in owners).items()):
            if number > 1:
                yield f"{number} workloads are named {namespace}/{name}. It is listed with what any of them may do."

    def _add(self, fields: Fields) -> None:
        kind = fields.text("kind")
        if (fields.text("apiVersion"), kind) == ("v1", "Service"):
            service = _convert(fields, objects.Service)
            meta = msgspec.structs.replace(service.metadata, namespace=service.metadata.namespace or self.namespace)
            self._services[f"{meta.namespace}/{meta.name}"] = objects.Service(meta, service.spec)
        elif kind == "Namespace":
            strict.check_metadata(fields)
            self._namespaces[fields.part("metadata").required("name")] = _convert(fields, objects.Object).metadata
        elif kind in TEMPLATES and (template := _template(fields, TEMPLATES[kind])):
            strict.check_metadata(fields)
            strict.check_metadata(template)
            meta = _convert(fields, objects.Object).metadata
            name = meta.name or fields.part("metadata").text("generateName") or fields.part("metadata").required("name")
            self._templates[meta.namespace or self.namespace, kind, name] = meta, _convert(template, objects.Pod)
        elif known := kind_of(fields.text("apiVersion"), kind):
            strict.check_policy(fields)
            self._items[known.heading(fields, self.namespace).ref] = read_item(fields, self.namespace)
        elif item := read_item(fields, self.namespace):
            self._items[item.ref] = item
        else:
            strict.check_skipped(fields)
            self.skipped[kind or "object with no kind"] += 1

    def _owner(self, key: Key) -> Key:
        """The topmost that the manifests hold or name."""
        seen = {key}
        while key in self._templates:
            owners = sorted(self._templates[key][0].owner_references, key=lambda owner: not owner.controller)
            if not owners or owners[0].kind == "Node" or (above := (key[0], owners[0].kind, owners[0].name)) in seen:
                break
            if key[1] != "Pod" and above not in self._templates:
                break
            seen.add(key := above)
        return key

    def _pod(self, key: Key) -> Pod:
        (namespace, _, name), raw = key, self._templates[key][1]
        meta = msgspec.structs.replace(raw.metadata, namespace=namespace, name=name, uid="")
        raw, home = objects.Pod(meta, raw.spec), self._namespaces.get(namespace, objects.Meta())
        return replace(
            read_pod(raw, (), 0, home),
            workload=refs.namespaced("workload", namespace, self._owner(key)[2]),
            proxy=read_proxy(raw, home, mesh_of(raw) or intended_mesh(raw, home)),
        )


def _objects(content: object) -> Iterator[Fields]:
    """Whatever else a folder holds, such as a chart's values, has no kind and is passed over."""
    if isinstance(content, list):
        waiting = [Fields(one, (position,)) for position, one in enumerate(content) if isinstance(one, dict)]
    else:
        waiting = [Fields(content)] if isinstance(content, dict) else []
    waiting.reverse()
    while waiting:
        fields = waiting.pop()
        kind = fields.values.get("kind")
        if isinstance(kind, str) and kind.endswith("List") and ("items" in fields or kind == "List"):
            # The items of a typed list needn't repeat their kind.
            shared = {"kind": kind.removesuffix("List"), "apiVersion": fields.text("apiVersion")}
            waiting += [Fields(shared | item.values, item.path) for item in reversed(fields.parts("items"))]
        elif isinstance(kind, str):
            if kind.endswith("NetworkPolicy"):
                fields.required("apiVersion")
            yield fields
        elif "apiVersion" in fields and "metadata" in fields:
            raise fields.wrong("kind", "is missing")


def _refuse_repeats(fields: Fields, repeated: tuple[Path, ...]) -> None:
    """Charts often repeat a label, which does no harm. In a policy, a repeated key hides rules."""
    is_policy = kind_of(fields.text("apiVersion"), fields.text("kind"))
    for path in (path for path in repeated if path[: len(fields.path)] == fields.path):
        inner = path[len(fields.path) :]
        if inner in (("apiVersion",), ("kind",)):
            raise Malformed(path, "stands twice; put a line of --- between two objects")
        if is_policy and inner[:1] == ("spec",):
            raise Malformed(path, "stands twice")


def _template(fields: Fields, path: tuple[str, ...]) -> Fields | None:
    for step in path:
        fields = fields.part(step)
    return Fields({key: fields.values.get(key) for key in ("metadata", "spec")}, fields.path) if fields.values else None


def _convert(fields: Fields, kind: type[objects.T]) -> objects.T:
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
        return {str(key): _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value if inner is not None] if isinstance(value, list) else value
