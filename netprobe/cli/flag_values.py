"""Reads the values of `netprobe install`'s flags."""

import re
from collections.abc import Iterable
from typing import Any

import click

from netprobe.model.labels import DNS_SUBDOMAIN, key_fault, value_fault

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
RESOURCE = re.compile(r"(requests|limits)\.(cpu|memory|ephemeral-storage)=(\d+(?:\.\d+)?(?:m|[kMGT]|[KMGT]i)?)")
TOLERATION = re.compile(r"(?P<key>[\w./-]+)(?:=(?P<value>[\w.-]*))?(?::(?P<effect>\w+))?", re.ASCII)
UNESCAPED_COMMA = re.compile(r"(?<!\\),")


def tolerations(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[dict[str, Any]]:
    """Parse tolerations, written as `kubectl taint` writes a taint."""
    found = []
    for text in _listed(texts):
        match = TOLERATION.fullmatch(text)
        if not match or match["effect"] not in (None, *EFFECTS):
            raise click.BadParameter(f"{text!r} is not KEY[=VALUE][:EFFECT], with one of {', '.join(EFFECTS)}")
        parts = {name: part for name, part in match.groupdict().items() if part is not None}
        found.append(parts | {"operator": "Equal" if "value" in parts else "Exists"})
    return found


def resources(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, dict[str, str]]:
    parts = _listed(texts)
    if wrong := [part for part in parts if not RESOURCE.fullmatch(part)]:
        raise click.BadParameter(f"{wrong[0]!r} is not written like requests.cpu=10m or limits.memory=256Mi")
    found: dict[str, dict[str, str]] = {}
    for key, amount in _pairs(parts).items():
        bound, _, resource = key.partition(".")
        found.setdefault(bound, {})[resource] = amount
    return found


def labels(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    found = _pairs(_listed(texts))
    for key, value in found.items():
        if fault := key_fault(key):
            raise click.BadParameter(f"{key!r} {fault}")
        if fault := value_fault(value):
            raise click.BadParameter(f"{value!r} {fault}")
    return found


def annotations(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """Parse one annotation per flag. A value may itself hold commas and pairs, as a cloud's list of tags does."""
    found = _pairs(texts)
    for key, value in found.items():
        if fault := key_fault(key.lower()):
            raise click.BadParameter(f"{key!r} {fault}")
        if second := _second_annotation(key, value):
            raise click.BadParameter(
                f"{second!r} may be another annotation, or part of the value of {key!r}. "
                "Repeat the flag for each annotation, or write a comma in a value as \\,"
            )
    return {key: value.replace("\\,", ",") for key, value in found.items()}


def secret_names(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    names = _listed(texts)
    if wrong := [name for name in names if not re.fullmatch(DNS_SUBDOMAIN, name)]:
        raise click.BadParameter(f"{wrong[0]!r} is not a Secret's name: use lower-case letters, digits, '.' and '-'")
    return tuple(dict.fromkeys(names))


def image(_context: click.Context, _option: click.Parameter, text: str) -> str:
    if not re.fullmatch(r"[\w\[][\w.:/@\[\]-]*", text, re.ASCII):
        raise click.BadParameter(f"{text!r} is not an image's name")
    return text


def _listed(texts: Iterable[str]) -> list[str]:
    """The entries of a flag that may be repeated, or given a list with commas between, or both."""
    return [entry.strip() for text in texts for entry in text.split(",") if entry.strip()]


def _pairs(texts: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        key, sign, value = text.partition("=")
        if not key or not sign:
            raise click.BadParameter(f"{text!r} is not KEY=VALUE")
        if found.setdefault(key, value) != value:
            raise click.BadParameter(f"{key!r} is given twice, with different values")
    return found


def _second_annotation(key: str, value: str) -> str:
    """The key of what looks like another annotation inside this one's value, or ""."""
    first, *others = UNESCAPED_COMMA.split(value)
    prefix = key.rpartition("/")[0]
    for other in others:
        other_key, sign, _ = other.strip().partition("=")
        is_sibling = prefix and other_key.startswith(f"{prefix}/")
        if sign and not key_fault(other_key) and ("=" not in first or is_sibling):
            return other_key
    return ""
