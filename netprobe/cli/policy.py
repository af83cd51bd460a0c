"""`netprobe policy`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.cli.output import emit
from netprobe.errors import NetprobeError
from netprobe.report.text import printable

SUFFIXES = (".yaml", ".yml", ".json")
MAX_MIB = 256
STDIN = "standard input"


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    default="default",
    show_default=True,
    callback=options.namespace,
    help="The namespace of objects whose manifests give none.",
)
@options.output_format
def policy(paths: tuple[str, ...], namespace: str, output: str) -> Exit:
    """Show which workloads may reach which, from manifests alone. No cluster is needed.

    Each PATH is a file of YAML or JSON, a folder of them, or - for standard input.
    """
    from netprobe.kube.inventory.from_manifests import Manifests
    from netprobe.policy.matrix import caveats, matrix
    from netprobe.report.documents import to_json
    from netprobe.report.matrix import as_document, as_text

    manifests = Manifests(namespace)
    for path in paths:
        for name, content in _contents(path):
            manifests.add(name, _text(name, content))
    inventory = manifests.inventory()
    found = matrix(inventory)
    notes = [*manifests.caveats(), *caveats(inventory)]
    if not found.workloads:
        notes.append("A policy says nothing without the workloads that it selects. Pass their manifests too.")
    emit(to_json(as_document(found, notes)).decode() if output == "json" else as_text(found))
    skipped = ", ".join(f"{count} {kind}" for kind, count in sorted(manifests.skipped.items()))
    summary = f"Workloads: {len(found.workloads)}. Policy objects: {len(inventory.rules.items())}."
    click.echo(printable(summary + (f" Skipped: {skipped}." if skipped else "")), err=True)
    for note in notes:
        click.echo(printable(note), err=True)
    return Exit.HEALTHY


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
    from netprobe.cli.text_files import decoded

    if len(content) > MAX_MIB * 2**20:
        raise NetprobeError(f"{name} is larger than {MAX_MIB} MiB", "Split it into several files")
    return decoded(name, content)
