"""The configuration as a whole: one YAML or JSON document, with its three sections."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from netprobe.config.expectations import read_expectations
from netprobe.config.targets import FileReader, read_origins, read_targets
from netprobe.config.waivers import read_waivers
from netprobe.errors import NetprobeError
from netprobe.model.gate import Gate
from netprobe.model.target import Target
from netprobe.parsing.fields import Fields, Malformed
from netprobe.parsing.text import Document, Unreadable, documents

HELP = "docs/configuration.md describes the file"
SECTIONS = ("targets", "expectations", "waivers")


@dataclass(frozen=True)
class Config:
    targets: tuple[Target, ...] = ()
    gate: Gate = field(default_factory=Gate)


def parse_config(
    name: str, text: str, read_file: FileReader | None, check: Callable[[Fields], None] = lambda _: None
) -> Config:
    """Parse the text, naming it `name` in errors. `check` may refuse more, once all else is known to be valid.

    Without `read_file`, the CAs, tokens and headers that it refers to needn't exist.
    """
    try:
        found = [document for document in documents(text, name.endswith(".json")) if document.content is not None]
        if found[1:]:
            raise Unreadable(found[1].line_of(()), "a second document starts here, and the file takes only one")
        return _config(found[0], read_file, check) if found else Config()
    except Unreadable as error:
        raise NetprobeError(f"{name}:{error.line}: {error}", HELP) from error


def _config(document: Document, read_file: FileReader | None, check: Callable[[Fields], None]) -> Config:
    try:
        if not isinstance(document.content, dict):
            raise Malformed((), f"the file must be a mapping, with any of the keys {', '.join(SECTIONS)}")
        for repeat in document.repeated:
            raise Malformed(repeat.path, "appears twice")
        # Keys that start with x- hold anchors, as in Compose files. An empty section may be written {} too.
        sections = {key: value for key, value in document.content.items() if not str(key).startswith("x-")}
        top = Fields({key: None if value == {} else value for key, value in sections.items()}, strict=True)
        top.only(*SECTIONS)
        targets, today = read_targets(top, read_file), datetime.now(UTC).date().isoformat()
        gate = Gate(read_expectations(top), origins=read_origins(top), waivers=read_waivers(top), today=today)
        check(top)
        return Config(targets, gate)
    except Malformed as error:
        raise Unreadable(document.line_of(error.path), str(error)) from error
