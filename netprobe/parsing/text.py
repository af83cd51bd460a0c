"""YAML or JSON text into documents, each able to say on which line any of its fields stands."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from netprobe.parsing.fields import Fields, Path

MAX_DEPTH = 100
# How many values aliases may add to one document.
MAX_REPEATED = 1_000_000
# A long text counts as many values.
BYTES_PER_VALUE = 16
# Each column of indentation allows two more levels at most, as does each bracket.
DEEPLY_INDENTED = re.compile(r"[ \t?:-]{32}")
Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Loader(Base):  # type: ignore[misc]
    """To Kubernetes, a date and a lone `=` are text."""


for _tag in ("timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", Loader.construct_yaml_str)


class Unreadable(ValueError):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line


class TooLarge(Unreadable):
    """Unlike other reasons, this one never quotes the text."""


@dataclass(frozen=True)
class Repeat:
    """A key that appears twice in one mapping. The later one counts."""

    path: Path
    same_value: bool


@dataclass(frozen=True)
class Document:
    content: Any
    node: yaml.Node | None = None
    first_line: int = 1
    json_text: str = ""
    repeated: tuple[Repeat, ...] = ()

    def line_of(self, path: Path) -> int:
        """Return the line of a field or, if it is absent, of the nearest one around it."""
        try:
            node = self.node or yaml.compose(self.json_text.replace("\t", " "), Loader)
        except yaml.YAMLError:
            return self.first_line
        if not node:
            return self.first_line
        line = node.start_mark.line
        for step in path:
            entries = node.value if isinstance(node, yaml.CollectionNode) else []
            if isinstance(node, yaml.MappingNode):
                found = [pair for pair in entries if pair[0].value == str(step)]
            else:
                found = [(entry, entry) for position, entry in enumerate(entries) if position == step]
            if not found:
                break
            line, node = found[-1][0].start_mark.line, found[-1][1]
        return int(self.first_line + line)


def decode(content: bytes) -> str:
    """YAML is written in the encodings that JSON is. Raises Unreadable."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Unreadable(line, "it is not UTF-8 text; save it as UTF-8") from error


def documents(text: str, is_json: bool = False) -> list[Document]:
    """Raises Unreadable. YAML's flow style opens as JSON does, so without `is_json` both are tried."""
    # YAML lets each document of a stream start with U+FEFF, as files joined with cat do. PyYAML lets only the first.
    text = text.replace("\n\ufeff", "\n")
    if is_json or re.match(r'\s*(\{\s*"|\[\s*[{\]])', text):
        try:
            return list(_json_documents(text))
        except json.JSONDecodeError as error:
            failure = Unreadable(error.lineno, f"not valid JSON: {error.msg}")
        except (RecursionError, ValueError) as error:
            raise Unreadable(1, "not valid JSON: it is nested too deeply, or has a number with no end") from error
        if is_json:
            raise failure
        try:
            return _yaml_documents(text)
        except Unreadable:
            raise failure from None
    return _yaml_documents(text)


def embedded(data: Fields, key: str) -> Fields:
    """Parse the YAML that a ConfigMap holds under a key. Raises Malformed."""
    try:
        found = documents(data.text(key))
    except Unreadable as error:
        raise data.wrong(key, f"is {error}") from error
    return Fields({key: found[0].content if found else None}, data.path).part(key)


def _json_documents(text: str) -> Iterator[Document]:
    decoder, position, line, gap = json.JSONDecoder(object_pairs_hook=_json_object), 0, 1, re.compile(r"\S")
    while start := gap.search(text, position):
        content, end = decoder.raw_decode(text, start.start())
        yield Document(content, None, line, text[position:end], tuple(_repeated_json_keys(content, ())))
        line, position = line + text.count("\n", position, end), end


class _ObjectWithRepeats(dict[str, Any]):
    pairs: list[tuple[str, Any]]


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) == len(pairs):
        return mapping
    marked = _ObjectWithRepeats(mapping)
    marked.pairs = pairs
    return marked


def _repeated_json_keys(value: object, path: Path) -> Iterator[Repeat]:
    if isinstance(value, _ObjectWithRepeats):
        earlier: dict[str, Any] = {}
        for key, inner in value.pairs:
            if key in earlier:
                yield Repeat((*path, key), same_value=earlier[key] == inner)
            earlier[key] = inner
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(inner, dict | list):
                yield from _repeated_json_keys(inner, (*path, step))


def _yaml_documents(text: str) -> list[Document]:
    found, line = [], 1
    try:
        _check_size(text)
        loader = Loader(text)
        while loader.check_node():
            node = loader.get_node()
            line = node.start_mark.line + 1
            # Before it is built, which copies the keys of each `<<` into its mapping.
            repeated = tuple(_repeated_keys(node, (), set()))
            found.append(Document(loader.construct_document(node), node, repeated=repeated))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else line
        hint = _hint(text, line)
        raise Unreadable(line, f"not valid YAML: {error.problem} {error.context or ''}".strip() + hint) from error
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise Unreadable(line, f"not valid YAML: {error.reason}") from error
    except Unreadable:
        raise
    except (ValueError, LookupError, AttributeError) as error:
        raise Unreadable(line, f"not valid YAML: a value doesn't fit its tag ({error})") from error
    return found


def _hint(text: str, line: int) -> str:
    # A no-break space after a colon is noticed only on the next line.
    written = "".join(text.split("\n")[max(line - 2, 0) : line])
    if "\t" in written or "\xa0" in written:
        return "; this line or the one above has a tab or a no-break space, where YAML takes plain spaces"
    return "; render a Helm chart with `helm template` first" if "{{" in text else ""


def _repeated_keys(node: yaml.Node, path: Path, seen: set[int]) -> Iterator[Repeat]:
    if id(node) in seen or not isinstance(node, yaml.CollectionNode):
        return
    seen.add(id(node))
    earlier: dict[str | int, yaml.Node] = {}
    for position, entry in enumerate(node.value):
        key, inner = (str(entry[0].value), entry[1]) if isinstance(entry, tuple) else (position, entry)
        if key in earlier and key != "<<":
            yield Repeat((*path, key), same_value=yaml.serialize(earlier[key]) == yaml.serialize(inner))
        earlier[key] = inner
        yield from _repeated_keys(inner, (*path, key), seen)


def _check_size(text: str) -> None:
    """Refuse too large a text before anything is built, since a few aliases can stand for billions of values."""
    # Most objects have no alias, few brackets and no deep indentation, and are then parsed only once.
    if "*" not in text and text.count("[") + text.count("{") < MAX_DEPTH // 8 and not DEEPLY_INDENTED.search(text):
        return
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = repeated = 0
    for event in yaml.parse(text, Loader):
        line, total = event.start_mark.line + 1 if event.start_mark else 1, total + 1
        if isinstance(event, yaml.DocumentStartEvent):
            repeated = 0
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) // BYTES_PER_VALUE
            total += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise TooLarge(line, "an alias stands inside its own anchor")
            total, repeated = total + sizes.get(event.anchor, 0), repeated + sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH:
            raise TooLarge(line, f"it is nested more than {MAX_DEPTH} deep")
        if repeated > MAX_REPEATED:
            raise TooLarge(line, f"its aliases stand for more than {MAX_REPEATED:,} values")
