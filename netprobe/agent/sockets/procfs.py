"""Reads files under /proc. It uses bare system calls, since a Path or a file object costs more than most of them."""

import os
from collections.abc import Iterator

CHUNK_BYTES = 16 * 1024


def list_processes(proc: str) -> set[str]:
    return set(filter(str.isdigit, os.listdir(proc)))  # noqa: PTH208


def inode_of(path: str) -> int:
    return os.stat(path).st_ino  # noqa: PTH116


def read_file(path: str) -> bytes:
    """Read a file of a few kilobytes, which the kernel hands over in one piece."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, CHUNK_BYTES)
    finally:
        os.close(descriptor)


def read_lines(path: str) -> Iterator[bytes]:
    """Yield a table's lines. The kernel writes only as many as are read, so stopping early saves its time too."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        rest = b""
        while chunk := os.read(descriptor, CHUNK_BYTES):
            *lines, rest = (rest + chunk).split(b"\n")
            yield from lines
    finally:
        os.close(descriptor)
