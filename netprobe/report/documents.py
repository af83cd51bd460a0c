"""Reports and snapshots as JSON."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import msgspec

from netprobe.errors import NetprobeError
from netprobe.model.report import REPORT_FORMAT, Finding, Report
from netprobe.model.snapshot import SNAPSHOT_FORMAT, Network, Snapshot
from netprobe.report.snapshot_migration import from_format_1, report_from_format_1

MAX_MIB = 1024
ITEMS_IN_A_PIECE = 500
WHERE_FROM = "Pass the snapshot.json that `netprobe map` wrote beside its report"
MALFORMED = (msgspec.DecodeError, gzip.BadGzipFile, ValueError, EOFError, zlib.error, RecursionError)
ALWAYS = ["format", "verdict", "findings", "untested"]
OPTIONAL_IN_A_FINDING = ("fix", "standing")


class _Header(msgspec.Struct):
    format: int
    verdict: str | None = None
    snapshot_format: int = 1


def to_json(document: object, *, indent: int = 2) -> bytes:
    if indent < 0:
        # Adding the line break afterwards would copy a large snapshot once more.
        return msgspec.json.Encoder().encode_lines([document])
    return msgspec.json.format(msgspec.json.encode(document), indent=indent) + b"\n"


def in_pieces(snapshot: Snapshot) -> Iterator[bytes]:
    """The same JSON, for a server: no other thread can run while one piece is encoded."""
    yield from _pieces(snapshot)
    yield b"\n"


def gzipped(snapshot: Snapshot) -> bytes:
    packer = zlib.compressobj(3, wbits=16 + zlib.MAX_WBITS)
    return b"".join([*map(packer.compress, in_pieces(snapshot)), packer.flush()])


def _pieces(value: object) -> Iterator[bytes]:
    if is_dataclass(value) and fields(value):
        for count, field in enumerate(fields(value)):
            yield f'{"," if count else "{"}"{field.name}":'.encode()
            yield from _pieces(getattr(value, field.name))
        yield b"}"
    elif isinstance(value, tuple) and value:
        for at in range(0, len(value), ITEMS_IN_A_PIECE):
            yield (b"," if at else b"[") + msgspec.json.encode(value[at : at + ITEMS_IN_A_PIECE])[1:-1]
        yield b"]"
    else:
        yield msgspec.json.encode(value)


def load_snapshot(path: Path) -> Snapshot:
    """Reads a snapshot, gzipped or not, or the one in a report folder."""
    try:
        path = path / "snapshot.json" if path.is_dir() else path
        return read_snapshot(_content_of(path), str(path))
    except OSError as error:
        raise NetprobeError(f"can't read the snapshot {path}: {error.strerror or error}", WHERE_FROM) from error


def load_either(path: Path) -> Report | Snapshot:
    """Of a report folder, its report."""
    fix = "Pass a report.json or a snapshot.json that `netprobe map` wrote, or their folder"
    try:
        path = path / "report.json" if path.is_dir() else path
        content = _unpacked(_content_of(path), str(path))
        header = msgspec.json.decode(content, type=_Header)
        if not header.verdict:
            return read_snapshot(content, str(path))
        _check_format(path, "report", header.format, REPORT_FORMAT)
        if header.snapshot_format == 1:
            content = msgspec.json.encode(report_from_format_1(msgspec.json.decode(content)))
        return msgspec.json.decode(content, type=Report)
    except MALFORMED as error:
        raise NetprobeError(f"{path} is not a valid report: {_reason(error)}", fix) from error
    except OSError as error:
        raise NetprobeError(f"can't read the report {path}: {error.strerror or error}", fix) from error


def read_snapshot(content: bytes, path: str) -> Snapshot:
    """`path` is what errors call it."""
    try:
        content = _unpacked(content, path)
        header = msgspec.json.decode(content, type=_Header)
        if header.verdict:
            raise NetprobeError(f"{path} is a report, not a snapshot", WHERE_FROM)
        _check_format(path, "snapshot", header.format, SNAPSHOT_FORMAT)
        if header.format == 1:
            content = msgspec.json.encode(from_format_1(msgspec.json.decode(content)))
        snapshot = msgspec.json.decode(content, type=Snapshot)
        _check_references(snapshot)
    except MALFORMED as error:
        raise NetprobeError(f"{path} is not a valid snapshot: {_reason(error)}", WHERE_FROM) from error
    return snapshot


def _check_format(path: Path | str, kind: str, found: int, latest: int) -> None:
    if not 1 <= found <= latest:
        message = f"{path} has {kind} format {found}, and the latest that this netprobe reads is {latest}"
        raise NetprobeError(message, "Upgrade netprobe")


def _reason(error: Exception) -> str:
    return "it is nested hundreds of levels deep" if isinstance(error, RecursionError) else str(error)


def _content_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return _bounded(file, path.stat().st_size, str(path))


def _bounded(file: io.BufferedIOBase, said_size: int, name: str) -> bytes:
    """A pipe doesn't say its size, and a gzip file may lie."""
    pieces, size = list[bytes](), 0
    while max(size, said_size) <= MAX_MIB * 2**20:
        if not (piece := file.read(max(said_size - size, 2**20))):
            return b"".join(pieces)
        pieces.append(piece)
        size += len(piece)
    raise NetprobeError(f"{name} is larger than {MAX_MIB:,} MiB", "Narrow the survey with -n")


def _unpacked(content: bytes, name: str) -> bytes:
    """Returns plain UTF-8, which is all that msgspec reads. PowerShell's `>` writes UTF-16."""
    if content.startswith(b"\x1f\x8b"):
        # The last four bytes give the size, unless the file is cut short. Deflate packs at most 1,032 bytes into one.
        said_size = int.from_bytes(content[-4:], "little")
        is_credible = said_size <= len(content) * 1032
        content = _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)), said_size * is_credible, f"{name}, unpacked,")
    return content.decode(json.detect_encoding(content)).encode()


def _check_references(snapshot: Snapshot) -> None:
    known = {node.name for node in snapshot.inventory.nodes} | {ref.partition("/")[2] for ref in snapshot.changed}
    with_agents = {agent.vantage.node for agent in snapshot.agents if agent.vantage.network is not Network.EDGE}
    if unknown := with_agents - known:
        raise ValueError(f"it has an agent on the node {min(unknown)}, which it doesn't list")
    agents = {agent.vantage for agent in snapshot.agents}
    for observation in snapshot.observations:
        if observation.check.source not in agents or not observation.results:
            raise ValueError(f"an observation from {observation.check.source.node} has no agent or no result")
    for sighting in (sighting for capture in snapshot.captures for sighting in capture.sightings):
        if not 0 <= sighting.time < 2**32 or not bytes.fromhex(sighting.packet):
            raise ValueError("a captured packet is empty, or its time is out of range")


def report_schema() -> dict[str, Any]:
    """Build report.json's JSON Schema. It allows unlisted fields, since a later release may add some."""
    definitions = msgspec.json.schema(Report)["$defs"]
    for definition in definitions.values():
        for field in definition.get("properties", {}).values():
            field.pop("default", None)
    finding_fields = (field.name for field in fields(Finding))
    definitions["Finding"]["required"] = [name for name in finding_fields if name not in OPTIONAL_IN_A_FINDING]
    report = definitions.pop("Report") | {"title": "netprobe report", "required": ALWAYS}
    report["properties"]["format"] = {"const": REPORT_FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **report, "$defs": definitions}
