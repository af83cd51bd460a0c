"""Typed access to an object's fields. A wrong one is reported with the path to it, and null counts as absent."""

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any, TypeVar

from netprobe.model.network_policy import Operator, Requirement, Selector
from netprobe.model.spelling import suggestion

Path = tuple[str | int, ...]
T = TypeVar("T")
NOUNS = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
    float: "a number",
}


class Malformed(ValueError):
    def __init__(self, path: Path, reason: str) -> None:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        super().__init__(f"{where} {reason}".strip())
        self.path = path


class Fields:
    def __init__(self, values: dict[str, Any], path: Path = ()) -> None:
        self.values = {str(key): value for key, value in values.items() if value is not None}
        self.path = path
        self._empty = [str(key) for key, value in values.items() if value is None]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def wrong(self, key: str, reason: str) -> Malformed:
        return Malformed((*self.path, key), reason)

    def only(self, *known: str) -> "Fields":
        """A misspelt field would silently widen or narrow a rule."""
        for key in (key for key in self.values if key not in known):
            hint = suggestion(key, known) or f"; the fields here are {', '.join(known)}"
            raise self.wrong(key, f"is no known field{hint}")
        return self

    def text(self, key: str, default: str = "") -> str:
        return _checked(self.values.get(key, default), str, (*self.path, key))

    def required(self, key: str) -> str:
        if not self.text(key):
            raise self.wrong(key, "is missing")
        return self.text(key)

    def flag(self, key: str) -> bool:
        return _checked(self.values.get(key, False), bool, (*self.path, key))

    def number(self, key: str, low: int = 1, high: int = 65535) -> int:
        if key not in self:
            raise self.wrong(key, "is missing")
        if not low <= (value := _checked(self.values[key], int, (*self.path, key))) <= high:
            raise self.wrong(key, f"must be from {low} to {high}, not {value}")
        return value

    def choice(self, key: str, choices: Collection[str], default: str = "") -> str:
        if (value := self.text(key, default) or default) not in choices:
            raise self.wrong(key, f"must be one of {', '.join(choices)}, not {value!r}{suggestion(value, choices)}")
        return value

    def part(self, key: str) -> "Fields":
        return Fields(_checked(self.values.get(key, {}), dict, (*self.path, key)), (*self.path, key))

    def parts(self, key: str, shorthand: str = "") -> "list[Fields]":
        """With `shorthand`, an entry that is plain text stands for a mapping with that one key."""
        entries = (
            (path, {shorthand: one} if shorthand and isinstance(one, str) else one) for path, one in self._entries(key)
        )
        return [Fields(_checked({} if one is None else one, dict, path), path) for path, one in entries]

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(_checked(one, str, path) for path, one in self._entries(key))

    def labels(self, key: str) -> dict[str, str]:
        part = self.part(key)
        return {name: part.text(name) for name in part.values}

    def wanted_labels(self, key: str) -> dict[str, str]:
        """Those of a selector, which would select more if one with no value were left out."""
        for name in self.part(key)._empty:
            raise self.part(key).wrong(name, 'has no value; for an empty one, write ""')
        return self.labels(key)

    def networks(self, key: str) -> tuple[str, ...]:
        return tuple(checked_network(_checked(one, str, path), path) for path, one in self._entries(key))

    def network(self, key: str) -> str:
        return checked_network(self.required(key), (*self.path, key))

    def selector(self, key: str) -> Selector:
        part = self.part(key).only("matchLabels", "matchExpressions")
        expressions = map(_requirement, part.parts("matchExpressions"))
        return Selector((*Selector.of(part.wanted_labels("matchLabels")).requirements, *expressions))

    def _entries(self, key: str) -> list[tuple[Path, Any]]:
        entries = _checked(self.values.get(key, []), list, (*self.path, key))
        return [((*self.path, key, position), entry) for position, entry in enumerate(entries)]


@dataclass(frozen=True)
class Heading:
    """What every kind has."""

    ref: str
    namespace: str
    version: str
    created: str
    document: Fields


def _requirement(entry: Fields) -> Requirement:
    operator = Operator(entry.only("key", "operator", "values").choice("operator", tuple(Operator)))
    values = entry.texts("values")
    if bool(values) != (operator in (Operator.IN, Operator.NOT_IN)):
        raise entry.wrong("values", f"must be {'empty' if values else 'given'} with the operator {operator}")
    return Requirement(entry.required("key"), operator, values)


def checked_network(text: str, path: Path) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError as error:
        raise Malformed(path, f"must be an address range such as 10.0.0.0/8, not {text!r}") from error


def _checked(value: object, wanted: type[T], path: Path) -> T:
    if isinstance(value, wanted) and (wanted is bool or not isinstance(value, bool)):
        return value
    hint = "; put it in quotes" if wanted is str and not isinstance(value, list | dict) else ""
    raise Malformed(path, f"must be {NOUNS[wanted]}, not {NOUNS.get(type(value), 'what it is')}{hint}")
