"""Reads policy objects, from the API server or from files, into the model."""

from netprobe.model.rules import Item
from netprobe.parsing.fields import Fields, Malformed
from netprobe.platforms import registry
from netprobe.policy.reading.kinds import KINDS, kind_of

__all__ = ["KINDS", "Fields", "Malformed", "kind_of", "read_item"]


def read_item(fields: Fields, namespace: str = "default") -> Item | None:
    """Read one object. None if it has no say. `namespace` is for one that names none. Raises Malformed."""
    if fields.text("kind") == "ConfigMap":
        meta = fields.part("metadata")
        name, namespace = meta.text("name"), meta.text("namespace") or namespace
        return next(filter(None, (mesh.read_settings(namespace, name, fields) for mesh in registry.MESHES)), None)
    kind = kind_of(fields.text("apiVersion"), fields.text("kind"))
    return kind.read(kind.heading(fields, namespace), fields.part("spec")) if kind else None
