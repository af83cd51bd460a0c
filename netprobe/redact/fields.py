"""How each field of the model is redacted, going by the marks in its type."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from typing import get_args, get_type_hints

from netprobe.model import texts
from netprobe.redact import values
from netprobe.redact.aliases import Kind, Whole
from netprobe.redact.names import Names

Treatment = Callable[[Names, str], str]
Shape = Treatment | tuple["Shape", "Shape"]
"""A pair is for a dictionary's keys and values, or for the two halves of a tuple."""

TREATMENTS: dict[object, Treatment] = {
    texts.Name: Names.name,
    texts.Node: values.named(Kind.NODE),
    texts.Namespace: values.named(Kind.NAMESPACE),
    texts.App: values.named(Kind.APP),
    texts.Pod: values.named(Kind.POD),
    texts.Container: values.named(Kind.CONTAINER),
    texts.Account: values.named(Kind.ACCOUNT),
    texts.Context: lambda names, text: names.whole(text, Whole.CONTEXT),
    texts.Expectation: Names.expectation,
    texts.Kind: Names.kind,
    texts.Ref: Names.ref,
    texts.FindingId: Names.finding_id,
    texts.LabelKey: Names.key,
    texts.LabelValue: Names.value,
    texts.LabelList: Names.labels,
    # What should be an address and isn't one is then replaced as a name.
    texts.Address: Names.name,
    texts.Mac: Names.mac,
    texts.Interface: Names.interface,
    texts.Domain: values.named(Kind.DOMAIN),
    texts.Host: Names.host,
    texts.Port: Names.port,
    texts.Path: Names.path,
    texts.Url: Names.url,
    texts.Subject: values.subject,
    texts.Answer: values.answer,
    # A snapshot with an empty packet isn't valid.
    texts.Packet: lambda names, text: "00",
    texts.Term: values.term,
    texts.Version: values.version,
    texts.Sysctl: values.sysctl,
    texts.Opaque: Names.whole,
    texts.Dropped: lambda names, text: "",
    str: Names.whole,
}


@cache
def field_shapes(sort: type) -> list[tuple[str, Shape]]:
    if not is_dataclass(sort):
        raise TypeError(f"there is no way to redact a {sort.__name__}")
    hints = get_type_hints(sort, include_extras=True)
    return [(name, _shape_of(hint) or Names.whole) for name, hint in hints.items()]


def _shape_of(hint: object) -> Shape | None:
    """Find the treatments for the texts in a type. None if it holds no text of its own."""
    if hint in TREATMENTS:
        return TREATMENTS[hint]
    shapes = [shape for part in get_args(hint) if (shape := _shape_of(part))]
    if len(set(shapes)) > 1:
        first, second = shapes
        return first, second
    return shapes[0] if shapes else None
