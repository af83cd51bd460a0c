"""Reads the configuration file: targets, expectations and waivers."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from netprobe.cli.config.expectations import read_expectations
from netprobe.cli.config.targets import read_origins, read_targets
from netprobe.cli.config.waivers import read_waivers
from netprobe.cli.text_files import text_of
from netprobe.errors import NetprobeError
from netprobe.model.gate import Gate
from netprobe.model.target import Target
from netprobe.parsing.fields import Fields, Malformed
from netprobe.parsing.text import Document, Unreadable, documents

MAX_MIB = 4
HELP = "docs/configuration.md describes the file"
SECTIONS = ("targets", "expectations", "waivers")


@dataclass(frozen=True)
class Config:
    targets: tuple[Target, ...] = ()
    gate: Gate = field(default_factory=Gate)


def read_config(path: Path, with_secrets: bool = True) -> Config:
    """Parse the file. Without `with_secrets`, the CAs, tokens and headers that it refers to needn't exist."""
    try:
        parsed = documents(text_of(path, MAX_MIB), path.suffix == ".json")
        found = [document for document in parsed if document.content is not None]
        if found[1:]:
            raise Unreadable(found[1].line_of(()), "a second document starts here, and the file takes only one")
        return _config(found[0], path.parent if with_secrets else None) if found else Config()
    except Unreadable as error:
        raise NetprobeError(f"{path}:{error.line}: {error}", HELP) from error


def _config(document: Document, folder: Path | None) -> Config:
    try:
        if not isinstance(document.content, dict):
            raise Malformed((), f"the file must be a mapping, with any of the keys {', '.join(SECTIONS)}")
        for repeat in document.repeated:
            raise Malformed(repeat.path, "appears twice")
        # Keys that start with x- hold anchors, as in Compose files. An empty section may be written {} too.
        sections = {key: value for key, value in document.content.items() if not str(key).startswith("x-")}
        top = Fields({key: None if value == {} else value for key, value in sections.items()}, strict=True)
        top.only(*SECTIONS)
        targets, today = read_targets(top, folder), datetime.now(UTC).date().isoformat()
        gate = Gate(read_expectations(top), origins=read_origins(top), waivers=read_waivers(top), today=today)
        return Config(targets, gate)
    except Malformed as error:
        raise Unreadable(document.line_of(error.path), str(error)) from error
