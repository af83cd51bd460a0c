"""Splits variables, command lines and configuration files into keys and values, whatever their format.

A file is read line by line and not parsed, since many are templates, or of a format that only their program knows.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from netprobe.kube.inventory.named_hosts import shortened

MAX_LINE = 4096
NAME = r"[A-Za-z_][\w.-]{0,120}"
VALUE = (
    r"\"[^\"]*\"|'[^']*'|\[[^\]{]*\](?::\d+)?"
    # A comma goes on with a list, unless another key follows it.
    rf"|(?:[^\s;,\"'{{}}]|,(?! ?[\"']?{NAME}[\"']?(?:=|: )) ?)+"
)
PAIR = re.compile(
    rf"(?<![^\s;,{{\"'(])(?:(?P<key>-{{0,2}}{NAME})(?:[\"']?(?: +=>? *|=>?)|[\"'] *: *|: +)"
    rf"|(?P<flag>--?{NAME}) +(?!-|{NAME}=))(?P<value>{VALUE})"
)
HEADING = re.compile(rf"[\"']?(?P<key>{NAME})[\"']? *(?:[:=] *[|>\[{{]?-?|(?: [^{{]{{0,80}})?\{{)")
INI_SECTION = re.compile(rf"\[\[?(?P<key>{NAME})\]\]?")
# As in nginx.conf and fluent-bit.conf.
DIRECTIVE = re.compile(rf"(?P<key>{NAME})[ \t]+(?P<value>[^\s=:][^;]*);?")
COMMENT = re.compile(r"(^|\s)(#|//\s).*|^\s*(;|//|<!--).*")


class Entry(NamedTuple):
    key: str
    value: str
    scope: tuple[str, int] = ("", 0)
    """A host and a port go together only if they have the same."""
    section: str = ""
    """The key of the block that it is in."""
    setting: str = ""
    """The variable, flag or ConfigMap key that the user would change."""


def of_variable(name: str, value: str) -> Iterator[Entry]:
    """A value may hold keys of its own, as JAVA_OPTS and connection strings do."""
    pairs, rest = _split(shortened(value, MAX_LINE))
    yield Entry(name, rest, setting=name)
    yield from (Entry(key, inner, (name, 0), name, name) for key, inner in pairs)


def of_command_line(text: str) -> Iterator[Entry]:
    for number, line in enumerate(text.replace("\\\n", " ").splitlines()):
        pairs, rest = _split(COMMENT.sub("", line))
        yield Entry("", rest, ("", number))
        for key, value in pairs:
            flag = key if key.startswith("-") else ""
            inner_pairs, value = _split(value)
            yield Entry(key, value, ("", number), setting=flag)
            yield from (Entry(name, inner, (key, number), key, flag) for name, inner in inner_pairs)


def of_file(name: str, text: str) -> Iterator[Entry]:
    # The blocks that the line is in: the indentation, key and first line of each.
    blocks = [(-1, "", 0)]
    for number, whole_line in enumerate(_one_key_a_line(text).splitlines(), 1):
        line = COMMENT.sub("", shortened(whole_line, MAX_LINE)).rstrip()
        content = line.lstrip(" \t-")
        if not content:
            continue
        if section := INI_SECTION.fullmatch(line):
            blocks = [(-1, section["key"], number)]
            continue
        is_item = line.lstrip().startswith("-") or content == "{"
        # An item of a YAML list may be indented no further than the list's key.
        indent = 2 * (len(line) - len(line.lstrip())) + is_item
        while blocks[-1][0] >= indent:
            blocks.pop()
        if is_item:
            blocks.append((indent, blocks[-1][1], number))
        if heading := HEADING.fullmatch(content):
            blocks.append((2 * (len(line) - len(content)), heading["key"], number))
        else:
            yield from _of_line(content, name, blocks[-1][1], blocks[-1][2], number)


def _of_line(line: str, file: str, section: str, block: int, number: int) -> Iterator[Entry]:
    pairs, rest = _split(line)
    if directive := DIRECTIVE.fullmatch(rest.strip()):
        yield Entry(directive["key"], directive["value"], (file, block), section, file)
    else:
        yield Entry(pairs[0][0] if pairs else section, rest, (file, block), setting=file)
    for key, value in pairs:
        inner_pairs, value = _split(value)
        yield Entry(key, value, (file, number if len(pairs) > 1 else block), section, file)
        yield from (Entry(name, inner, (file, number), key, file) for name, inner in inner_pairs)


def _split(line: str) -> tuple[list[tuple[str, str]], str]:
    """Return a line's keys and values, and the rest of it."""
    pairs = [(match["key"] or match["flag"], match["value"].strip("\"'")) for match in PAIR.finditer(line)]
    return pairs, PAIR.sub(" ", line) if pairs else line


def _one_key_a_line(text: str) -> str:
    try:
        return json.dumps(json.loads(text), indent=1) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text
