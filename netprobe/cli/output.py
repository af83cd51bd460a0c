"""Standard output, and warnings."""

import os
import sys

from netprobe.errors import NetprobeError
from netprobe.report.text import printable


def emit(text: str) -> None:
    """Neither a narrow encoding nor a reader that stops early, as `head` does, changes the exit code."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise NetprobeError(f"can't write to standard output: {error.strerror}") from error


def warn(message: str) -> None:
    print(f"netprobe: {printable(message)}", file=sys.stderr, flush=True)
