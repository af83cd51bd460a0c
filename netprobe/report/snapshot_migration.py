"""Opens snapshots of format 1 and their reports, which held the cluster's messages as text, not as parsed facts."""

import re
from typing import Any

import msgspec

from netprobe.model.diagnostic import Diagnostic, Reason
from netprobe.model.inventory import SOURCE_WORDS
from netprobe.model.message_parser import crash, parse_message
from netprobe.model.probe import GREETING, STARVED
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


def from_format_1(document: Document) -> Document:
    """In place. What is malformed is left as it is, for the decoder to name."""
    for inventory in _objects(document, "inventory"):
        _migrate_inventory(inventory)
    for agent in _objects(document, "agents"):
        if (detail := agent.get("detail")) and isinstance(detail, str):
            parsed = _parsed(detail)
            if agent.get("state") in EXPLAINED_BY_THE_CLUSTER or parsed.reason not in (None, Reason.EXEC_FAILED):
                agent["detail"] = str(parsed)
    for observation in (*_objects(document, "observations"), *_objects(document, "attachment", "observations")):
        for result in (*_objects(observation, "first"), *_objects(observation, "again")):
            if isinstance(detail := result.get("detail"), str):
                result["detail"] = _without_grpc_message(detail)
                result.update(greeted=detail == GREETING, starved=detail == STARVED)
    _reword(document, "cut_short")
    for gap in _objects(document, "gaps"):
        _reword(gap, "why")
    for finding in _objects(document, "watch", "held"):
        _reword(finding, "summary", "evidence")
    return document | {"format": 2}


def report_from_format_1(document: Document) -> Document:
    """The same for a report that was made from such a snapshot. Its own format is unchanged."""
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


def _source(text: str) -> Document | str | None:
    for kind, words in SOURCE_WORDS.items():
        if text.startswith(words):
            return {"kind": kind, "name": text.removeprefix(words).strip()}
    return text or None


def _without_message(sentence: str) -> str:
    """A sentence that format 1 stored, with any message at its end parsed as a new one would be."""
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
    """The JSON objects at this path, through any lists on the way."""
    found = [part]
    for key in keys:
        values = [parent.get(key) for parent in found]
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        found = [item for item in items if isinstance(item, dict)]
    return found
