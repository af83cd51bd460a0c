"""Opens snapshots of format 1 and their reports, which held sentences where format 2 has typed facts.

This is the only place that may recognise one of netprobe's own sentences.
"""

import re
from functools import cache
from typing import Any

import msgspec

from netprobe.model.diagnostic import Diagnostic, Reason
from netprobe.model.inventory import SOURCE_WORDS
from netprobe.model.message_parser import crash, parse_message
from netprobe.model.note import Note, NoteKind, message_note
from netprobe.model.probe import GREETING, STARVED
from netprobe.model.problems import Problem
from netprobe.model.snapshot import AgentState

Document = dict[str, Any]

CRASH = re.compile(r"exit code (-?\d{1,10}) \((\w*)\), restarts: (\d{1,10})")
GRPC_MESSAGE = re.compile(r"(gRPC [A-Z_]+): .*?((?: \(the server has no [a-z ]+\))?)\Z", re.DOTALL)
# The words after which format 1's findings, and its reasons for a missing agent, went on with a message.
BEFORE_A_MESSAGE = re.compile(
    r"(?:can't start|can't be scheduled|can't be given a network|has not become ready|is no longer ready"
    r"|can't be created|is not well|is NotReady|the scheduler says|nothing was captured there"
    r"|agent was refused|agent couldn't pull its image|agent didn't answer(?=: Failed to create)"
    r"|^found: [\w.-]+(?=: Failed to create)|^found(?=: (?:pods? \"|Pod \"|admission |Internal error)))"
    r"(?:, and not because of the network)?: (?!the namespace )"
)
PLUGIN_OUTPUT = re.compile(r"(credential plugin .*? failed): .*", re.DOTALL)
# An agent in one of these states had nothing but a message for its detail.
EXPLAINED_BY_THE_CLUSTER = (AgentState.REFUSED, AgentState.NO_ROOM, AgentState.NO_IMAGE, AgentState.NO_SANDBOX)
# The fields that hold a note, each by its path from the top of a snapshot.
NOTE_FIELDS = (
    "cut_short",
    "gaps.why",
    "watch.stale",
    "attachment.caveat",
    "api_calls.detail",
    "inventory.nodes.unfit",
    "inventory.services.skip",
    "inventory.services.ports.skip",
    "inventory.services.ports.skip_cluster_ip",
    "inventory.services.ports.may_drop_some",
)
# What may stand in each blank of a note's sentence.
BLANKS = {"name": r"\S+", "value": r"\S+(?: of \d+)?", "text": ".*", "cause": ".*", "diagnostic": ".*"}


def from_format_1(document: Document) -> Document:
    """Convert a snapshot to format 2, in place. What is malformed is left as it is, for the decoder to name."""
    for inventory in _objects(document, "inventory"):
        _migrate_inventory(inventory)
    for observation in (*_objects(document, "observations"), *_objects(document, "attachment", "observations")):
        for result in (*_objects(observation, "first"), *_objects(observation, "again")):
            if (detail := result.get("detail")) and isinstance(detail, str):
                result["detail"] = _without_grpc_message(detail)
                result.update(greeted=detail == GREETING, starved=detail == STARVED)
    for finding in _objects(document, "watch", "held"):
        _reword(finding, "summary", "evidence")
    _migrate_notes(document)
    return document | {"format": 2}


def report_from_format_1(document: Document) -> Document:
    """Take the cluster's messages out of a report that was made from such a snapshot. Its own format is unchanged."""
    _reword(document, "incomplete")
    for gap in _objects(document, "untested"):
        _reword(gap, "why")
    for finding in _objects(document, "findings"):
        _reword(finding, "summary", "evidence")
    return document


def _migrate_inventory(inventory: Document) -> None:
    inventory["proxied_calls"] = inventory.pop("detours", [])
    for path in (("dependencies",), ("proxied_calls",), ("nodes", "gateway")):
        for part in _objects(inventory, *path):
            if isinstance(words := part.get("seen_in"), str):
                part["seen_in"] = _source(words)
    for trouble in _objects(inventory, "pods", "trouble"):
        _parse_field(trouble, "message", "diagnostic")
        trouble.setdefault("diagnostic", {})
    for node in _objects(inventory, "nodes"):
        _parse_field(node, "ready_message", "not_ready")
    for workload in _objects(inventory, "workloads"):
        _parse_field(workload, "failure", "failure")
    for service in _objects(inventory, "services"):
        if bundle := service.pop("ca", ""):
            for port in _objects(service, "ports"):
                port["ca_bundles"] = [bundle]


def _migrate_notes(document: Document) -> None:
    for agent in _objects(document, "agents"):
        _to_note(agent, "detail", is_message=agent.get("state") in EXPLAINED_BY_THE_CLUSTER)
    for field in NOTE_FIELDS:
        *path, key = field.split(".")
        for part in _objects(document, *path):
            _to_note(part, key)
    for unlisted in _objects(document, "inventory", "unlisted"):
        for kind in unlisted:
            _to_note(unlisted, kind)
    for platform in _objects(document, "inventory", "platform"):
        if isinstance(signs := platform.get("lifecycle"), list):
            platform["lifecycle"] = [_note(sign) if isinstance(sign, str) else sign for sign in signs]


def _to_note(part: Document, key: str, is_message: bool = False) -> None:
    if isinstance(sentence := part.get(key), str):
        part[key] = _note(sentence, is_message) if sentence else None


def _note(sentence: str, is_message: bool = False) -> Note:
    """Find the note that prints as this sentence. With `is_message`, an unknown sentence is the cluster's."""
    for kind, pattern in _note_patterns().items():
        if found := pattern.fullmatch(sentence):
            blanks = found.groupdict()
            is_agents_detail = kind is NoteKind.NOT_CAPTURED
            return Note(
                kind,
                name=blanks.get("name", ""),
                value=blanks.get("value", ""),
                text=_without_message(blanks.get("text", "")),
                cause=_note(blanks["cause"], is_agents_detail) if "cause" in blanks else None,
                diagnostic=_parsed(blanks["diagnostic"]) if "diagnostic" in blanks else None,
            )
    diagnostic = _parsed(sentence)
    if is_message or diagnostic.reason not in (None, Reason.EXEC_FAILED) or sentence in tuple(Problem):
        return message_note(diagnostic)
    return Note(NoteKind.TEXT, text=_without_message(sentence))


@cache
def _note_patterns() -> dict[NoteKind, re.Pattern[str]]:
    patterns: dict[NoteKind, re.Pattern[str]] = {}
    for kind in NoteKind:
        pattern = re.escape(kind.sentence)
        for blank, filling in BLANKS.items():
            pattern = pattern.replace(rf"\{{{blank}\}}", f"(?P<{blank}>{filling})")
        # These three have no words of their own to be recognised by.
        if kind not in (NoteKind.MESSAGE, NoteKind.TEXT, NoteKind.WITH_FIX):
            patterns[kind] = re.compile(pattern, re.DOTALL)
    return patterns


def _source(text: str) -> Document | str | None:
    for kind, words in SOURCE_WORDS.items():
        if text.startswith(words):
            return {"kind": kind, "name": text.removeprefix(words).strip()}
    return text or None


def _without_message(sentence: str) -> str:
    """Replace the message at the end of a sentence, if it has one, with the words of its parsed form."""
    if not (found := BEFORE_A_MESSAGE.search(sentence)):
        return PLUGIN_OUTPUT.sub(r"\1", _without_grpc_message(sentence))
    return f"{sentence[: found.end()]}{_parsed(sentence[found.end() :])}"


def _without_grpc_message(text: str) -> str:
    return GRPC_MESSAGE.sub(r"\1\2", text) if "gRPC" in text else text


def _reword(part: Document, *keys: str) -> None:
    for key in keys:
        if isinstance(value := part.get(key), str):
            part[key] = _without_message(value)
        elif isinstance(value, list):
            part[key] = [_without_message(line) if isinstance(line, str) else line for line in value]


def _parse_field(part: Document, old: str, new: str) -> None:
    if isinstance(part.get(old), str) and (message := part.pop(old)):
        part[new] = msgspec.to_builtins(_parsed(message))


def _parsed(message: str) -> Diagnostic:
    if crashed := CRASH.fullmatch(message):
        return crash(int(crashed[1]), crashed[2], int(crashed[3]))
    return parse_message(message)


def _objects(part: Document, *keys: str) -> list[Document]:
    """Find the JSON objects at this path, through any lists on the way."""
    found = [part]
    for key in keys:
        values = [parent.get(key) for parent in found]
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        found = [item for item in items if isinstance(item, dict)]
    return found
