"""Splits variables, command lines and configuration files into keys and values, whatever their format.

A file is read line by line and not parsed, since many are templates, or of a format that only their program knows.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from netprobe.kube.inventory.named_hosts import NEXT_VALUE, UNKNOWN, is_before_at_sign, shortened
from netprobe.kube.inventory.setting_keys import holds_password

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
# No value holds a key without one of these, and most values have none.
SEPARATOR = re.compile(r"[\s=\"']")
HEADING = re.compile(rf"[\"']?(?P<key>{NAME})[\"']? *(?:[:=] *[|>\[{{]?-?|(?: [^{{]{{0,80}})?\{{)")
INI_SECTION = re.compile(rf"\[\[?(?P<key>{NAME})\]\]?")
# As in nginx.conf and fluent-bit.conf.
DIRECTIVE = re.compile(rf"(?P<key>{NAME})[ \t]+(?P<value>[^\s=:][^;]*);?")
COMMENT = re.compile(r"(^|\s)(#|//\s).*|^\s*(;|//|<!--).*")
# What curl and its like send: users, passwords, headers and bodies.
SENT = re.compile(r"-[Hdua]|--(user|data(-raw|-binary|-urlencode)?|post-data|json)")
# A key whose value PAIR may miss, since it begins with a separator or looks like another key.
KEY_BEFORE_ODD_VALUE = re.compile(rf"(?<![\w.-])(?:-{{0,2}}{NAME}(?:=|: +)(?=[\s;,\"'{{}}])|--?{NAME} +(?={NAME}=))")


class Entry(NamedTuple):
    key: str
    value: str
    scope: tuple[str, int] = ("", 0)
    """A host and a port go together only if they have the same."""
    section: str = ""
    """The key of the block that it is in."""
    setting: str = ""
    """The variable, flag or ConfigMap key that the user would change."""
    may_be_secret: bool = False
    """Whether it may be a piece of a password that holds a separator."""


def of_variable(name: str, value: str) -> Iterator[Entry]:
    """A value may hold keys of its own, as JAVA_OPTS and connection strings do."""
    yield from _with_inner_keys(Entry(name, shortened(value, MAX_LINE), setting=name), (name, 0))


def of_command_line(text: str) -> Iterator[Entry]:
    for number, line in enumerate(text.replace("\\\n", " ").splitlines()):
        pairs, rest = _split(COMMENT.sub("", line))
        yield from (piece._replace(scope=("", number)) for piece in rest)
        for pair in pairs:
            flag = pair.key if pair.key.startswith("-") else ""
            yield from _with_inner_keys(pair._replace(scope=("", number), setting=flag), (pair.key, number))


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
    for piece in rest:
        placed = piece._replace(scope=(file, block), setting=file)
        if directive := DIRECTIVE.fullmatch(piece.value.strip()):
            yield placed._replace(key=directive["key"], value=directive["value"], section=section)
        else:
            yield placed._replace(key=pairs[0].key if pairs else section)
    scope = (file, number if len(pairs) > 1 else block)
    for pair in pairs:
        yield from _with_inner_keys(pair._replace(scope=scope, section=section, setting=file), (file, number))


def _with_inner_keys(outer: Entry, scope: tuple[str, int]) -> Iterator[Entry]:
    """Split an entry into the keys in its value, which get this scope, and what is left of it."""
    if not SEPARATOR.search(outer.value):
        yield outer
        return
    pairs, rest = _split(outer.value)
    for piece in rest:
        yield outer._replace(value=piece.value, may_be_secret=outer.may_be_secret or piece.may_be_secret)
    for pair in pairs:
        may_be_secret = outer.may_be_secret or pair.may_be_secret or _may_hold_password(outer.key)
        yield Entry(pair.key, pair.value, scope, outer.key, outer.setting, may_be_secret)


def _split(line: str) -> tuple[list[Entry], list[Entry]]:
    """Return a line's keys and values, and the rest of it: what is no password, and what may be one.

    Nothing tells where a password ends, so all up to the next flag may belong to it. So may all before an @.
    """
    line = KEY_BEFORE_ODD_VALUE.sub(_with_password_begun, line)
    pairs: list[Entry] = []
    plain: list[str] = []
    doubtful: list[str] = []
    position, is_after_password = 0, False
    for match in PAIR.finditer(line):
        key, between = match["key"] or match["flag"], line[position : match.start()]
        is_doubtful = is_after_password or (key[0] != "-" and is_before_at_sign(line, match.start()))
        (doubtful if is_doubtful else plain).append(between)
        is_after_password = is_after_password and not NEXT_VALUE.search(line, position, match.start() + 3)
        may_be_secret = is_after_password or is_before_at_sign(line, match.end())
        pairs.append(Entry(key, match["value"].strip("\"'"), may_be_secret=may_be_secret))
        position = match.end()
        # What is sent ends with its word, and the URL that it is sent to comes next.
        is_cut_short = bool(SENT.fullmatch(key) and line[position : position + 1].strip())
        is_after_password = is_after_password or holds_password(key) or is_cut_short
    (doubtful if is_after_password else plain).append(line[position:])
    return pairs, [Entry("", " ".join(plain)), Entry("", " ".join(doubtful), may_be_secret=True)]


def _may_hold_password(key: str) -> bool:
    return holds_password(key) or bool(SENT.fullmatch(key))


def _with_password_begun(key: re.Match[str]) -> str:
    """Put a stand-in where a password begins, so that PAIR finds its key."""
    return key[0] + UNKNOWN if _may_hold_password(key[0].rstrip("=: ")) else key[0]


def _one_key_a_line(text: str) -> str:
    try:
        return json.dumps(json.loads(text), indent=1) if text.lstrip().startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text
