"""Reads a user's text file, in any encoding that an editor may have saved it in."""

from pathlib import Path

from netprobe.errors import NetprobeError
from netprobe.parsing.text import Unreadable, decode


def text_of(path: Path, most_mib: int) -> str:
    try:
        with path.open("rb") as opened:
            content = opened.read(most_mib * 2**20 + 1)
    except (OSError, ValueError) as error:
        raise NetprobeError(f"can't read {path}: {getattr(error, 'strerror', error)}") from error
    if len(content) > most_mib * 2**20:
        raise NetprobeError(f"{path} is larger than {most_mib} MiB")
    return decoded(str(path), content)


def decoded(name: str, content: bytes) -> str:
    try:
        return decode(content)
    except Unreadable as error:
        raise NetprobeError(f"{name}:{error.line}: {error}") from error
