"""Reads manifests from files, folders and standard input."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from netprobe.cli.text_files import decoded
from netprobe.errors import NetprobeError
from netprobe.kube.inventory.from_manifests import Manifests
from netprobe.parsing.shared_documents import SharedDocuments

SUFFIXES = (".yaml", ".yml", ".json")
MAX_MIB = 256
STDIN = "standard input"


def read_manifests(paths: Iterable[str], namespace: str, parsed: SharedDocuments) -> Manifests:
    manifests = Manifests(namespace, parsed)
    for path in paths:
        for name, content in _contents(path):
            manifests.add(name, _text(name, content))
    return manifests


def _contents(path: str) -> Iterator[tuple[str, bytes]]:
    limit = MAX_MIB * 2**20 + 1
    if path == "-":
        if not (content := sys.stdin.buffer.read(limit)).strip():
            raise NetprobeError(f"{STDIN} is empty", "See whether the command before the pipe failed")
        yield STDIN, content
        return
    try:
        for file in _files(Path(path)):
            with file.open("rb") as opened:
                yield str(file), opened.read(limit)
    except OSError as error:
        raise NetprobeError(f"can't read {error.filename or path}: {error.strerror}") from error


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := list(_manifests_under(path, set()))):
        raise NetprobeError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}")
    return found


def _manifests_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Walk the folder for manifests, skipping hidden entries such as .git and the ._ files that macOS adds."""
    seen.add(folder.resolve())
    for entry in sorted(entry for entry in folder.iterdir() if not entry.name.startswith(".")):
        if entry.is_dir():
            yield from () if entry.resolve() in seen else _manifests_under(entry, seen)
        elif entry.suffix.lower() in SUFFIXES:
            yield entry


def _text(name: str, content: bytes) -> str:
    if len(content) > MAX_MIB * 2**20:
        raise NetprobeError(f"{name} is larger than {MAX_MIB} MiB", "Split it into several files")
    return decoded(name, content)
