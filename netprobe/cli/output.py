"""Standard output, and warnings."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from netprobe.errors import NetprobeError
from netprobe.report.text import printable

STDERR = 2
WRITTEN_AT_ONCE = 256 * 1024

format_with_markdown = click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    show_default=True,
    help="What to print on standard output.",
)


def emit(text: str) -> None:
    """Write to standard output. Unencodable text is escaped, and a closed pipe (as with `head`) is no error."""
    _write(text)


def stream(pieces: Iterable[str]) -> None:
    """Write the pieces as they are made. No more are asked for once the pipe has closed."""
    waiting: list[str] = []
    size = 0
    for piece in pieces:
        waiting.append(piece)
        size += len(piece)
        if size >= WRITTEN_AT_ONCE:
            if not _write("".join(waiting)):
                return
            waiting, size = [], 0
    _write("".join(waiting))


def _write(text: str) -> bool:
    """Return whether anyone still reads."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise NetprobeError(f"can't write to standard output: {error.strerror}") from error
        return False
    return True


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
