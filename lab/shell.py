"""Running commands and waiting for conditions, with errors that say what failed."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


class LabError(Exception):
    """The lab could not do what it was asked."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(command: str | Sequence[str | Path], *, stdin: str = "", cwd: Path | None = None, timeout: float = 600) -> str:
    """Runs a command, never through a shell, and returns its output."""
    words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    try:
        done = subprocess.run(words, input=stdin, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LabError(f"{shlex.join(words)}: {error}") from error
    if done.returncode:
        raise LabError(f"{shlex.join(words)} failed: {(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout


def start(words: Sequence[str | Path], log: Path) -> subprocess.Popen[bytes]:
    with log.open("ab") as output:
        return subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def wait_for(what: str, condition: Callable[[], object], seconds: float = 120, pause: float = 0.25) -> None:
    """Polls until the condition is true. A failing command counts as "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if condition():
                return
            reason = ""
        except LabError as error:
            reason = f": {error}"
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds:g} s in vain for {what}{reason}")
        time.sleep(pause)


def reap_forever() -> None:
    """The duty of a PID namespace's first process."""
    while True:
        os.wait()
