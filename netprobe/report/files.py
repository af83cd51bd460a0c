"""Writes a file whole or not at all."""

import os
from pathlib import Path

from netprobe.errors import NetprobeError


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write the file atomically, so that a full disk or a second run can't replace a good file with half of one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(mode)
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise NetprobeError(f"can't write {path}: {error.strerror}", "Choose another folder with --out") from error
