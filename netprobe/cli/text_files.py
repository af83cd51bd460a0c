"""Reads the text files that users save, in whatever editor."""

import codecs
from pathlib import Path

from netprobe.errors import NetprobeError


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
        text = content.decode("utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise NetprobeError(f"{name}:{line}: it is not UTF-8 text", "Save it as UTF-8") from error
    # Files that were joined with cat each bring their own byte order mark.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
