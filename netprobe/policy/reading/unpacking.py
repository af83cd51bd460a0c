"""Finds the objects in a document, which may be one object, a List, an array, or no manifest at all."""

from collections.abc import Iterator

from netprobe.parsing import typos
from netprobe.parsing.fields import Fields, Malformed, Path
from netprobe.parsing.text import Document, Repeat
from netprobe.policy.reading import KINDS, kind_of
from netprobe.policy.reading.object_checks import BUILT_IN, TOP
from netprobe.policy.reading.workload_checks import DECIDING, WORKLOADS

READ = {*BUILT_IN, *WORKLOADS, *(kind.name for kind in KINDS)}
SPLIT_OFF = "has no apiVersion and kind; is the line of --- above it in the middle of an object?"


def objects_in(document: Document, follows_object: bool) -> Iterator[Fields]:
    """Whatever else a folder holds, such as a chart's values, is passed over, unless it `follows_object` in a file."""
    content = document.content
    candidates: list[tuple[Path, object]] = [((), content)]
    if isinstance(content, list):
        candidates = [((position,), entry) for position, entry in enumerate(content)]
    for path, candidate in candidates:
        fields = Fields(candidate if isinstance(candidate, dict) else {}, path, strict=True)
        if _is_manifest(fields):
            yield from _unpacked(fields, document.repeated)
        elif follows_object and candidate:
            raise Malformed((), f"this document {SPLIT_OFF}")


def _is_manifest(fields: Fields) -> bool:
    """A Chart.yaml has an apiVersion, and a chart's values may have a kind, but neither has two such keys."""
    keys = [key.partition(":")[0] for key in (*fields.values, *fields.blank)]
    found = {
        field
        for field in ("apiVersion", "kind", "metadata", "spec", "items")
        for key in keys
        if typos.is_misspelling(key, field)
    }
    return len(found) > 1


def _unpacked(outermost: Fields, repeats: tuple[Repeat, ...]) -> Iterator[Fields]:
    waiting = [outermost]
    while waiting:
        fields = waiting.pop()
        for key in ("apiVersion", "kind"):
            if key not in fields:
                fields.expect(*TOP, "items")
        kind = fields.required("kind")
        item_kind = kind.removesuffix("List")
        is_list = kind.endswith("List") and (item_kind in ("", *READ) or "items" in fields)
        _refuse_repeats(fields, repeats)
        if not is_list:
            yield fields
            continue
        # The items of a typed list needn't repeat their kind.
        shared = {"kind": item_kind, "apiVersion": fields.text("apiVersion")} if item_kind else {}
        for item in reversed(fields.only("apiVersion", "kind", "metadata", "items").parts("items")):
            waiting.append(Fields(dict.fromkeys(item.blank) | shared | item.values, item.path, strict=True))


def _refuse_repeats(fields: Fields, repeats: tuple[Repeat, ...]) -> None:
    """The later value hides the earlier. Charts often repeat a label word for word, which hides nothing."""
    is_policy = kind_of(fields.text("apiVersion"), fields.text("kind"))
    for repeat in repeats:
        if repeat.path[: len(fields.path)] != fields.path:
            continue
        inner = repeat.path[len(fields.path) :]
        if inner in (("apiVersion",), ("kind",)):
            raise Malformed(repeat.path, "appears twice; put a line of --- between two objects")
        if inner == ("items",) or (is_policy and inner[0] == "spec"):
            raise Malformed(repeat.path, "appears twice")
        if fields.text("kind") in READ and not repeat.same_value and _decides(inner):
            hint = "; is a dash missing before a new entry?" if inner[1:] and isinstance(inner[-2], int) else ""
            raise Malformed(repeat.path, f"appears twice{hint}")


def _decides(path: Path) -> bool:
    """Whether netprobe reads the field at this path in a workload, a Service or any object's metadata."""
    for step in path:
        if isinstance(step, str) and step not in DECIDING:
            return False
        if step in ("labels", "annotations", "selector"):
            break
    return True
