"""Typed access to an object's fields. A wrong one is reported with the path to it, and null counts as absent."""

import math
import re
from collections.abc import Collection
from ipaddress import ip_network
from typing import Any, TypeVar

from netprobe.model.labels import key_fault, value_fault
from netprobe.model.selectors import OPPOSITES, Operator, Requirement, Selector
from netprobe.model.spelling import suggestion
from netprobe.parsing import typos

Path = tuple[str | int, ...]
T = TypeVar("T")
PORT_NAME = re.compile(r"(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*")
NOUNS = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
    float: "a number",
    type(None): "nothing",
}


class Malformed(ValueError):
    def __init__(self, path: Path, reason: str) -> None:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        super().__init__(f"{where} {reason}".strip())
        self.path = path


class Fields:
    """`strict` is for what someone wrote. What comes from an API server has passed that server's own checks."""

    def __init__(self, values: dict[str, Any], path: Path = (), *, strict: bool = False) -> None:
        self.values = {str(key): value for key, value in values.items() if value is not None}
        self.path = path
        self.strict = strict
        self.blank = [str(key) for key, value in values.items() if value is None]
        """The keys that stand there with no value."""

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def wrong(self, key: str, reason: str) -> Malformed:
        return Malformed((*self.path, key), reason)

    def only(self, *known: str) -> "Fields":
        """Refuse any other field, since a misspelt one would silently widen or narrow a rule."""
        for key in (*self.values, *(self.blank if self.strict else ())):
            if key not in known:
                raise self.unknown(key, known)
        return self

    def expect(self, *known: str, elsewhere: Collection[str] = ()) -> "Fields":
        """Refuse only what looks like a typo, for where there are other fields too or later versions may add some.

        `elsewhere` names fields that belong on another level.
        """
        for key in (*self.values, *self.blank) if self.strict else ():
            if key not in known and (key in elsewhere or typos.is_typo(key, known)):
                raise self.unknown(key, known)
        return self

    def unknown(self, key: str, known: Collection[str]) -> Malformed:
        return self.wrong(key, f"is no known field; {typos.explain(key, known, is_blank=key in self.blank)}")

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

    def decimal(self, key: str) -> float | None:
        value = self.values.get(key)
        if value is None or (isinstance(value, float) and math.isfinite(value)):
            return value
        return float(self.number(key, -(2**63), 2**63))

    def choice(self, key: str, choices: Collection[str], default: str = "") -> str:
        if (value := self.text(key, default) or default) not in choices:
            raise self.wrong(key, f"must be one of {', '.join(choices)}, not {value!r}{suggestion(value, choices)}")
        return value

    def part(self, key: str) -> "Fields":
        path = (*self.path, key)
        return Fields(_checked(self.values.get(key, {}), dict, path), path, strict=self.strict)

    def parts(self, key: str, shorthand: str = "") -> "list[Fields]":
        """With `shorthand`, an entry that is plain text stands for a mapping with that one key."""
        found = []
        for path, entry in self.entries(key):
            if shorthand and isinstance(entry, str):
                entry = {shorthand: entry}
            found.append(Fields(_checked({} if entry is None else entry, dict, path), path, strict=self.strict))
        return found

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(_checked(entry, str, path) for path, entry in self.entries(key))

    def labels(self, key: str) -> dict[str, str]:
        part = self.part(key)
        return {name: part.text(name) for name in part.values}

    def wanted_labels(self, key: str) -> dict[str, str]:
        """Read a selector's labels. One with no value is refused, since leaving it out would select more."""
        labels, part = self.valid_labels(key), self.part(key)
        for name in part.blank:
            raise part.wrong(name, 'has no value; for an empty one, write ""')
        return labels

    def valid_labels(self, key: str) -> dict[str, str]:
        part = self.part(key)
        for name, value in part.values.items() if self.strict else ():
            if isinstance(value, dict | list):
                raise part.wrong(name, "is taken for a label, whose value must be text; check its indentation")
            if fault := key_fault(name) or value_fault(part.text(name)):
                raise part.wrong(name, fault)
        for name in part.blank if self.strict else ():
            if fault := key_fault(name):
                raise part.wrong(name, f"has no value; {typos.explain(name, (), is_blank=True) or fault}")
        return self.labels(key)

    def port_name(self, key: str) -> str:
        name = self.text(key)
        if name.isdecimal():
            raise self.wrong(key, "is a number in quotes, which would be taken for a name")
        if self.strict and key in self and not PORT_NAME.fullmatch(name):
            hint = "; a range needs two fields" if re.fullmatch(r"\d+ ?[-:] ?\d+", name) else ""
            raise self.wrong(key, f"is no port's name: use at most 15 lower-case letters, digits and '-'{hint}")
        return name

    def cidrs(self, key: str) -> tuple[str, ...]:
        """Unlike the meshes, Kubernetes takes no address without a prefix length."""
        return tuple(self._cidr(_checked(text, str, path), path) for path, text in self.entries(key))

    def cidr(self, key: str) -> str:
        return self._cidr(self.required(key), (*self.path, key))

    def _cidr(self, text: str, path: Path) -> str:
        network = checked_network(text, path)
        if self.strict and not re.fullmatch(r"[^%]+/\d+", text):
            raise Malformed(path, f"needs a prefix length, as in {network}")
        return network

    def networks(self, key: str) -> tuple[str, ...]:
        return tuple(checked_network(_checked(entry, str, path), path) for path, entry in self.entries(key))

    def network(self, key: str) -> str:
        return checked_network(self.required(key), (*self.path, key))

    def selector(self, key: str) -> Selector:
        return self.part(key).as_selector()

    def as_selector(self) -> Selector:
        expressions = map(_requirement, self.only("matchLabels", "matchExpressions").parts("matchExpressions"))
        return Selector((*Selector.of(self.wanted_labels("matchLabels")).requirements, *expressions))

    def entries(self, key: str) -> list[tuple[Path, Any]]:
        entries = _checked(self.values.get(key, []), list, (*self.path, key))
        return [((*self.path, key, position), entry) for position, entry in enumerate(entries)]


def _requirement(entry: Fields) -> Requirement:
    operator = Operator(entry.only("key", "operator", "values").choice("operator", tuple(OPPOSITES)))
    values = entry.texts("values")
    if bool(values) != (operator in (Operator.IN, Operator.NOT_IN)):
        raise entry.wrong("values", f"must be {'empty' if values else 'given'} with the operator {operator}")
    if entry.strict and (fault := key_fault(entry.required("key"))):
        raise entry.wrong("key", fault)
    for position, value in enumerate(values if entry.strict else ()):
        if fault := value_fault(value):
            raise Malformed((*entry.path, "values", position), fault)
    return Requirement(entry.required("key"), operator, values)


def checked_network(text: str, path: Path) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError as error:
        raise Malformed(path, f"must be an address range such as 10.0.0.0/8, not {text!r}") from error


def _checked(value: object, wanted: type[T], path: Path) -> T:
    if isinstance(value, wanted) and (wanted is bool or not isinstance(value, bool)):
        return value
    hint = ""
    if wanted is str and isinstance(value, int | float):
        hint = "; put it in quotes"
    elif wanted is list and isinstance(value, dict | str):
        hint = "; start each entry with a dash"
    elif wanted is dict and isinstance(value, str) and re.search("[:=]", value):
        hint = "; write `key: value`, with a space after the colon"
    elif wanted in (int, bool) and isinstance(value, str) and re.fullmatch(r"\d+|true|false", value):
        hint = "; write it with no quotes"
    raise Malformed(path, f"must be {NOUNS[wanted]}, not {NOUNS.get(type(value), 'what it is')}{hint}")
