"""Parses each YAML document once, however many texts hold it. Two versions of some manifests are mostly the same."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

from netprobe.parsing.fields import Fields
from netprobe.parsing.text import Document, Unreadable, documents

T = TypeVar("T")
# At the start of a line, this starts a document even in the middle of a quoted or a block text.
START = re.compile(r"^(?=---\s)", re.MULTILINE)


class SharedDocuments:
    def __init__(self) -> None:
        self._parsed: dict[str, list[Document]] = {}
        self._read: dict[object, tuple[object, Any]] = {}

    def read(self, document: Document, fields: Fields, reader: Callable[[Fields, str], T], namespace: str) -> T:
        """Return what a reader makes of one of the document's objects, asking it only the first time."""
        key = (id(document.content), fields.path, reader, namespace)
        if key not in self._read:
            # The content is kept too, so that no other gets its id.
            self._read[key] = document.content, reader(fields, namespace)
        return cast(T, self._read[key][1])

    def of(self, text: str, is_json: bool = False) -> list[Document]:
        """Return what `documents` does. Their content is shared, and so must not be changed."""
        if is_json:
            return documents(text, is_json)
        found, lines_before = [], 0
        try:
            for piece in START.split(text):
                if piece not in self._parsed:
                    self._parsed[piece] = _parsed(piece)
                found += [replace(each, first_line=each.first_line + lines_before) for each in self._parsed[piece]]
                lines_before += piece.count("\n")
        except Unreadable:
            # Only the whole text gives the error its right line, and lets a %directive stand before a document.
            return documents(text)
        return found


def _parsed(piece: str) -> list[Document]:
    """A document's nodes take many times the memory of its text, and are needed only to find a mistake's line."""
    found = documents(piece)
    return [replace(found[0], node=None, json_text=piece)] if len(found) == 1 and found[0].node else found
