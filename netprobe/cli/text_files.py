"""Decodes the text files that users save, in whatever editor."""

import codecs

from netprobe.errors import NetprobeError


def decoded(name: str, content: bytes) -> str:
    try:
        text = content.decode("utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise NetprobeError(f"{name}:{line}: it is not UTF-8 text", "Save it as UTF-8") from error
    # Files that were joined with cat each bring their own byte order mark.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
