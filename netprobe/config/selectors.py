"""Label selectors, written as kubectl's --selector takes them, or as a mapping of labels."""

import re

from netprobe.model.labels import key_fault, value_fault
from netprobe.model.selectors import Operator, Requirement, Selector
from netprobe.parsing.fields import Fields

KEY, VALUE = r"[\w][\w./-]*", r"[\w.-]*"
TERM = re.compile(
    rf"(?P<absent>!)?\s*(?P<key>{KEY})"
    rf"(?:\s*(?P<sign>==?|!=)\s*(?P<value>{VALUE})|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]+)\))?",
    re.ASCII,
)
OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
EVERYTHING = "all"


def read_selector(entry: Fields, key: str) -> Selector:
    if isinstance(entry.values.get(key, {}), dict):
        part = entry.part(key)
        is_long = {"matchLabels", "matchExpressions"}.intersection([*part.values, *part.blank])
        return entry.selector(key) if is_long else Selector.of(entry.wanted_labels(key))
    if (text := entry.text(key).strip()) == EVERYTHING:
        return Selector()
    terms = [TERM.fullmatch(term.strip()) for term in OUTSIDE_BRACKETS.split(text)]
    if not all(term and not (term["absent"] and (term["sign"] or term["word"])) for term in terms):
        raise entry.wrong(key, f"must be a selector such as pool=gpu,zone!=b, or {EVERYTHING}, not {text!r}")
    requirements = tuple(_requirement(term) for term in terms if term)
    for requirement in requirements:
        if fault := key_fault(requirement.key):
            raise entry.wrong(key, f"has {requirement.key!r}, which {fault}")
        for value in requirement.values:
            if fault := value_fault(value):
                raise entry.wrong(key, f"has {value!r}, which {fault}")
    return Selector(requirements)


def _requirement(term: re.Match[str]) -> Requirement:
    if not term["sign"] and not term["word"]:
        return Requirement(term["key"], Operator.DOES_NOT_EXIST if term["absent"] else Operator.EXISTS)
    values = (term["value"],) if term["sign"] else tuple(value.strip() for value in term["values"].split(","))
    is_negative = term["sign"] == "!=" or term["word"] == "notin"
    return Requirement(term["key"], Operator.NOT_IN if is_negative else Operator.IN, values)
