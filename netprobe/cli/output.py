"""Standard output, and warnings."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netprobe.errors import NetprobeError
from netprobe.report.text import printable

STDERR = 2


def emit(text: str) -> None:
    """Write to standard output. Unencodable text is escaped, and a closed pipe (as with `head`) is no error."""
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


@contextmanager
def muted_stderr() -> Iterator[None]:
    """Mutes the file descriptor, so that child processes are muted too."""
    original = os.dup(STDERR)
    with Path(os.devnull).open("wb") as null:
        os.dup2(null.fileno(), STDERR)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, STDERR)
        os.close(original)
