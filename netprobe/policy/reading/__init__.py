"""Reads policy objects, from the API server or from files, into the evaluators' terms."""

from netprobe.model.rules import Item
from netprobe.parsing.fields import Fields, Malformed
from netprobe.policy.reading.kinds import KINDS, Kind, kind_of
from netprobe.policy.reading.settings import read_settings

__all__ = ["KINDS", "Fields", "Kind", "Malformed", "kind_of", "read_item"]


def read_item(fields: Fields, namespace: str = "default") -> Item | None:
    """None for an object that has no say. `namespace` is for one that names none. Raises Malformed."""
    if fields.text("kind") == "ConfigMap":
        return read_settings(fields, namespace)
    kind = kind_of(fields.text("apiVersion"), fields.text("kind"))
    return kind.read(kind.heading(fields, namespace), fields.part("spec")) if kind else None
